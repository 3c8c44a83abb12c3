"""The five kinds of plugin, one base class each. Every call gets a fresh instance: globals do not last."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, MISSING, Field, asdict, dataclass, field, fields
from typing import Any, ClassVar, Literal, TypeVar

from ._values import check
from .edit import Edit
from .evidence import Subject
from .host import Host
from .node import Input, Output, Trial
from .run import Run
from .spec import Candidate
from .view import HeldReply, View

T = TypeVar("T")


@dataclass
class About:
    """A plugin's name and nature. `accepts_overrides`, `merge` and `place` apply to nodes only."""

    name: str
    summary: str
    _: KW_ONLY
    version: str = "0.1.0"
    needs: Sequence[Literal["model", "shell", "files", "state"]] = ()
    accepts_overrides: bool = False
    merge: bool = False
    place: Sequence[Literal["start", "before-model", "end"]] = ()
    cures: Sequence[str] = ()
    """The categories of failure, and the signals, that it helps with. Where trials show them, its edits run first."""
    aims_at_cost: bool = False
    """For middleware that is there to save. The search prices it on recorded calls, and tries it only if it can."""
    max_attempts: int | None = None
    """For a policy that knows when to stop: the bound on attempts where a spec gives none."""

    def __post_init__(self) -> None:
        check(self, About, "about")


@dataclass
class Traits:
    """What follows from a plugin's settings. The host checks a spec against it before anything runs."""

    models: list[str] = field(default_factory=list)
    gives_verdict: bool = False
    reads_feedback: bool = False
    optional_models: list[str] = field(default_factory=list)
    """Models that it calls only if the config defines them."""
    model_map: dict[str, list[str]] = field(default_factory=dict)
    """For `exec_with_model`: from a glob of the model names that the program asks for, to models of the config."""
    finish: str | None = None
    """For a node that runs an agent: the text by which that ends its work, if it does not simply stop calling tools."""
    reads_replies: bool | None = None
    """For middleware, as are the next: each reply is held back for `after_reply`. None means: if it has that method."""
    unattended: bool = False
    """It takes a question to a person for the end of the work, so `harnest serve` runs it only with `--unattended`."""
    works_without_history: bool = False
    """It works on a request that holds only the news of a conversation which the provider keeps."""


@dataclass
class Decision:
    """A policy's answer. `handoff` is any JSON value, left for a person if the trial ends unsolved."""

    retry: bool
    feedback: str = ""
    overrides: dict[str, Any] = field(default_factory=dict)
    handoff: Any = None


def setting(default: T, about: str, *, tune: Sequence[T] = ()) -> T:
    """A field with a line of help, and values for the search to try. A field with no default is required."""
    return field(default_factory=lambda: copy.deepcopy(default), metadata={"about": about, "tune": list(tune)})


def required(about: str) -> Any:
    """A field with a line of help and no default, so that a spec must give it."""
    return field(kw_only=True, metadata={"about": about})


@dataclass
class Plugin(ABC):
    about: ClassVar[About]
    kind: ClassVar[str]

    def configure(self) -> Traits:
        """Refuses bad settings with a `PluginError` before anything runs, or says what follows from them."""
        return Traits()

    def _traits(self) -> dict[str, Any]:
        """What `configure` says, as the host gets it."""
        traits = self.configure()
        check(traits, Traits, "the result of `configure`")
        return {key: value for key, value in asdict(traits).items() if value not in (None, {})}

    @classmethod
    def describe(cls) -> dict[str, Any]:
        if any(isinstance(value, Field) for value in vars(cls).values()):
            raise TypeError(f"{cls.__name__} has settings, so it needs @dataclass")
        return asdict(cls.about) | {"kind": cls.kind, "settings": {each.name: _declare(each) for each in fields(cls)}}


def _declare(declared: Field[Any]) -> dict[str, Any]:
    default = declared.default if declared.default_factory is MISSING else declared.default_factory()
    about = {key: declared.metadata[key] for key in ("about", "tune") if declared.metadata.get(key)}
    return about | ({"required": True} if default is MISSING else {"default": default})


class Node(Plugin):
    """A step in a harness."""

    kind = "node"

    @abstractmethod
    def run(self, host: Host, given: Input) -> Output:
        """An exception reaches the next merge as a failed output, or ends the run."""


class Extractor(Plugin):
    """Measures finished runs, for moves and reports. Of the host it may use only the log."""

    kind = "extractor"

    @abstractmethod
    def extract(self, host: Host, run: Run, previous: Run | None) -> dict[str, float]:
        """Signals by name. `previous` is the run before this one in the same trial."""


class Move(Plugin):
    """Proposes edits to a spec. Of the host it may use the log and models."""

    kind = "move"

    @abstractmethod
    def propose(self, host: Host, subject: Subject, state: dict[str, Any]) -> list[Candidate]:
        """The most promising first. JSON values left in `state` are there at the next call."""


class Policy(Plugin):
    """Decides what follows a run that was not accepted. Of the host it may use the log and models."""

    kind = "policy"

    @abstractmethod
    def decide(self, host: Host, trial: Trial, run: Run, state: dict[str, Any]) -> Decision:
        """`trial` is the input that `run` had. JSON values left in `state` last through the trial."""


class Middleware(Plugin):
    """Edits a node's model calls. Of the host it may use the log, models and `text`.

    Define either method, or both. JSON values left in `state` last through one conversation.
    """

    kind = "middleware"

    def before_call(self, host: Host, view: View, state: dict[str, Any]) -> Iterable[Edit]:
        """Returns or yields the edits of the request that is about to be sent."""
        return []

    def after_reply(self, host: Host, view: View, reply: HeldReply, state: dict[str, Any]) -> str | None:
        """None lets the reply pass. With an answer, the agent never sees the reply, and the model goes on from that."""
        return None

    def _traits(self) -> dict[str, Any]:
        return {"reads_replies": type(self).after_reply is not Middleware.after_reply} | super()._traits()
