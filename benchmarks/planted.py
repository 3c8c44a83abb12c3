"""How many search trials it takes to find the cure for a planted problem, with evidence and without.

    python3 benchmarks/planted.py HARNEST_BINARY

The search is the real one, with all built-in moves and its default width. The model is a script.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean

from loopback import Script, model, run, solution, write_tasks

SEEDS = range(1, 4)
SEARCH_TASKS = 16
#: A spec with this quality on all search tasks is a cure. Each baseline has about a third.
CURED = 0.6
AGENT = "{ id = 'agent', uses = 'agent', with.max_steps = 1 }"
CONTEXT, CHECK = (f"{{ id = '{name}', uses = '{name}' }}" for name in ("context", "check"))


def needs_context(prompt: str, seed: int) -> str:
    return solution(prompt) if "== table.csv" in prompt or seed % 3 == 0 else "cat data.csv > out.txt"


def needs_check(prompt: str, seed: int) -> str:
    return solution(prompt) if "holds no word" in prompt or seed % 3 == 0 else "echo nothing > out.txt"


def meets_flaky_step(prompt: str, seed: int) -> str:
    return solution(prompt) if seed % 3 == 0 else "echo 'fetch: Connection reset, try again' >&2; false"


PROBLEMS: dict[str, tuple[Script, list[str]]] = {
    "missing context": (needs_context, [AGENT, CHECK]),
    "no check": (needs_check, [CONTEXT, AGENT]),
    "a flaky step": (meets_flaky_step, [CONTEXT, AGENT, CHECK]),
}


def trials_to_cure(harnest: Path, script: Script, nodes: list[str], seed: int, evidence: bool) -> int:
    """The challengers' trials, until a cure has run on all search tasks."""
    with tempfile.TemporaryDirectory() as scratch, model(script) as table:
        folder = Path(scratch)
        write_tasks(folder / "tasks", 2 * SEARCH_TASKS)
        for task in (folder / "tasks").iterdir():
            (task / "environment/table.csv").write_text("a,b\n")
        (folder / "harness.toml").write_text(f"nodes = [{', '.join(nodes)}]")
        search = f"[search]\nobjective = 'quality'\ngenerations = 1\nevidence = {json.dumps(evidence)}\n"
        (folder / "harnest.toml").write_text(
            f"harness = 'harness.toml'\ntasks = 'tasks'\nseed = {seed}\n{table}{search}[holdout]\nshare = 0.5\n"
        )
        outcome = json.loads(run(folder, harnest, "optimize", "--out", "study", "--json"))
        with closing(sqlite3.connect(folder / "study/study.db")) as db:
            trials = db.execute("SELECT candidate, task FROM trials WHERE phase = 'search' ORDER BY rowid").fetchall()
    cures = [it for it in outcome["candidates"] if it["move"] and (it["quality"] or 0) >= CURED]
    met: dict[str, set[str]] = {it["id"]: set() for it in cures}
    challengers = [(spec, task) for spec, task in trials if spec != outcome["baseline"]]
    for count, (spec, task) in enumerate(challengers, start=1):
        if spec in met:
            met[spec].add(task)
            if len(met[spec]) == SEARCH_TASKS:
                return count
    raise RuntimeError(f"with seed {seed}, the search measured no cure")


if __name__ == "__main__":
    print("| planted problem | with evidence | without | ratio |\n|---|---|---|---|")
    for name, (script, nodes) in PROBLEMS.items():
        guided, blind = (
            fmean(trials_to_cure(Path(sys.argv[1]).resolve(), script, nodes, seed, evidence) for seed in SEEDS)
            for evidence in (True, False)
        )
        print(f"| {name} | {guided:.0f} | {blind:.0f} | {guided / blind:.2f} |", flush=True)
