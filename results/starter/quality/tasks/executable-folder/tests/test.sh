#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }

solved() {
  [[ $(stat -c %A bin/start.sh) == -r?x* ]] &&
    [[ $(stat -c %A bin/stop.sh) == -r?x* ]] &&
    [ "$(stat -c %a bin/todo.txt)" = 644 ] &&
    exactly bin/start.sh '#!/bin/sh' 'echo start' 'echo working' 'echo done' &&
    exactly bin/stop.sh '#!/bin/sh' 'echo start' 'echo working' 'echo done' &&
    exactly bin/todo.txt 'buy milk' 'call bank' 'fix bike' 'water plants'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
