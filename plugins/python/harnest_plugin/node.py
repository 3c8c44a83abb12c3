"""What a node receives and gives."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .text import join

Verdict = Literal["passed", "failed"]


@dataclass
class Task:
    check: str | None = None
    """The command of its visible check."""


@dataclass
class Trial:
    """The input of one attempt. `feedback` comes from the retry policy, and `overrides` from it or earlier nodes."""

    instruction: str = ""
    attempt: int = 1
    feedback: str = ""
    overrides: dict[str, Any] = field(default_factory=dict)
    task: Task = field(default_factory=Task)


@dataclass
class Feeder:
    """The output of a node that feeds this one. If it `errored`, its text is the message."""

    id: str = ""
    text: str = ""
    verdict: Verdict | None = None
    quality: float | None = None
    cost: float = 0.0
    """What its branch has cost since the split, in the study's unit."""
    errored: bool = False
    data: dict[str, Any] = field(default_factory=dict)


@dataclass
class Input:
    trial: Trial = field(default_factory=Trial)
    feeders: list[Feeder] = field(default_factory=list)
    """In the order that their edges were written."""

    @property
    def text(self) -> str:
        """The feeders' texts, joined by a blank line."""
        return join(feeder.text for feeder in self.feeders)


@dataclass
class Output:
    """What a node gives. A verdict or a quality (0 to 1) that it leaves out is inherited from its input."""

    text: str
    verdict: Verdict | None = None
    quality: float | None = None
    picked: int | None = None
    """For a merge: the index of the feeder in whose workspace the run goes on."""
    data: dict[str, Any] = field(default_factory=dict)
    """JSON values for later nodes, extractors and the policy. Its `overrides` replace settings of later nodes."""
