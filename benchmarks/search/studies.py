"""Runs harnest's own moves, search and gate, with trials that come from tables."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def project(tasks: int, spec: str, task_config: str = "") -> Iterator[Path]:
    """A folder with a spec, and with tasks that are named by number."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number in range(tasks):
            task = folder / "tasks" / str(number)
            (task / "tests").mkdir(parents=True)
            (task / "task.toml").write_text(task_config)
            (task / "instruction.md").write_text(f"Task {number}.\n")
            (task / "tests/test.sh").write_text("#!/bin/bash\nexit 1\n")
        (folder / "harness.toml").write_text(spec)
        yield folder


def run(speed: Path, folder: Path, world: object, studies: list[dict[str, str]]) -> list[dict[str, Any]]:
    """How each study ended. A study is given by its files, and has a folder of its own, so each is a first query."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, files in enumerate(studies):
            Path(scratch, str(number)).mkdir()
            paths = f"harness = '{folder}/harness.toml'\ntasks = '{folder}/tasks'\n"
            for name, text in (files | {"harnest.toml": paths + files["harnest.toml"]}).items():
                Path(scratch, str(number), name).write_text(text)
        Path(scratch, "world.json").write_text(json.dumps(world))
        configs = "".join(f"{scratch}/{number}/harnest.toml\n" for number in range(len(studies)))
        command = [str(speed), "simulate", f"{scratch}/world.json"]
        ended = subprocess.run(command, input=configs, check=True, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in ended.stdout.splitlines()]
