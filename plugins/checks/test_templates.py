"""Each kind's template, in each language, builds and does the same thing."""

import shlex
import sys
from pathlib import Path

import pytest
from provider_strict import commands, strict

from projects import TEMPLATES, build, harnest, run, served

ADVICE = 'Say "é\\",\n\x1b{then} [stop].'


@pytest.mark.parametrize("kind", TEMPLATES)
@pytest.mark.parametrize("lang", ["rust", "python", "js", "c"])
def test_a_new_plugin_works(lang: str, kind: str, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    name = TEMPLATES[kind]
    is_shared = lang in ("python", "js")
    component = request.getfixturevalue(f"{lang}_component") if is_shared else build(tmp_path, name, lang, kind)

    def output(*settings: str) -> object:
        checked = harnest(tmp_path, "plugin", "check", f"{component}#{name}", *(f"--with={each}" for each in settings))
        (plugin,) = checked["plugins"]
        assert (plugin["kind"], plugin["call"]) == (kind, "answered")
        given = plugin["output"]
        match kind:
            case "node":
                return given["text"].strip()
            case "extractor":
                return given["signals"]
            case "move":
                return [candidate["spec"]["retry"]["max_attempts"] for candidate in given["candidates"]]
            case "middleware":
                return len(given["edits"])
            case _:
                return given["feedback"]

    match kind:
        case "node":
            assert (output(), output("limit=0")) == ("notes.txt", "")
            refusal = run(tmp_path, "sh", "-c", f"! harnest plugin check '{component}#{name}' --with limit=many 2>&1")
            assert "`limit`" in refusal
        case "extractor":
            assert output() == {name: 2}
        case "move":
            assert output("attempts=4") == [4]
        case "policy":
            assert output(f"advice={ADVICE}") == ADVICE
        case "middleware":
            assert output() == 20
            result = result_behind(tmp_path, f"{component}#{name}", f"INFO a\n{ADVICE}\n\nINF\nINFO")
            assert result == f"{ADVICE}\n\nINF\n[2 lines left out]"


def result_behind(folder: Path, middleware: str, output: str) -> object:
    """What the model gets of a command's output."""
    (folder / "spec.toml").write_text(
        f"[[nodes]]\nid = 'it'\nuses = 'agent'\nmiddleware = [{{ uses = '{middleware}' }}]"
    )
    with strict(commands(lambda _: [f"printf %s {shlex.quote(output)}"])) as provider:
        (folder / "harnest.toml").write_text(f"[models.default]\nname = 'scripted'\nbase_url = '{provider.url}'")
        with served(folder, "spec.toml") as env:
            run(folder, sys.executable, Path(__file__).with_name("agent.py"), "scripted", "Go.", env=env)
    return provider.requests[-1]["body"]["messages"][-1]["content"]
