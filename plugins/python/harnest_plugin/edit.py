"""What middleware may do to a request."""

from dataclasses import dataclass
from typing import Any, Self

from ._values import check
from .host import Reasoning
from .view import Item

_TYPES: dict[str, Any] = {"item": int, "step": int, "through": int, "text": str, "name": str, "level": Reasoning}


@dataclass
class Edit:
    """Made by the methods below. An item may be given by its index. To give an edit again changes nothing.

    The last three hold for one request. The others stick: the host applies them to each later call of the conversation.
    """

    do: str
    arguments: dict[str, Any]

    def __post_init__(self) -> None:
        for name, value in self.arguments.items():
            check(value, _TYPES.get(name, Any), f"the edit's `{name}`")
            if _TYPES.get(name) is int and value < 0:
                raise ValueError(f"the edit's `{name}` must be 0 or more, not {value}")

    def to_json(self) -> dict[str, Any]:
        return {"do": self.do, **self.arguments}

    @classmethod
    def replace(cls, item: Item | int, text: str) -> Self:
        """Gives a message or a result another text."""
        return cls("replace", {"item": _index(item), "text": text})

    @classmethod
    def drop_media(cls, item: Item | int) -> Self:
        """Takes the images and files out of an item."""
        return cls("drop-media", {"item": _index(item)})

    @classmethod
    def drop_reasoning(cls, step: int) -> Self:
        """Leaves out the model's reasoning in one step."""
        return cls("drop-reasoning", {"step": step})

    @classmethod
    def summary(cls, through: int, text: str) -> Self:
        """Puts `text` in place of the steps from 1 to `through`, and of an earlier summary."""
        return cls("summary", {"through": through, "text": text})

    @classmethod
    def note(cls, text: str) -> Self:
        """Adds a message of the user's after the latest step."""
        return cls("note", {"text": text})

    @classmethod
    def system(cls, text: str) -> Self:
        """Adds to the system text."""
        return cls("system", {"text": text})

    @classmethod
    def hide_tool(cls, name: str) -> Self:
        """Takes a tool away, unless the request forces it or refers to it."""
        return cls("hide-tool", {"name": name})

    @classmethod
    def mark_cache(cls, item: Item | int) -> Self:
        """Has the provider cache the request up to the end of this item's message, where it caches only on request."""
        return cls("mark-cache", {"item": _index(item)})

    @classmethod
    def model(cls, name: str) -> Self:
        """Sends the request to another model of the config, which `configure` must name under `models`."""
        return cls("model", {"name": name})

    @classmethod
    def effort(cls, level: Reasoning) -> Self:
        """Sets how much the model reasons."""
        return cls("effort", {"level": level})


def _index(item: Item | int) -> int:
    return item.index if isinstance(item, Item) else item
