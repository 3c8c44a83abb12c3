#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  exactly site-old/index.txt intro method results summary &&
    exactly site-old/css/colors.txt red green blue gold &&
    exactly site/index.txt intro method results summary &&
    exactly site/css/colors.txt red green blue gold
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
