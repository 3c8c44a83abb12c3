"""A test with the fake host refuses the values that a component would."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from harnest_plugin import About, Chat, Edit, Executed
from harnest_plugin.testing import FakeHost

WRONG: Any = ["ls"]
WORD: Any = "shell"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda host: host.exec(WRONG), r"the command must be str, not the list \['ls'\]"),
        (lambda host: host.exec("ls", "5"), "timeout_sec must be float or None"),
        (lambda host: host.write("a", 5), "the contents must be bytes or str"),
        (lambda host: host.remember("count", 5), "the value must be str"),
        (lambda host: host.chat("Hello."), "the request must be Chat"),
        (lambda host: host.chat(Chat.of(WRONG)), r"Message\.content must be str"),
        (lambda host: Edit.replace(0, WRONG), "the edit's `text` must be str"),
        (lambda host: About("a", "b", needs=WORD), r"About\.needs must be"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(mistake: Callable[[Any], object], message: str) -> None:
    with pytest.raises(TypeError, match=message):
        mistake(FakeHost(replies=["Hi."], shell=lambda _: Executed()))


def test_text_and_paths_serve_for_files() -> None:
    host = FakeHost()
    host.write(Path("a"), "é\udc80")
    assert host.read("a").decode() == "é\ufffd"
