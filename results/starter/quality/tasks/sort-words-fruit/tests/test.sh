#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds() { [ -f "$1" ] && [ "$(trimmed "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  holds sorted.txt apple cherry fig mango pear &&
    exactly fruit.txt pear apple mango fig cherry
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
