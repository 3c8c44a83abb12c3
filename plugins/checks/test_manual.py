"""docs/plugins.md and docs/plugin-interface.md work as written."""

import shutil
import tomllib
from pathlib import Path

from conftest import ADVICE

from projects import EXAMPLES, harnest, manual, run, trial, write_task


def test_its_steps_lead_to_a_trial_of_a_new_node(tmp_path: Path) -> None:
    run(tmp_path, "bash", "-euo", "pipefail", "-c", "".join(manual("sh")))
    (only,) = harnest(tmp_path / "demo", "show", "first", "write-file-status")["runs"]
    assert only["trace"][0]["output"]["text"] == "steps.txt"


def test_its_study_of_a_python_node_and_move_runs_to_a_verdict(
    tmp_path: Path, python_component: Path, model_config: str
) -> None:
    _, spec, config = manual("toml")
    shutil.copy(python_component, tmp_path / "mine.wasm")
    (tmp_path / "harness.toml").write_text(spec)
    (tmp_path / "harnest.toml").write_text(f"harness = 'harness.toml'\ntasks = 'tasks'\n{model_config}{config}")
    for number in range(32):
        write_task(tmp_path, number)

    outcome = harnest(tmp_path, "optimize", "--out", "study")
    assert (outcome["verdict"], outcome["notes"]) == ("accepted", [])
    best = next(candidate for candidate in outcome["candidates"] if candidate["id"] == outcome["best"])
    assert ADVICE in [node.get("with", {}).get("system") for node in best["spec"]["nodes"]]

    def tried(move: str) -> list[tuple[str, object]]:
        specs = [candidate["spec"] for candidate in outcome["candidates"] if candidate["move"] == move]
        return [(node["uses"].split("#")[-1], node.get("with")) for spec in specs for node in spec["nodes"]]

    assert ADVICE in str(tried("learn-from-failures"))
    assert ("new-node", None) in tried("add-node")
    assert ("syntax-check", {"most": 1}) in tried("tune")

    server = tomllib.loads(model_config)["models"]["default"]["base_url"]
    again = ["--study", "study", "--spec", outcome["baseline"], "--model", "scripted", "--base-url", server]
    assert ADVICE in run(tmp_path, "harnest", "plugin", "try", "mine.wasm#learn-from-failures", *again)

    # Its bundle holds the Python component, and needs nothing else of the project.
    harnest(tmp_path, "export", "study", "--out", "bundle")
    (tmp_path / "mine.wasm").unlink()
    moved = (tmp_path / "bundle").rename(tmp_path.with_name("moved-bundle"))
    assert harnest(moved, "replay", ".")["same"]


def test_its_router_sends_a_long_task_to_the_other_model(
    tmp_path: Path, python_component: Path, model_config: str
) -> None:
    priced = model_config + "usd_per_million = { input = 1, output = 1 }\n"

    def asked(limit: int) -> object:
        router = f"{{ id = 'router', uses = '{python_component}#router', with.longer_than = {limit} }}"
        spec = f"nodes = [{router}, {{ id = 'ask', uses = 'ask' }}]"
        shown = trial(tmp_path / str(limit), spec, priced + priced.replace("default", "big") + "[budget]\nusd = 1")
        return shown["runs"][0]["trace"][1]["calls"][0]["model"]

    assert (asked(10), asked(500)) == ("big", "default")


def test_its_steps_for_another_language_lead_to_a_plugin_that_answers(tmp_path: Path) -> None:
    shutil.copytree(EXAMPLES / "longest-output", tmp_path / "longest-output")
    run(tmp_path, "bash", "-euo", "pipefail", "-c", "".join(manual("sh", "plugin-interface.md")))
    (plugin,) = harnest(tmp_path, "plugin", "check", "longest-output/longest-output.wasm")["plugins"]
    (line,) = plugin["log"]
    assert plugin["output"]["signals"]["longest-output"] >= len(line) > 0
