"""Runs each speed benchmark beside its peer, and writes results/speed.json and results/speed.md.

    pip install -r benchmarks/speed/requirements.txt
    python3 benchmarks/speed/run.py --leaderboard DIR --llama-bench FILE --gguf FILE [PART...]

It needs GNU time. All parts take about an hour on two cores.
Each is saved as it ends, and those left out keep their last figures.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import acceptance
import embedded
import search_cost
import table
import throughput
import worlds

ROOT = Path(__file__).resolve().parents[2]


def build() -> list[Path]:
    """harnest, and the two benchmark programs."""
    targets = ["--bin", "harnest", "--bench", "speed", "--bench", "ranking"]
    command = [
        "cargo",
        "build",
        "--profile=dist",
        "--features",
        "bench",
        *targets,
        "--message-format",
        "json-render-diagnostics",
    ]
    messages = map(
        json.loads, subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    )
    built = {
        message["target"]["name"]: Path(message["executable"]) for message in messages if message.get("executable")
    }
    return [built[name] for name in targets[1::2]]


def ranking(program: Path) -> object:
    return json.loads(
        subprocess.run([program, "--bench"], cwd=ROOT, check=True, stdout=subprocess.PIPE)
        .stdout.strip()
        .splitlines()[-1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="search, acceptance, instant, slow, ranking, embedded, scale")
    parser.add_argument("--leaderboard", type=Path, help="a CSV file of trials for each leaderboard submission")
    parser.add_argument("--llama-bench", type=Path, help="from a native build of llama.cpp")
    parser.add_argument("--gguf", type=Path, help=f"{embedded.MODEL} at Q4_K_S")
    args = parser.parse_args()
    harnest, speed, ranker = build()
    parts: dict[str, tuple[object, Callable[[], object]]] = {
        "search": (
            args.leaderboard,
            lambda: {it.name: search_cost.measure(speed, it) for it in worlds.load(args.leaderboard)},
        ),
        "acceptance": (
            args.leaderboard,
            lambda: {
                name: acceptance.measure(speed, args.leaderboard, gain) for name, gain in [("none", 0), ("gain", 0.25)]
            },
        ),
        "instant": (True, lambda: throughput.instant_model(harnest, speed)),
        "slow": (True, lambda: throughput.slow_model(harnest, speed)),
        "ranking": (True, lambda: ranking(ranker)),
        "embedded": (args.llama_bench and args.gguf, lambda: embedded.measure(harnest, args.llama_bench, args.gguf)),
        "scale": (True, lambda: [throughput.large_study(harnest, speed, specs) for specs in (100, 1000)]),
    }
    wanted = args.parts or list(parts)
    if lacking := [name for name in wanted if name not in parts or not parts[name][0]]:
        parser.error(f"unknown, or without the files that they need: {', '.join(lacking)}")
    file = ROOT / "results/speed.json"
    for name in wanted:
        measured = {name: parts[name][1]()}
        figures = (json.loads(file.read_text()) if file.exists() else {}) | measured
        figures = {part: figures[part] for part in parts if part in figures}
        file.write_text(json.dumps(figures, indent=1) + "\n")
        file.with_suffix(".md").write_text(table.page(figures))
        print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main()
