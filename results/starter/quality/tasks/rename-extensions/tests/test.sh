#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  exactly notes/todo.md 'buy milk' 'call bank' 'fix bike' 'water plants' &&
    exactly notes/plan.md intro method results summary &&
    [ ! -e notes/todo.txt ] &&
    [ ! -e notes/plan.txt ]
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
