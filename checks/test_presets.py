"""The real agents, as `harnest init --agent` installs them, on an image that offers them nothing."""

import json
import tomllib
from pathlib import Path

import pytest
from loopback import model, run, write_tasks

BARE = "FROM debian:bookworm-slim\nRUN rm /usr/bin/perl\nUSER nobody\nWORKDIR /tmp\n"


@pytest.mark.parametrize(
    ("agent", "command", "expected"),
    [
        ("claude-code", "claude --version", "(Claude Code)"),
        ("codex", "codex --version", "codex-cli 0.173.0"),
        ("mini-swe-agent", "mini --help", "mini-swe-agent version 2.4.6"),
    ],
)
def test_it_starts_for_an_ordinary_user_with_no_python_and_no_network(
    tmp_path: Path, agent: str, command: str, expected: str
) -> None:
    write_tasks(tmp_path / "tasks", 1, BARE)
    (tmp_path / "tasks/task-0/task.toml").write_text("[environment]\nnetwork_mode = 'no-network'")
    run(tmp_path, "harnest", "init", "--agent", agent, "--tasks", "tasks")
    preset = tomllib.loads((tmp_path / "harness.toml").read_text())["nodes"][0]["with"]
    line = f"{command} > said && ! command -v python3 python pip && cat said"
    settings = {"install": preset["install"], "command": line} | {f"env.{k}": v for k, v in preset["env"].items()}
    lines = [f"with.{key} = {json.dumps(value)}" for key, value in settings.items()]
    (tmp_path / "spec.toml").write_text("\n".join(["[[nodes]]", "id = 'agent'", "uses = 'cli'", *lines]))
    with model(lambda *_: "") as table:
        (tmp_path / "harnest.toml").write_text(table)
        run(tmp_path, "harnest", "run", "spec.toml", "--tasks", "tasks", "--out", "out")
    shown = json.loads(run(tmp_path, "harnest", "show", "out", "task-0", "--json"))
    assert expected in shown["runs"][0]["trace"][0]["output"]["text"]
