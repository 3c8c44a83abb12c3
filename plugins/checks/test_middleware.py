"""The manual's Python middleware wins a study of a wrapped agent, replays from its bundle, and runs under `serve`."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from provider_strict import Reply, strict
from provider_view import View

from projects import harnest, manual, run, served, write_task

AGENT = Path(__file__).with_name("agent.py")
#: It has OpenAI's own client, once the checks of the integrations have installed that.
INTEGRATIONS = Path(os.environ["HARNEST_BUILD_CACHE"]) / "integrations/bin/python"
LOG_LINES = 200


def model(view: View) -> Reply:
    """Runs a noisy build, and writes down the one line of it that matters."""
    if view.step == 1:
        number = re.findall(r"holds (\d+)", view.text)[0]
        return Reply(command=f"seq -f 'INFO compiled part %g' {LOG_LINES}; echo 'built [{number}]'")
    if view.step == 2:
        built = re.findall(r"^built (\S+)$", view.text, re.MULTILINE)[0]
        return Reply(command=f"echo '{built}' > out.json")
    return Reply()


def test_the_manual_shows_the_template(tmp_path: Path) -> None:
    harnest(tmp_path, "plugin", "new", "quiet", "--lang", "python", "--kind", "middleware")
    assert (tmp_path / "quiet/plugin.py").read_text() in manual("python")


def test_it_wins_a_study_replays_and_is_served(tmp_path: Path, python_component: Path) -> None:
    # The component holds other plugins too, so that the checks compile only one.
    (tmp_path / "quiet").mkdir()
    shutil.copy(python_component, tmp_path / "quiet/quiet.wasm")
    command = 'python3 -c "$AGENT" "$HARNEST_MODEL" "$HARNEST_PROMPT"'
    node = f"[[nodes]]\nid = 'agent'\nuses = 'cli'\nwith.command = '{command}'\n"
    (tmp_path / "harness.toml").write_text(f"{node}with.env.AGENT = '''{AGENT.read_text()}'''\n")
    for number in range(16):
        write_task(tmp_path, number)

    with strict(model) as provider:
        project = "harness = 'harness.toml'\ntasks = 'tasks'\n"
        models = f"[models.default]\nname = 'scripted'\nbase_url = '{provider.url}'\n"
        # So wide a margin lets 11 held-out tasks confirm a saving.
        search = "generations = 1\ntrials = 60\n[holdout]\nmargin = 0.5\n"
        (tmp_path / "harnest.toml").write_text(project + models + manual("toml")[0] + search)
        outcome = harnest(tmp_path, "optimize", "--out", "study")
        assert (outcome["verdict"], outcome["notes"]) == ("accepted", [])
        best = next(candidate for candidate in outcome["candidates"] if candidate["id"] == outcome["best"])
        assert best["move"] == "add-middleware"
        (middleware,) = best["spec"]["nodes"][0]["middleware"]
        assert middleware["uses"].endswith("/quiet/quiet.wasm#quiet")

        provider.requests.clear()
        python = INTEGRATIONS if INTEGRATIONS.exists() else sys.executable
        with served(tmp_path, "study/best.toml") as env:
            run(tmp_path, python, AGENT, "scripted", "Write a list that holds 99 to out.json.", env=env)
        assert (tmp_path / "out.json").read_text() == "[99]\n"
        # The last request is a step past the edit, which has stuck.
        assert provider.requests[-1]["body"]["messages"][2]["content"] == f"built [99]\n[{LOG_LINES} lines left out]"
        assert not provider.refusals

    harnest(tmp_path, "export", "study", "--out", "bundle")
    shutil.rmtree(tmp_path / "quiet")
    assert harnest((tmp_path / "bundle").rename(tmp_path.with_name("middleware-bundle")), "replay", ".")["same"]


@pytest.mark.parametrize("lang", ["python", "js"])
def test_state_leads_from_requests_to_an_answer(lang: str, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    (plugin,) = harnest(tmp_path, "plugin", "check", f"{request.getfixturevalue(f'{lang}_component')}#doubt")["plugins"]
    hidden, answered = (edit["what"] for edit in plugin["output"]["edits"])
    assert "hidden" in hidden and answered.endswith("4 of 24 failed. Done.?")


def test_python_that_returns_no_edits_is_told_what_to_return(tmp_path: Path, python_component: Path) -> None:
    check = f"! harnest plugin check '{python_component}#doubt' --with forgets_its_edits=true 2>&1"
    assert "must return a list of Edit" in run(tmp_path, "sh", "-c", check)
