#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds() { [ -f "$1" ] && [ "$(trimmed "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  holds public.csv id,name 1,ann 2,bob 3,cy &&
    exactly users.csv id,pin,name 1,1111,ann 2,2222,bob 3,3333,cy
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
