"""Turns parsed JSON into dataclasses, and checks it against their type hints."""

import functools
import json
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from .host import PluginError

T = TypeVar("T")


@functools.cache
def hints_of(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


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
    elif origin is list and isinstance(value, list):
        return [_decode(args[0] if args else Any, item, key) for item in value]
    elif origin is dict and isinstance(value, dict):
        return {name: _decode(args[1] if args else Any, item, key) for name, item in value.items()}
    elif hint is float and type(value) is int:
        return float(value)
    elif hint is Any or type(value) is hint:
        return value
    wanted = hint.__name__ if type(hint) is type else str(hint).replace("typing.", "")
    raise PluginError(f"`{key}` must be {wanted}, not {json.dumps(value)}")
