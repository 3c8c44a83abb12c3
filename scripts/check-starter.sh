#!/usr/bin/env bash
# Runs the starter as a new user would, with the given optimized binary: its tasks are sound, its study needs no
# live call, the published bundles replay, and one task runs live on a small embedded model.
set -euo pipefail
harnest=$(realpath "${1:?usage: $0 HARNEST_BINARY}")
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Fails unless the Python expression $1 holds for the JSON file $2, which it knows as a.
holds() {
    python3 -c 'import json, sys
sys.exit(0 if eval(sys.argv[1], {"a": json.load(open(sys.argv[2]))}) else f"does not hold: {sys.argv[1]}")' "$@"
}

"$harnest" init .
"$harnest" tasks check tasks | tail -n 1

# With no weights and no hub, a call that misses the recording fails at once. `cargo xtask record-starter` adds it.
HARNEST_CACHE=$work/cache HF_HOME=$work/hub HF_ENDPOINT=file:///no-hub "$harnest" optimize --json >study.json
holds 'a["model_calls"]["live"] == 0 < a["model_calls"]["reused"]' study.json

for bundle in "$root"/results/starter/*/; do
    "$harnest" replay "$bundle" 2>replay.log || { cat replay.log >&2 && exit 1; }
done

tasks=(tasks/*/)
"$harnest" run harness.toml --tasks "${tasks[0]}" --model HuggingFaceTB/SmolLM2-135M-Instruct --no-reuse --json >live.json
holds 'a["model_calls"]["live"] > 0 and a["trials"][0]["status"] == "done" and a["cost"] > 0' live.json
