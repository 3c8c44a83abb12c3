#!/bin/bash
export LC_ALL=C

lines() { printf '%s\n' "$@"; }
trimmed() { sed -E 's/^\s+|\s+$//g; /^$/d' "$1"; }
exactly() { [ -f "$1" ] && [ "$(cat "$1")" = "$(lines "${@:2}")" ]; }
holds_in_any_order() { [ -f "$1" ] && [ "$(trimmed "$1" | sort)" = "$(lines "${@:2}" | sort)" ]; }

solved() {
  holds_in_any_order ips.txt 192.0.2.3 192.0.2.7 192.0.2.9 &&
    exactly access.log '192.0.2.7 GET /' '192.0.2.3 GET /faq' '192.0.2.7 POST /cart' '192.0.2.9 GET /'
}

mkdir -p /logs/verifier
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
