#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }

solved() {
  [ "$(gzip -dc old.log.gz)" = "$(lines start load save stop)" ]
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
