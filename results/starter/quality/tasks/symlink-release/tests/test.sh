#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ -L current ] &&
    [ current -ef releases/v3 ] &&
    exactly releases/v2/app.txt red green blue gold &&
    exactly releases/v3/app.txt start load save stop
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
