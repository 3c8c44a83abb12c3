#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ -L latest.txt ] &&
    [ latest.txt -ef v2.txt ] &&
    exactly v1.txt red green blue gold &&
    exactly v2.txt north south east west
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
