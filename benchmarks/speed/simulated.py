"""Runs harnest's own search and gate in a simulated world."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scaffold import write_tasks, write_tunable_spec
from worlds import Spec, World


@dataclass
class Study:
    chosen: Spec
    #: Whether a challenger beat the baseline on the search tasks.
    has_finalist: bool
    accepted: bool
    search_calls: int


@dataclass
class Simulator:
    world: World
    folder: Path
    process: subprocess.Popen[str]

    def study(self, seed: int, search: str = "") -> Study:
        """A study in a project of its own. `search` holds further keys for [search]."""
        assert self.process.stdin and self.process.stdout
        held_out = set(range(len(self.world.costs))) - set(self.world.search_tasks(seed))
        with tempfile.TemporaryDirectory(dir=self.folder) as project:
            Path(project, "held-out.txt").write_text("".join(f"{task}\n" for task in held_out))
            config = Path(project, "harnest.toml")
            config.write_text(
                f"harness = '../harness.toml'\ntasks = '../tasks'\nseed = {seed}\n"
                f"[holdout]\ntasks = 'held-out.txt'\n[search]\nmoves = ['tune']\n{search}\n"
            )
            print(config, file=self.process.stdin, flush=True)
            ended = json.loads(self.process.stdout.readline())
        chosen = tuple(map(int, ended["chosen"].split()))
        return Study(chosen, ended["has_finalist"], ended["verdict"] == "accepted", ended["search_trials"])


@contextmanager
def simulator(speed: Path, world: World) -> Iterator[Simulator]:
    def named(table: dict[Spec, list[float]] | dict[Spec, float]) -> dict[str, object]:
        return {" ".join(map(str, spec)): value for spec, value in table.items()}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tasks(folder / "tasks", len(world.costs))
        write_tunable_spec(folder / "harness.toml", world.sizes)
        tables = {"costs": world.costs, "chances": named(world.chances), "factors": named(world.factors)}
        (folder / "world.json").write_text(json.dumps(tables))
        command = [str(speed), "simulate", str(folder / "world.json")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            yield Simulator(world, folder, process)
