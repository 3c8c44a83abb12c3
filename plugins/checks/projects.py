"""Makes and builds plugin projects as a user would, and runs them with the `harnest` on the PATH."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "plugins/examples"
#: The name that each kind's template gets here. The middleware has the name under which the manual shows it.
TEMPLATES = {kind: f"new-{kind}" for kind in ("node", "extractor", "move", "policy")} | {"middleware": "quiet"}


def run(folder: Path, *command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def harnest(folder: Path, *arguments: str | Path) -> Any:
    return json.loads(run(folder, "harnest", *arguments, "--json"))


@contextmanager
def served(folder: Path, spec: str) -> Iterator[dict[str, str]]:
    """Runs `harnest serve`, and gives the variables that lead OpenAI's client to it."""
    command = ["harnest", "serve", spec, "--state", "state", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            address = json.loads(server.stdout.readline())
            yield {"OPENAI_BASE_URL": f"{address['url']}/v1", "OPENAI_API_KEY": address["key"]}
        finally:
            server.terminate()


def manual(language: str, page: str = "plugins.md") -> list[str]:
    """The manual's code blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def build(folder: Path, name: str, lang: str, kind: str) -> Path:
    """A new project, or the example of that name, tested and built by the commands that `plugin new` prints."""
    made = harnest(folder, "plugin", "new", name, "--lang", lang, "--kind", kind)
    if (EXAMPLES / name).is_dir():
        # Without their dates, so that cargo takes them for new.
        shutil.copytree(EXAMPLES / name, folder / name, dirs_exist_ok=True, copy_function=shutil.copy)
    env = _rust(folder / name) if lang == "rust" else {}
    for command in filter(None, (made["test"], made["build"])):
        run(folder, "sh", "-c", command, env=env)
    return folder / str(made["component"])


def _rust(project: Path) -> dict[str, str]:
    """conda-forge has no wasm32-wasip2, so this builds for the bare target, with the same linker."""
    cache = Path(os.environ["HARNEST_BUILD_CACHE"])
    toolchain, shared = cache / "wasm-toolchain", cache / "plugin-target"
    shared.mkdir(exist_ok=True)
    (project / "target").symlink_to(shared)
    return {
        "PATH": f"{toolchain / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "WASM_TARGET": "wasm32-unknown-unknown",
        "CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER": str(next(toolchain.rglob("wasm-component-ld"))),
        "CARGO_PROFILE_DEV_DEBUG": "false",
    }


def write_task(folder: Path, number: int) -> None:
    task = folder / f"tasks/task-{number}"
    (task / "tests").mkdir(parents=True)
    (task / "task.toml").write_text("")
    (task / "instruction.md").write_text(f"Write a list that holds {number} to out.json.")
    verifier = f"#!/bin/bash\n(grep -qxF '[{number}]' out.json && echo 1 || echo 0) > /logs/verifier/reward.txt\n"
    (task / "tests/test.sh").write_text(verifier)


def trial(folder: Path, spec: str, config: str = "") -> Any:
    """One real trial of a spec, as `harnest show` gives it."""
    write_task(folder, 0)
    (folder / "spec.toml").write_text(spec)
    (folder / "harnest.toml").write_text(config)
    harnest(folder, "run", "spec.toml", "--tasks", "tasks", "--out", "out")
    return harnest(folder, "show", "out", "task-0")
