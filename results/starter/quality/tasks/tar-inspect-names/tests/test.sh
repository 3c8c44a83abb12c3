#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
holds_in_any_order() { [ -f "$1" ] && [ "$(trimmed "$1" | sort)" = "$(lines "${@:2}" | sort)" ]; }

solved() {
  holds_in_any_order names.txt a.txt b.txt run.sh
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
