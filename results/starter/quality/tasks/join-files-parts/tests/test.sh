#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds() { [ -f "$1" ] && [ "$(trimmed "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  holds whole.txt intro method results summary north south east west &&
    exactly part1.txt intro method results summary &&
    exactly part2.txt north south east west
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
