"""The record of one pass through a graph, as extractors and policies see it."""

from dataclasses import dataclass, field
from typing import Any

from .host import Usage
from .node import Verdict
from .text import join


@dataclass
class Cost:
    tokens: float = 0.0
    usd: float | None = None
    seconds: float = 0.0
    sandbox_seconds: float = 0.0


@dataclass
class Call:
    model: str = ""
    key: str = ""
    """Equal for calls with the same seed, model and request."""
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0


@dataclass
class Command:
    command: str = ""
    exit_code: int = 0
    output: str = ""
    timed_out: bool = False
    reused: bool = False
    tool: str | None = None
    """The tool's name, if this is a call that a wrapped agent made."""


@dataclass
class StepOutput:
    """A node's output, with what it inherited. If it `errored`, its text is the message."""

    text: str = ""
    verdict: Verdict | None = None
    own_verdict: bool = False
    quality: float | None = None
    picked: int | None = None
    errored: bool = False
    data: dict[str, Any] = field(default_factory=dict)


@dataclass
class ToolUse:
    size: int = 0
    """Of its declaration, in characters."""
    calls: int = 0


@dataclass
class StepConversation:
    """A node's main conversation as its provider last got it, with middleware's edits. Sizes are in characters."""

    steps: int = 0
    """How many replies its last request held: 0 for a single question."""
    tokens: int = 0
    """Of its longest request."""
    opening: int = 0
    """The size of the tools, and of all before the first reply."""
    history: int = 0
    """The size of the rest."""
    longest_result: int = 0
    failed_results: int = 0
    repeats: int = 0
    """The most times in a row that the same one to three steps gave the same results, or 0."""
    last_steps: list[str] = field(default_factory=list)
    """What the model asked for in its last three steps, clipped."""
    done: bool = False
    """Its last reply was one that middleware takes for "done"."""
    tools: dict[str, ToolUse] = field(default_factory=dict)
    unmarked: bool = False
    """The provider caches only up to a mark, and got none."""
    overflows: int = 0
    """The refusals of a request as too long that no middleware mended."""
    reasons: bool = False
    """The model reasoned."""


@dataclass
class Step:
    """What one node did."""

    id: str = ""
    uses: str = ""
    feeders: list[str] = field(default_factory=list)
    output: StepOutput = field(default_factory=StepOutput)
    cached: bool = False
    calls: list[Call] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    seconds: float = 0.0
    conversation: StepConversation | None = None
    """None if it called no model."""


@dataclass
class Run:
    attempt: int = 1
    feedback: str = ""
    path: list[str] = field(default_factory=list)
    accepted: bool = False
    signals: dict[str, float] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)
    trace: list[Step] = field(default_factory=list)
    """In the order of `path`. Nodes skipped after an error are absent."""

    def step(self, id: str) -> Step | None:
        """The node with this id, if it ran."""
        return next((step for step in self.trace if step.id == id), None)

    def input(self, step: Step) -> str:
        """The text that `step` received."""
        return join(feeder.output.text for feeder in map(self.step, step.feeders) if feeder)
