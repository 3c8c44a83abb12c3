#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [[ $(trimmed found.txt) =~ ^(\./|/app/)?db\.log$ ]] &&
    exactly api.log start load save stop &&
    exactly db.log open read write panic &&
    exactly web.log bind listen serve close
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
