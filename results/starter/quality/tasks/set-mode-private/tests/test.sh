#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ "$(stat -c %a diary.txt)" = 600 ] &&
    exactly diary.txt 'mon: rain' 'tue: sun' 'wed: fog' 'thu: snow'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
