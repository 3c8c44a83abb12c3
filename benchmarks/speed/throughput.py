"""The real binary against a scripted model on loopback: its overhead, its concurrency, and how it scales."""

import json
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from scaffold import write_tasks

TASKS = 128


@dataclass
class Ran:
    seconds: float
    peak_mib: float
    output: Any


def timed(folder: Path, *command: object) -> Ran:
    """Runs a command that prints JSON, under GNU time: a child of ours would report our own memory as its peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        words = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr[-2000:]}")
        return Ran(seconds, int(peak.read()) / 1024, json.loads(done.stdout))


def write_spec(file: Path, system: str) -> None:
    """A harness that asks once, and runs the reply."""
    ask = f"{{ id = 'ask', uses = 'ask', with.system = '{system}' }}"
    file.write_text(f"nodes = [{ask}, {{ id = 'shell', uses = 'shell' }}]")


@contextmanager
def project(speed: Path, delay: float, tasks: int, more: str = "") -> Iterator[Path]:
    """A project whose model answers after `delay` seconds."""
    model = subprocess.Popen([speed, "model", str(delay)], stdout=subprocess.PIPE, text=True)
    with model, tempfile.TemporaryDirectory() as scratch:
        try:
            assert model.stdout
            folder = Path(scratch)
            write_tasks(folder / "tasks", tasks)
            write_spec(folder / "harness.toml", "0")
            (folder / "harnest.toml").write_text(
                "harness = 'harness.toml'\ntasks = 'tasks'\n[models.default]\nname = 'scripted'\n"
                f"base_url = '{model.stdout.readline().strip()}'\nmax_in_flight = 1024\n{more}"
            )
            yield folder
        finally:
            model.kill()


def run(harnest: Path, folder: Path, repeats: int, jobs: int) -> float:
    flags = ["--tasks", "tasks", "--repeats", repeats, "--jobs", jobs, "--json"]
    ran = timed(folder, harnest, "run", "harness.toml", *flags, "--out", tempfile.mkdtemp(dir=folder))
    assert ran.output["quality"] == 1 and ran.output["model_calls"]["live"] == TASKS * repeats, ran.output["quality"]
    return ran.seconds


def instant_model(harnest: Path, speed: Path) -> dict[str, float]:
    repeats, jobs = 8, 16
    with project(speed, 0, TASKS) as folder:
        run(harnest, folder, 1, jobs)
        turns = [
            (run(harnest, folder, repeats, jobs), timed(folder, speed, "bare", "tasks", repeats, jobs))
            for _ in range(3)
        ]
    assert all(bare.output == 1 for _, bare in turns)
    return {
        "trials": TASKS * repeats,
        "harnest": median(seconds for seconds, _ in turns),
        "bare": median(bare.seconds for _, bare in turns),
    }


def slow_model(harnest: Path, speed: Path) -> dict[str, float]:
    repeats, jobs = 60, 256
    with project(speed, 1, TASKS) as folder:
        seconds = run(harnest, folder, repeats, jobs)
    return {"trials": TASKS * repeats, "harnest": seconds, "ideal": TASKS * repeats / jobs}


def large_study(harnest: Path, speed: Path, specs: int) -> dict[str, float]:
    """`specs` on 100 search tasks. They differ in their prompts alone, so none leaves early and there is no gate."""
    files = [f"{number}.toml" for number in range(1, specs)]
    with project(speed, 0, 200, f"[search]\nmoves = []\ncandidates = {files}\n[holdout]\nshare = 0.5\n") as folder:
        for file in files:
            write_spec(folder / file, file)
        optimize = [harnest, "optimize", "--out", "study", "--json"]
        first, resumed = timed(folder, *optimize), timed(folder, *optimize)
        assert resumed.output["model_calls"]["live"] == 0
        report = timed(folder, harnest, "report", "study", "--json")
        with closing(sqlite3.connect(folder / "study/study.db")) as db:
            (trials,) = db.execute("SELECT count(*) FROM trials").fetchone()
    peak = max(ran.peak_mib for ran in (first, resumed, report))
    return {
        "trials": trials,
        "peak_mib": peak,
        "run": first.seconds,
        "resume": resumed.seconds,
        "report": report.seconds,
    }
