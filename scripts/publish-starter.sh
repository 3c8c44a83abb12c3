#!/usr/bin/env bash
# Tops up the starter's recording, and publishes its results again: results/starter/phi, results/starter/quality and
# results/ladder. Calls that the recordings lack go to the embedded model, so give it a release build. It works in
# target/publish-starter, where it resumes. The figures in README.md and results/README.md are then copied by hand
# from the tables that it prints last.
set -euo pipefail
harnest=$(realpath "${1:?usage: $0 HARNEST_BINARY}")
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/target/publish-starter
starter=$root/benchmarks/starter
results=$root/results

if [[ ! -d $work ]]; then
    mkdir -p "$work"
    cp -r "$starter"/{harnest.toml,harness.toml,tasks} "$work"
    find "$starter" "$results" -name calls.jsonl -exec cat {} + >"$work/calls.jsonl"
fi
cd "$work"

# One project asks the held-out tasks twice, so the second study is the second query.
sed 's/^objective = .*/objective = "quality"/; s/^generations = .*/generations = 1/' harnest.toml >quality.toml
"$harnest" optimize --config harnest.toml --out phi </dev/null >phi.txt
"$harnest" optimize --config quality.toml --out quality </dev/null >quality.txt
for study in phi quality; do
    rm -rf "${results:?}/starter/$study"
    "$harnest" export "$study" --out "$results/starter/$study"
done
cp phi/calls.jsonl "$starter/calls.jsonl"

# The three share their first attempts, so each may reuse the calls of those before it.
for retry in none three ladder; do
    "$harnest" run "$results/ladder/$retry.toml" --out "$retry" </dev/null >"$retry.txt"
    cat "$retry/calls.jsonl" >>calls.jsonl
    cp "$retry/trials.csv" "$results/ladder/$retry.csv"
done
sort -u -t , -k 1,1 {none,three,ladder}/calls.jsonl >"$results/ladder/calls.jsonl"

grep -h -A 12 'held-out tasks:' phi.txt quality.txt
grep '^Quality' {none,three,ladder}.txt
for other in none three; do
    "$harnest" compare "$other/trials.csv" ladder/trials.csv --objective quality
done
cd "$root"
rm -rf "$work"
