"""Measures the gate and the search, and writes results/search.json and results/search.md.

    pip install -r benchmarks/search/requirements.txt
    python3 benchmarks/search/run.py --data DIR --speed FILE --release FILE [PART...]

results/search.md says what the three arguments hold. `peers` needs Rscript with irace on the path.
All parts take about an hour on two cores. Each figure is saved as it ends, and only those that the file lacks are
measured, so remove a part from it to measure that again.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gate
import real
import simulated
import space
import tables

FIGURES = Path(__file__).resolve().parents[2] / "results/search.json"
PARTS = ["gate", "release", "simulated", "peers", "real"]
#: With the gate's, about 60% of the trials that the release runs.
FEWER_TRIALS = "trials = 400"


def jobs(args: argparse.Namespace) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Each with its part, and its name there."""

    def on_real_results(measure: Callable[[space.Space], object], baseline: tuple[str, str]) -> object:
        return measure(space.load(args.data, *baseline))

    yield "gate", "rates", partial(gate.measure, args.speed, args.data)
    for kind in simulated.KINDS:
        yield "release", kind, partial(simulated.measure, args.release, args.data, kind)
        yield "simulated", kind, partial(simulated.measure, args.speed, args.data, kind)
        yield "simulated", f"{kind}, fewer", partial(simulated.measure, args.speed, args.data, kind, FEWER_TRIALS)
    for baseline in space.BASELINES:
        yield "peers", baseline[1], partial(on_real_results, real.of_peers, baseline)
        yield "real", baseline[1], partial(on_real_results, partial(real.of_harnest, args.speed), baseline)


def saved() -> dict[str, dict[str, object]]:
    return {part: {} for part in PARTS} | (json.loads(FIGURES.read_text()) if FIGURES.exists() else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--speed", type=Path, required=True)
    parser.add_argument("--release", type=Path, required=True)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    for part, name, measure in jobs(args):
        if part in (args.parts or PARTS) and name not in saved()[part]:
            measured, figures = measure(), saved()
            figures[part][name] = measured
            FIGURES.write_text(json.dumps(figures, indent=1) + "\n")
            print(part, name, json.dumps(measured), flush=True)
    if all(name in saved()[part] for part, name, _ in jobs(args)):
        FIGURES.with_suffix(".md").write_text(tables.page(saved()))


if __name__ == "__main__":
    main()
