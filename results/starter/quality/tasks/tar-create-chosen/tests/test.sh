#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  ! gzip -t data.tar &&
    [ "$(tar -tf data.tar | grep -v '/$' | sed 's|.*/||' | sort)" = "$(lines feb.csv jan.csv)" ] &&
    [ "$(tar -xOf data.tar --wildcards '*jan.csv')" = "$(lines 10 20 30 40)" ] &&
    [ "$(tar -xOf data.tar --wildcards '*feb.csv')" = "$(lines 15 25 35 45)" ] &&
    exactly jan.csv 10 20 30 40 &&
    exactly feb.csv 15 25 35 45 &&
    exactly todo.txt 'buy milk' 'call bank' 'fix bike' 'water plants'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
