"""docs/tutorial.md and docs/cookbook.md work as written, with real git, Docker, Harbor and Claude Code.

The repository is model-written, and the provider is a script.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from loopback import model, run, solution, write_tasks
from provider import provider

DOCS = Path(__file__).resolve().parents[1] / "docs"
COMMITS = 8
#: The least that still has a search and a gate, so that this takes minutes.
SMALL = "objective = 'both'\ntrials = 12\nwidth = 1\nmoves = ['add-middleware']\n[holdout]\nrepeats = 1"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def shell(folder, script, **variables):
    return run(
        folder,
        "env",
        *(f"{name}={value}" for name, value in variables.items()),
        "bash",
        "-euo",
        "pipefail",
        "-c",
        script,
    )


def source(number):
    return f"def times_{number}(value):\n    return value * {number}\n"


def plan(request):
    """Prints much, which `clip` can cut, and then writes the function."""
    number = re.search(r"Add times_(\d+)", request)
    return ["seq 100000 104000", f"cat > times_{number[1]}.py <<'END'\n{source(number[1])}END"] if number else []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a repository, and the tasks that the tutorial's first commands make of it."""
    folder = tmp_path_factory.mktemp("tutorial")
    repository = folder / "library"
    (repository / "tests").mkdir(parents=True)
    run(repository, "git", "init")
    for number in range(COMMITS + 1):
        (repository / f"times_{number}.py").write_text(source(number))
        test = f"def test_times_{number}():\n    from times_{number} import times_{number}\n"
        (repository / f"tests/test_{number}.py").write_text(f"{test}    assert times_{number}(2) == {2 * number}\n")
        run(repository, "git", "add", ".")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        run(repository, "git", *identity, "commit", "-m", f"Add times_{number}")
    variables, make, check, *_ = blocks("tutorial.md", "sh")
    said = shell(folder, f"{variables}REPO=library\n{make}{check}")
    assert f"Sound tasks: {COMMITS} of {COMMITS}." in said
    return folder


def test_the_tutorial_goes_from_a_repository_to_a_served_spec(folder, monkeypatch):
    _, _, _, init, pilot, optimize, watch, serve = blocks("tutorial.md", "sh")
    (config,) = blocks("tutorial.md", "toml")
    with provider(plan) as seen:
        shell(folder, init)
        server = f"base_url = '{seen.url}'\napi_key_env = 'ANTHROPIC_API_KEY'\nusd_per_million"
        config = config.replace("usd_per_million", server).replace('objective = "both"', SMALL)
        (folder / "study/harnest.toml").write_text(config)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "the-real-key")
        assert "Verdict for value" in shell(folder, pilot + optimize + watch)

        outcome = json.loads((folder / "study/first/report.json").read_text())
        assert all(spec["quality"] == 1 and spec["trials"]["missing"] == 0 for spec in outcome["candidates"])
        assert len(outcome["candidates"]) > 1 and (folder / "study/first/best-quality.toml").exists()
        run(folder, "harnest", "export", "study/first", "--out", "bundle")
        run(folder, "harnest", "replay", "bundle", "--offline")
        assert not [*folder.glob("bundle/**/*.pack"), *folder.glob("bundle/calls.jsonl")], "the repository stays out"

        with subprocess.Popen(serve.split(), cwd=folder, stdout=subprocess.PIPE, text=True) as served:
            try:
                exports = ""
                while "ANTHROPIC_API_KEY" not in exports or "ANTHROPIC_BASE_URL" not in exports:
                    line = served.stdout.readline()
                    assert line, "the server has ended"
                    exports += line if line.startswith("export") else ""
                ask = "model='claude-sonnet-5-5', max_tokens=9, messages=[{'role': 'user', 'content': 'Hello'}]"
                client = f"import anthropic; print(anthropic.Anthropic().messages.create({ask}).content[-1].text)"
                assert shell(folder, f'{exports}python -c "{client}"') == "Done.\n"
            finally:
                served.terminate()
        assert seen.requests[-1]["headers"]["x-api-key"] == "the-real-key"


def test_harbor_gives_a_task_from_git_the_same_rewards(folder):
    task = sorted(folder.glob("tasks/add-*"))[0]
    for agent, reward in [("oracle", "1"), ("nop", "0")]:
        run(folder, "harbor", "run", "-p", task, "-a", agent, "-e", "docker", "-o", "jobs", "--job-name", agent)
        assert [file.read_text().strip() for file in folder.glob(f"jobs/{agent}/*/verifier/reward.txt")] == [reward]


def test_the_cookbook_compares_two_runs_and_gates_a_change(tmp_path):
    _, _, compare, gate, harmless, *_ = blocks("cookbook.md", "sh")
    write_tasks(tmp_path / "tasks", 12)
    spec = "nodes = [{{ id = 'ask', uses = 'ask', with.system = '{}' }}, {{ id = 'shell', uses = 'shell' }}]"
    (tmp_path / "harness.toml").write_text(spec.format("Guess."))
    (tmp_path / "changed.toml").write_text(spec.format("Think."))
    with model(lambda prompt, _: solution(prompt) if "Think." in prompt else "true") as table:
        (tmp_path / "harnest.toml").write_text(f"harness = 'harness.toml'\ntasks = 'tasks'\n{table}")
        assert "accepted" in shell(tmp_path, compare)
        shutil.copy(tmp_path / "before/trials.csv", tmp_path / "baseline.csv")
        shell(tmp_path, gate + harmless)

        # The other way round, both gates stop the change.
        os.replace(tmp_path / "after/trials.csv", tmp_path / "baseline.csv")
        shutil.rmtree(tmp_path / "after")
        shutil.copy(tmp_path / "harness.toml", tmp_path / "changed.toml")
        for script in (gate, harmless):
            run(tmp_path, "bash", "-ec", script, status=1)
