"""What a move works on: a spec, what its search trials showed, and the plugins that an edit may use."""

import copy
from dataclasses import dataclass, field
from typing import Any

from .run import ToolUse
from .spec import Candidate, Spec, SpecMiddleware, SpecNode


@dataclass
class ConversationEvidence:
    """A node's main conversations as the provider got them, with middleware's edits.

    Each number is the greatest of any trial, and each flag holds if it did in any. See `StepConversation` for the
    fields that both have.
    """

    steps: int = 0
    commands: int = 0
    """How many commands the node ran, or tools its agent called."""
    tokens: int = 0
    longest_result: int = 0
    failed_results: int = 0
    repeats: int = 0
    overflows: int = 0
    done: bool = False
    unmarked: bool = False
    reasons: bool = False
    stored_history: bool = False
    """The agent went on from a history that the provider keeps, which most middleware cannot work with."""
    efforts: list[str] = field(default_factory=list)
    """Those that a wrapped agent's requests asked for."""
    tools: dict[str, ToolUse] = field(default_factory=dict)
    """Those that were offered, with their calls in all trials."""
    fired: list[str] = field(default_factory=list)
    """The names of the middleware that edited a call, or made one."""


@dataclass
class NodeEvidence:
    cost: float = 0.0
    errors: float = 0.0
    failed: float = 0.0
    gives_verdict: bool = False
    reads_feedback: bool = False
    models: list[str] = field(default_factory=list)
    wraps_agent: bool = False
    """It ran an agent that makes its own calls and runs its own commands."""
    conversation: ConversationEvidence | None = None
    """None if it called no model."""


@dataclass
class Failure:
    task: str = ""
    instruction: str = ""
    reward: float = 0.0
    accepted: bool = False
    """The harness took its own work for good."""
    output: str = ""
    slice: str = ""
    """What happened in the trial, the errors first."""
    category: str = ""
    cause: str = ""
    fix: str = ""


@dataclass
class Evidence:
    """Figures are means per trial, and no held-out task is among the trials."""

    objective: str = "phi"
    unit: str = "tokens"
    generation: int = 1
    models: list[str] = field(default_factory=list)
    prices: dict[str, float] = field(default_factory=dict)
    has_check: bool = False
    trials: int = 0
    quality: float = 0.0
    cost: float = 0.0
    accepted: float = 0.0
    attempts: float = 0.0
    nodes: dict[str, NodeEvidence] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    identities: dict[str, str] = field(default_factory=dict)
    """For each of `models`, its provider and its name there. Two that agree in this are one model."""


@dataclass
class Setting:
    default: Any = None
    about: str = ""
    tune: list[Any] = field(default_factory=list)
    required: bool = False


@dataclass
class Entry:
    """The description of a node, middleware or policy. `uses` is what to write in a spec."""

    uses: str = ""
    name: str = ""
    kind: str = "node"
    summary: str = ""
    needs: list[str] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    accepts_overrides: bool = False
    merge: bool = False
    place: list[str] = field(default_factory=list)
    cures: list[str] = field(default_factory=list)
    aims_at_cost: bool = False
    max_attempts: int | None = None
    """For a policy that knows when to stop: its own bound on attempts."""


@dataclass
class Subject:
    spec: Spec = field(default_factory=Spec)
    evidence: Evidence = field(default_factory=Evidence)
    catalog: list[Entry] = field(default_factory=list)

    def candidate(self, reason: str) -> Candidate:
        """A candidate with a copy of the spec, to edit in place."""
        return Candidate(copy.deepcopy(self.spec), reason)

    def find(self, kind: str, uses: str) -> Entry | None:
        """The plugin of the catalog that a spec means by `uses`."""
        return next((entry for entry in self.catalog if entry.kind == kind and entry.uses == uses), None)

    def ready(self, kind: str) -> list[Entry]:
        """The catalog's plugins of one kind that work with their default settings."""
        of_kind = (entry for entry in self.catalog if entry.kind == kind)
        return [entry for entry in of_kind if not any(each.required for each in entry.settings.values())]

    def entry(self, node: SpecNode | SpecMiddleware) -> Entry | None:
        """The description of the plugin that a node, or an entry of its middleware, uses."""
        return self.find("node" if isinstance(node, SpecNode) else "middleware", node.uses)

    def setting(self, node: SpecNode | SpecMiddleware, key: str) -> Any:
        """The value in force: the spec's, else the plugin's default, else a placeholder's first, else None."""
        if key in node.settings:
            return node.settings[key]
        entry = self.entry(node)
        if entry and key in entry.settings:
            return entry.settings[key].default
        return next(iter(node.tune.get(key, [])), None)

    def observed(self, node: SpecNode) -> NodeEvidence:
        """What the trials showed of a node; zeros if nothing."""
        return self.evidence.nodes.get(node.id, NodeEvidence())

    def needs(self, node: SpecNode, need: str) -> bool:
        """Whether a node's plugin declares this capability."""
        return need in (self.entry(node) or Entry()).needs

    def is_merge(self, node: SpecNode) -> bool:
        """Whether a node's plugin is meant to join branches."""
        return (self.entry(node) or Entry()).merge

    def calls_model(self, node: SpecNode) -> bool:
        """Whether a node has a model work on the task. A merge, which at most has one judge, does not."""
        return not self.is_merge(node) and (self.needs(node, "model") or bool(self.observed(node).models))

    def uses_workspace(self, node: SpecNode) -> bool:
        """Whether a node can read or change the workspace."""
        return self.needs(node, "shell") or self.needs(node, "files")
