#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds_in_any_order() { [ -f "$1" ] && [ "$(trimmed "$1" | sort)" = "$(lines "${@:2}" | sort)" ]; }

solved() {
  holds_in_any_order repeats.txt a1 c3 &&
    exactly codes.txt a1 b2 c3 a1 d4 c3 a1
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
