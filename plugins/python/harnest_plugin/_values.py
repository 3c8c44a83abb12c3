"""Checks what a plugin hands to the host. The bindings do not: a wrong value ends the call in a panic with no line."""

import functools
import json
import os
import reprlib
from collections.abc import Sequence
from dataclasses import asdict, fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


@functools.cache
def hints_of(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


def name_of(hint: Any) -> str:
    """A type, as its author would write it."""
    if isinstance(hint, type):
        return "None" if hint is type(None) else hint.__name__
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    if get_origin(hint) in (Union, UnionType):
        return " or ".join(map(name_of, get_args(hint)))
    return f"{name_of(get_origin(hint))}[{', '.join(map(name_of, get_args(hint)))}]" if get_args(hint) else str(hint)


def wrong(value: Any, wanted: str, name: str) -> TypeError:
    shown = "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
    return TypeError(f"{name} must be {wanted}, not {shown}")


def check(value: Any, hint: Any, name: str) -> None:
    """Raises a TypeError unless `value` has the type `hint`, to any depth. A tuple serves as a list."""
    if hint is Any or (type(value) is hint and hint in (str, int, bool)):
        return
    origin, args = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        if any(_fits(value, option) for option in args):
            return
    elif origin is Literal:
        if value in args:
            return
    elif origin in (list, Sequence):
        if isinstance(value, list | tuple):
            for index, item in enumerate(value):
                check(item, args[0], f"{name}[{index}]")
            return
    elif origin is dict:
        if isinstance(value, dict):
            for key, item in value.items():
                check(item, args[1], f"{name}[{key!r}]")
            return
    elif isinstance(value, int | float if hint is float else origin):
        if is_dataclass(origin) and isinstance(origin, type):
            for each in fields(origin):
                check(getattr(value, each.name), hints_of(origin)[each.name], f"{origin.__name__}.{each.name}")
        return
    raise wrong(value, name_of(hint), name)


def _fits(value: Any, hint: Any) -> bool:
    try:
        check(value, hint, "")
    except TypeError:
        return False
    return True


def text(value: Any, name: str) -> str:
    """A str that is valid Unicode. Half of a surrogate pair, as `surrogateescape` leaves, becomes U+FFFD."""
    if not isinstance(value, str):
        raise wrong(value, "str", name)
    try:
        value.encode()
    except UnicodeEncodeError:
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def path(value: Any) -> str:
    return text(os.fspath(value) if isinstance(value, os.PathLike) else value, "the path")


def contents(value: Any) -> bytes:
    if not isinstance(value, str | bytes | bytearray | memoryview):
        raise wrong(value, "bytes or str", "the contents")
    return text(value, "").encode() if isinstance(value, str) else bytes(value)


def seconds(value: Any) -> float | None:
    check(value, float | None, "timeout_sec")
    return None if value is None else float(value)


def index(value: Any, count: int, name: str) -> int:
    """An index into `count` things."""
    check(value, int, name)
    if not 0 <= value < count:
        raise IndexError(f"{name} is {value}, and there are {count} (they count from 0)")
    return int(value)


def to_json(value: Any, name: str, *, allow_nan: bool = False) -> str:
    """A dataclass is written as an object, and a member of an Enum as its value."""
    try:
        return text(json.dumps(value, ensure_ascii=False, allow_nan=allow_nan, default=_plain), name)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} cannot be written as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"it holds the {type(value).__name__} {reprlib.repr(value)}")
