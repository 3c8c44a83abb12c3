"""Turns parsed JSON into dataclasses, and checks it against their type hints."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

from ._values import hints_of
from .host import PluginError

T = TypeVar("T")


def decode(cls: type[T], value: Any) -> T:
    """Unknown keys are ignored, since the host's JSON may gain some. An error names the key."""
    return cast(T, _decode(cls, value, ""))


def _decode(hint: Any, value: Any, key: str) -> Any:
    origin, args = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        for option in args:
            try:
                return _decode(option, value, key)
            except PluginError:
                continue
    elif origin is Literal:
        if value in args:
            return value
    elif isinstance(hint, type) and is_dataclass(hint) and isinstance(value, dict):
        hints = hints_of(hint)
        given = (field.name for field in fields(hint) if field.name in value)
        return hint(**{name: _decode(hints[name], value[name], name) for name in given})
    elif isinstance(hint, type) and issubclass(hint, Enum):
        return hint(_decode(Literal[tuple(member.value for member in hint)], value, key))
    elif origin is tuple and isinstance(value, list):
        hinted = args if args and args[-1] is not ... else (args[:1] or (Any,)) * len(value)
        if len(hinted) == len(value):
            return tuple(_decode(each, item, key) for each, item in zip(hinted, value, strict=True))
    elif origin in (list, Sequence) and isinstance(value, list):
        return [_decode(args[0] if args else Any, item, key) for item in value]
    elif origin in (dict, Mapping) and isinstance(value, dict):
        return {name: _decode(args[1] if args else Any, item, key) for name, item in value.items()}
    elif hint is float and type(value) is int:
        return float(value)
    elif hint is Any or type(value) is hint:
        return value
    wanted = hint.__name__ if type(hint) is type else str(hint).replace("typing.", "")
    raise PluginError(f"`{key}` must be {wanted}, not {json.dumps(value)}")
