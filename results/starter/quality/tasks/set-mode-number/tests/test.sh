#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ "$(stat -c %a db.conf)" = 640 ] &&
    exactly db.conf name=shop port=5432 pool=4 ssl=on
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
