"""Building prompts from text that users, models and commands wrote, and reading a model's answer."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def fill(template: str, /, **values: str) -> str:
    """Replaces each `{name}` in one pass, so that braces inside a value stay text. Other braces are left alone.

    The result is trimmed, and so is the end of each value. An empty value leaves no extra blank line.
    """
    filled, rest = "", template
    while "{" in rest:
        before, rest = rest.split("{", 1)
        name = next((name for name in values if rest.startswith(name + "}")), None)
        value = "{" if name is None else values[name].rstrip()
        filled += before + value
        if name is not None:
            rest = rest[len(name) + 1 :]
        if not value:
            # Of the line breaks on its two sides, only the longer run stays.
            for _ in range(len(filled) - len(filled.rstrip("\n"))):
                rest = rest.removeprefix("\n")
    return (filled + rest).strip()


def clip(text: str, limit: int) -> str:
    """Keeps at most `limit` characters, half from each end, around a note of how many were cut."""
    cut, head = len(text) - limit, (limit + 1) // 2
    return text if cut <= 0 else f"{text[:head]}\n[{cut} characters cut]\n{text[head + cut :]}"


def join(texts: Iterable[str]) -> str:
    """Joins the texts that are not blank, with one blank line between them."""
    return "\n\n".join(filter(None, (text.rstrip() for text in texts)))


def answer(reply: str, read: Callable[[dict[str, Any]], T | None]) -> T | None:
    """What `read` makes of the last JSON object in a reply for which it does not give None.

    Only an object that begins a line or a fenced block counts.
    """
    for opening in reversed(list(re.finditer(r"(?:^|`|```json)[ \t]*(?=\{)", reply, re.MULTILINE))):
        try:
            value, _ = json.JSONDecoder().raw_decode(reply, opening.end())
        except ValueError:
            continue
        if (taken := read(value)) is not None:
            return taken
    return None
