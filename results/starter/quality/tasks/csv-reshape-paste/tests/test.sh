#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ "$(trimmed stock.csv | sed 's/, /,/')" = "$(lines pen,4 ink,11 pad,6 clip,90)" ] &&
    exactly items.txt pen ink pad clip &&
    exactly counts.txt 4 11 6 90
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
