#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ -d sales ] &&
    [ -d legal ] &&
    [ -d design ] &&
    [ -d support ] &&
    [ -d finance ] &&
    exactly teams.txt sales legal design support finance
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
