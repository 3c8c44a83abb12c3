"""What middleware is shown: a conversation, and a reply that is held back."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

ItemKind = Literal["message", "reasoning", "call", "result", "other"]
Cache = Literal["automatic", "marked", "unmarked"]


@dataclass
class Item:
    """One part of a conversation. `Host.text` gives its text."""

    index: int = 0
    """Its place in the view's `items`."""
    role: str = "user"
    """`system`, `user`, `assistant` or `tool`."""
    kind: ItemKind = "message"
    """Where an agent has no tools, the user's answer to each reply is a `result`."""
    step: int = 0
    """A step is one reply of the model's, with the results and messages that follow it."""
    size: int = 0
    """Its length in characters."""
    tool: str = ""
    """For a call or a result, the tool's name."""
    media: int = 0
    """How many images and files it holds."""
    failed: bool = False
    """A result that reports an error, or an exit code other than 0."""
    edited: bool = False
    """Middleware has replaced its text."""
    added: bool = False
    """Middleware has added it, and the agent knows nothing of it."""


@dataclass
class Prices:
    """Dollars for a million tokens."""

    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0


@dataclass
class Spent:
    usd: float = 0.0
    """Of the models that have a price."""
    tokens: int = 0


@dataclass
class OfferedTool:
    name: str = ""
    size: int = 0
    """The length of its declaration."""


@dataclass
class View:
    """A conversation, as the edits so far have left it."""

    step: int = 0
    """How many replies the model has given. The opening is step 0."""
    main: bool = True
    """It is the agent's main work, and not a subagent's or a job on the side."""
    model: str = "default"
    """The name in the config of the model that the request goes to."""
    prices: Prices | None = None
    cache: Cache = "automatic"
    """Where the provider caches only up to a mark: whether the conversation has one."""
    tokens: int = 0
    """About how long the request is."""
    spent: Spent = field(default_factory=Spent)
    was_cached: bool = False
    """The provider has read some of this conversation from its cache."""
    adrift: bool = False
    """The agent rewrites its opening or its earlier replies at each call, so neither edits nor the state stick."""
    overflows: int = 0
    """How often in a row the provider has just refused this request as too long. A shorter one is sent again."""
    tools: list[OfferedTool] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Checks no types, unlike `decode`, since an agent waits for this at each call and may have many items."""
        view = cls(**_known(cls, data))
        view.prices = Prices(**_known(Prices, data["prices"])) if data.get("prices") else None
        view.spent = Spent(**_known(Spent, data.get("spent", {})))
        view.tools = [OfferedTool(**_known(OfferedTool, tool)) for tool in data.get("tools", [])]
        view.items = [Item(**_known(Item, item)) for item in data.get("items", [])]
        # A newer host may have more cases.
        if view.cache not in get_args(Cache):
            view.cache = "automatic"
        kinds = get_args(ItemKind)
        for index, item in enumerate(view.items):
            item.index = index
            if item.kind not in kinds:
                item.kind = "other"
        return view

    def of_kind(self, kind: ItemKind) -> list[Item]:
        return [item for item in self.items if item.kind == kind]


@dataclass
class HeldCall:
    name: str = ""
    text: str = ""
    """Its arguments, most often as JSON."""


@dataclass
class HeldReply:
    """A reply that the agent has not had yet."""

    text: str = ""
    calls: list[HeldCall] = field(default_factory=list)
    done: bool = False
    """The agent would end its work on this reply."""


_KEYS: dict[type, set[str]] = {
    cls: {each.name for each in fields(cls)} for cls in (View, Item, Prices, Spent, OfferedTool)
}


def _known(cls: type, data: dict[str, Any]) -> dict[str, Any]:
    keys = _KEYS[cls]
    return data if keys.issuperset(data) else {key: data[key] for key in keys.intersection(data)}
