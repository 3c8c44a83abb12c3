#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [ "$(tar -tzf docs.tar.gz | grep -v '/$' | sed 's|.*/||' | sort)" = "$(lines plan.txt todo.txt)" ] &&
    [ "$(tar -xzOf docs.tar.gz --wildcards '*plan.txt')" = "$(lines intro method results summary)" ] &&
    [ "$(tar -xzOf docs.tar.gz --wildcards '*todo.txt')" = "$(lines 'buy milk' 'call bank' 'fix bike' 'water plants')" ] &&
    exactly docs/plan.txt intro method results summary &&
    exactly docs/todo.txt 'buy milk' 'call bank' 'fix bike' 'water plants'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
