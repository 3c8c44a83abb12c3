"""Runs each speed benchmark beside its peer, and writes results/speed.json and results/speed.md.

    python3 benchmarks/speed/run.py --llama-bench FILE --gguf FILE [PART...]

It needs GNU time. All parts take about half an hour on two cores.
Each is saved as it ends, and those left out keep their last figures.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import embedded
import table
import throughput

ROOT = Path(__file__).resolve().parents[2]


def build() -> list[Path]:
    """harnest, and the benchmarks' own program."""
    targets = ["--bin", "harnest", "--bench", "speed"]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="instant, slow, embedded, scale")
    parser.add_argument("--llama-bench", type=Path, help="from a native build of llama.cpp")
    parser.add_argument("--gguf", type=Path, help=f"{embedded.MODEL} at Q4_K_S")
    args = parser.parse_args()
    harnest, speed = build()
    parts: dict[str, tuple[object, Callable[[], object]]] = {
        "instant": (True, lambda: throughput.instant_model(harnest, speed)),
        "slow": (True, lambda: throughput.slow_model(harnest, speed)),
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
