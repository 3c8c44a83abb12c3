"""What only a built component can show of the Python package."""

import json
import re
from pathlib import Path
from typing import Any

import pytest

from projects import harnest, run, trial


def probe(folder: Path, component: Path, does: str, more: str = "", config: str = "") -> list[Any]:
    spec = f"[[nodes]]\nid = 'it'\nuses = '{component}#probe'\nwith.does = '{does}'\n{more}"
    return [each["trace"][0] for each in trial(folder, spec, config)["runs"]]


def test_an_exception_and_a_print_reach_the_trace(tmp_path: Path, python_component: Path) -> None:
    (step,) = probe(tmp_path, python_component, "crash")
    assert step["output"]["errored"]
    assert "IndexError: list index out of range" in step["output"]["text"]
    traceback, printed = step["log"]
    assert ", in run\nIndexError" in traceback
    assert printed == "about to crash"


def test_imports_inside_functions_work(tmp_path: Path, python_component: Path) -> None:
    (step,) = probe(tmp_path, python_component, "import")
    assert step["output"]["text"] == "1/2 x = 1 € INI"


@pytest.mark.parametrize(("module", "fix"), [("ssl", "use `host.exec`"), ("absent", "import it at the top")])
def test_an_import_that_fails_says_what_to_do(module: str, fix: str, tmp_path: Path, python_component: Path) -> None:
    (step,) = probe(tmp_path, python_component, module)
    assert fix in step["output"]["text"]


def mistakes() -> list[tuple[str, str, str, int]]:
    """Those of mistakes.py: the plugin, the name of the mistake, a part of its message, and its line."""
    found, plugin = [], ""
    for number, line in enumerate(Path(__file__).with_name("mistakes.py").read_text().splitlines(), 1):
        if about := re.search(r'About\("(.*?)"', line):
            plugin = about[1]
        if comment := re.search(r"  # (\w+): (.*)", line):
            found.append((plugin, comment[1], comment[2], number))
    return found


@pytest.mark.parametrize(("plugin", "does", "message", "line"), mistakes())
def test_a_mistake_is_an_error_at_the_plugins_own_line(
    plugin: str, does: str, message: str, line: int, tmp_path: Path, python_component: Path
) -> None:
    check = f"! harnest plugin check '{python_component}#{plugin}' --with does={does} --json"
    (problem,) = json.loads(run(tmp_path, "sh", "-c", check))["plugins"][0]["problems"]
    assert message in problem
    assert re.search(rf"\(at part\d+\.py:{line}, in ", problem), problem


def test_values_that_have_one_meaning_are_taken(tmp_path: Path, python_component: Path) -> None:
    (plugin,) = harnest(tmp_path, "plugin", "check", f"{python_component}#sloppy-node")["plugins"]
    assert (plugin["output"]["text"], plugin["output"]["quality"], plugin["log"]) == ("é\ufffd\ufffd", 1, ["5"])


def test_a_policy_bounds_its_own_attempts(tmp_path: Path, python_component: Path) -> None:
    listed = harnest(tmp_path, "plugin", "list", python_component)["plugins"]
    assert [plugin["max_attempts"] for plugin in listed if plugin["name"] == "sloppy-policy"] == [5]


def test_random_numbers_follow_the_seed_and_not_the_build(tmp_path: Path, python_component: Path) -> None:
    first, again, other = (
        probe(tmp_path / folder, python_component, "draw", config=f"seed = {seed}")[0]["output"]["text"]
        for folder, seed in [("first", 1), ("again", 1), ("other", 2)]
    )
    assert float(first) == float(again) != float(other)


def test_state_and_files_last_across_attempts(tmp_path: Path, python_component: Path) -> None:
    outputs = [step["output"] for step in probe(tmp_path, python_component, "remember", "[retry]\nmax_attempts = 3")]
    assert [output["text"] for output in outputs] == ["nothing", "é", "éé"]
    assert (outputs[2]["quality"], outputs[2]["data"]) == (0.5, {"attempt": 3})


def test_the_standard_librarys_common_late_imports_are_built_in(tmp_path: Path, python_component: Path) -> None:
    assert probe(tmp_path, python_component, "parse")[0]["output"]["text"] == "2031"
