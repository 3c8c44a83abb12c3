from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

import pytest

from harnest_plugin import About, Host, Input, Node, Output, PluginError, Run, required, setting
from harnest_plugin.decode import decode


@dataclass
class Sample(Node):
    about = About("sample", "Has one setting of each shape")

    command: str
    heat: float | None = setting(None, "How hot.", tune=[0.7])
    stop: list[str] = setting([], "Where to stop.")
    by: Literal["vote", "judge"] = "vote"
    steps: int = 3

    def run(self, host: Host, given: Input) -> Output:
        return Output(self.command)


def test_fields_are_declared_with_their_defaults_help_and_values_to_try() -> None:
    assert Sample.describe()["settings"] == {
        "command": {"required": True},
        "heat": {"default": None, "about": "How hot.", "tune": [0.7]},
        "stop": {"default": [], "about": "Where to stop."},
        "by": {"default": "vote"},
        "steps": {"default": 3},
    }


def test_settings_without_the_decorator_are_refused() -> None:
    class Bare(Sample):
        extra: int = setting(1, "Not a field.")

    with pytest.raises(TypeError, match="@dataclass"):
        Bare.describe()


def test_a_whole_number_serves_as_a_float() -> None:
    assert repr(decode(Sample, {"command": "ls", "heat": 1}).heat) == "1.0"


@pytest.mark.parametrize(("key", "value"), [("heat", "hot"), ("stop", [1]), ("by", "luck"), ("steps", True)])
def test_a_value_of_the_wrong_type_is_named(key: str, value: Any) -> None:
    with pytest.raises(PluginError, match=f"`{key}` must be"):
        decode(Sample, {"command": "ls", key: value})


def test_keys_from_a_newer_host_are_ignored_at_any_depth() -> None:
    run = decode(Run, {"later": 1, "trace": [{"output": {"verdict": "failed", "later": 1}}]})
    assert run.trace[0].output.verdict == "failed"


class Side(Enum):
    LEFT = "left"


@dataclass
class Richer(Sample):
    side: Side = required("Which side.")
    span: tuple[int, int] = (0, 1)


def test_a_setting_may_be_an_enum_or_a_tuple_and_a_required_one_may_have_help() -> None:
    assert Richer.describe()["settings"]["side"] == {"about": "Which side.", "required": True}
    richer = decode(Richer, {"command": "ls", "side": "left", "span": [2, 3]})
    assert (richer.side, richer.span) == (Side.LEFT, (2, 3))
    with pytest.raises(PluginError, match="`side` must be"):
        decode(Richer, {"command": "ls", "side": "up"})
