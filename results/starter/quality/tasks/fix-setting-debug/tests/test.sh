#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }

solved() {
  [ "$(trimmed app.ini | tr -d ' ')" = "$(lines cache=true debug=false color=true level=2)" ]
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
