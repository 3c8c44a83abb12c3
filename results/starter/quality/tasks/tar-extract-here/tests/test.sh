#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  exactly plan.txt intro method results summary &&
    exactly colors.txt red green blue gold
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
