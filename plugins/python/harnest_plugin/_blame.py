"""Finds the line of the plugin's own code at which a call went wrong."""

import inspect
import os
import sys
import traceback
from types import CodeType
from typing import Any

_LIBRARY = os.path.dirname(__file__) + "/"
#: The place at which the plugin's method last returned or yielded, or else at which it is defined.
_exit: tuple[CodeType, int] | None = None
#: Of the six ids of `sys.monitoring`, one that no kind of tool has by convention.
_TOOL = 4


def watch(method: Any) -> None:
    """Has `method` note where it returns. A wrong value is found only after that, when its frame is gone."""
    code = _code_of(method)
    if sys.version_info >= (3, 12) and code:
        monitoring, events = sys.monitoring, sys.monitoring.events
        if monitoring.get_tool(_TOOL) is None:
            monitoring.use_tool_id(_TOOL, "harnest")
            monitoring.register_callback(_TOOL, events.PY_RETURN, _note_exit)
            monitoring.register_callback(_TOOL, events.PY_YIELD, _note_exit)
        monitoring.set_local_events(_TOOL, code, events.PY_RETURN | events.PY_YIELD)


def enter(method: Any) -> None:
    """Notes that `method` is about to be called."""
    global _exit
    code = _code_of(method)
    _exit = (code, code.co_firstlineno) if code else None


def places(error: BaseException) -> list[str]:
    """The lines of a traceback. The usual formatter would read source files, and a component has none."""
    return [_place(code, line) for code, line in _frames(error)]


def own_place(error: BaseException) -> str | None:
    """The innermost line in the plugin's project that led to `error`."""
    own = [(code, line) for code, line in filter(None, [_exit, *_frames(error)]) if _is_own(code)]
    return _place(*own[-1]) if own else None


def is_raised_by_plugin(error: BaseException) -> bool:
    return _is_own(_frames(error)[-1][0])


def _note_exit(code: CodeType, offset: int, value: object) -> None:
    global _exit
    _exit = (code, sys._getframe(1).f_lineno)


def _code_of(method: Any) -> CodeType | None:
    code: CodeType | None = getattr(inspect.unwrap(method), "__code__", None)
    return code if code and not code.co_filename.startswith(_LIBRARY) else None


def _frames(error: BaseException) -> list[tuple[CodeType, int]]:
    return [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]


def _project() -> str:
    return os.path.dirname(sys.modules["plugin"].__file__ or "") + "/"


def _is_own(code: CodeType) -> bool:
    return code.co_filename.startswith(_project()) and not code.co_filename.startswith(_LIBRARY)


def _place(code: CodeType, line: int) -> str:
    return f"{code.co_filename.removeprefix(_project())}:{line}, in {code.co_name}"
