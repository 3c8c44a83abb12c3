#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds() { [ -f "$1" ] && [ "$(trimmed "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  holds count.txt 4 &&
    exactly tickets.csv id,status 1,open 2,closed 3,open 4,closed 5,open 6,open
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
