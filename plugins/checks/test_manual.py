"""docs/plugins.md works as written."""

import shutil
import tomllib
from pathlib import Path

from conftest import ADVICE

from projects import harnest, manual, run, write_task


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
