#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ -d data/raw/images ] &&
    exactly todo.txt 'buy milk' 'call bank' 'fix bike' 'water plants'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
