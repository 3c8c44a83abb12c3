"""The module that componentize-py wraps: it serves the plugins of `plugin.py` through the WIT's exports."""

import functools
import gc
import importlib
import io
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

from . import _blame, _sources, _values
from ._imports import RealHost, write_log
from ._values import check, to_json
from .decode import decode
from .edit import Edit
from .evidence import Entry, Evidence, Subject
from .host import PluginError
from .kinds import Decision, Plugin
from .node import Feeder, Input, Output, Task, Trial
from .run import Run
from .spec import Candidate, Spec
from .view import HeldReply, View

P = ParamSpec("P")
T = TypeVar("T")

_METHODS = "configure", "run", "extract", "propose", "decide", "before_call", "after_reply"

# The standard library imports these late. They are common enough that no call should have to compile them.
for _module in "_strptime", *(f"encodings.{name}" for name in ("ascii", "latin_1", "utf_8_sig", "utf_16", "utf_32")):
    importlib.import_module(_module)

_PLUGINS: list[type[Plugin]] = [
    value
    for value in vars(importlib.import_module("plugin")).values()
    if isinstance(value, type) and issubclass(value, Plugin) and hasattr(value, "about")
]
# Made now, so that a mistake in a declaration fails the build.
_DESCRIPTION = f"[{', '.join(to_json(each.describe(), f'a setting of {each.__name__}') for each in _PLUGINS)}]"
# The build keeps its memory, so no call has to work these out.
for _class in *_PLUGINS, Output:
    _values.hints_of(_class)
    for _method in _METHODS:
        _blame.watch(getattr(_class, _method, None))

_SOURCES = _sources.Sources()
_SOURCES.gather()
sys.meta_path.append(_SOURCES)

# A plugin that is stopped at a limit gets no chance to flush.
for _stream in sys.stdout, sys.stderr:
    if isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(line_buffering=True, write_through=True, errors="replace")


def _exported(function: Callable[P, T]) -> Callable[P, T]:
    """Makes an exception the call's error. Left alone, it would be a trap with no message."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            raise Err(_values.text(_explain(error), "the error")) from None
        finally:
            sys.stdout.flush()
            sys.stderr.flush()

    return call


def _explain(error: BaseException) -> str:
    place = _blame.own_place(error)
    at = f" (at {place})" if place else ""
    try:
        said = str(error)
    except Exception:
        said = "its own `__str__` failed"
    if isinstance(error, PluginError):
        return said if _blame.is_raised_by_plugin(error) else said + at
    message = f"{type(error).__name__}: {said}{_sources.advice(error) if isinstance(error, ImportError) else ''}"
    write_log("\n".join(["Traceback:", *(f"  {place}" for place in _blame.places(error)[1:]), message]))
    return message + at


def _plugin(name: str, settings: str) -> Plugin:
    return decode(next(plugin for plugin in _PLUGINS if plugin.about.name == name), json.loads(settings))


def _call(name: str, settings: str, method: str, *arguments: Any, items: int | None = None) -> Any:
    """Calls a method of a plugin with the host, and then `arguments`."""
    plugin = _plugin(name, settings)
    _blame.enter(getattr(plugin, method))
    return getattr(plugin, method)(RealHost(plugin.kind, plugin.about.needs, items), *arguments)


def _each(given: Any, cls: type[T], method: str) -> Iterator[T]:
    """What a method returned or yields. Each is checked before the next is asked for, so that its line is known."""
    wanted = f"`{method}` must return a list of {cls.__name__}, or yield each one"
    if not isinstance(given, Iterable):
        raise TypeError(f"{wanted}; it returned {type(given).__name__}")
    for item in given:
        if not isinstance(item, cls):
            raise TypeError(f"{wanted}; it gave {type(item).__name__}")
        yield item


def _state(kept: Any) -> str:
    """Only Python reads it again, so it may hold infinity, as a lowest cost so far often does."""
    return to_json(kept, "the state", allow_nan=True)


def _signal(name: Any, value: Any) -> "exports.extractor_api.Signal":
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise _values.wrong(value, "a finite number", f"the signal `{name}`")
    return exports.extractor_api.Signal(_values.text(str(name), "its name"), number)


def _candidate(given: Candidate) -> "exports.move_api.Candidate":
    if not isinstance(given.spec, Spec):
        raise _values.wrong(given.spec, "Spec", "Candidate.spec")
    reason = _values.text(str(given.reason), "Candidate.reason")
    return exports.move_api.Candidate(to_json(given.spec.to_json(), "Candidate.spec"), reason)


def _trial(given: types.TrialInput) -> Trial:
    task = decode(Task, json.loads(given.task))
    return Trial(given.instruction, given.attempt, given.feedback, json.loads(given.overrides), task)


def _feeder(given: types.Feeder) -> Feeder:
    verdict = given.verdict.name.lower() if given.verdict else None
    return decode(Feeder, vars(given) | {"verdict": verdict, "data": json.loads(given.data)})


def _run(text: str) -> Run:
    return decode(Run, json.loads(text))


class About:
    def describe(self) -> str:
        return _DESCRIPTION

    @_exported
    def configure(self, name: str, settings: str) -> str:
        plugin = _plugin(name, settings)
        _blame.enter(plugin.configure)
        return to_json(plugin._traits(), "the result of `configure`")


class NodeApi:
    @_exported
    def run(self, name: str, settings: str, trial: types.TrialInput, feeders: list[types.Feeder]) -> types.Output:
        output = _call(name, settings, "run", Input(_trial(trial), [_feeder(feeder) for feeder in feeders]))
        check(output, Output, "the result of `run`")
        if output.quality is not None and not 0 <= output.quality <= 1:
            raise ValueError(f"Output.quality must be from 0 to 1, not {output.quality}")
        check(output.data.get("overrides"), dict[str, Any] | None, "Output.data['overrides']")
        return types.Output(
            _values.text(output.text, "Output.text"),
            types.Verdict[output.verdict.upper()] if output.verdict else None,
            None if output.quality is None else float(output.quality),
            None if output.picked is None else _values.index(output.picked, len(feeders), "the picked feeder"),
            to_json(output.data, "Output.data"),
        )


class ExtractorApi:
    @_exported
    def extract(self, name: str, settings: str, run: str, previous: str | None) -> "list[exports.extractor_api.Signal]":
        signals = _call(name, settings, "extract", _run(run), _run(previous) if previous else None)
        if not isinstance(signals, Mapping):
            raise _values.wrong(signals, "a dict of numbers", "the result of `extract`")
        return [_signal(name, value) for name, value in signals.items()]


class MoveApi:
    @_exported
    def propose(
        self, name: str, settings: str, spec: str, evidence: str, catalog: str, state: str
    ) -> "exports.move_api.Proposal":
        entries = [decode(Entry, entry) for entry in json.loads(catalog)]
        subject = Subject(Spec.from_json(json.loads(spec)), decode(Evidence, json.loads(evidence)), entries)
        kept = json.loads(state) or {}
        given = list(_each(_call(name, settings, "propose", subject, kept), Candidate, "propose"))
        return exports.move_api.Proposal([_candidate(each) for each in given], _state(kept))


class PolicyApi:
    @_exported
    def decide(
        self, name: str, settings: str, trial: types.TrialInput, run: str, state: str
    ) -> "exports.policy_api.Decision":
        kept = json.loads(state) or {}
        decision = _call(name, settings, "decide", _trial(trial), _run(run), kept)
        if not isinstance(decision, Decision):
            raise _values.wrong(decision, "Decision", "the result of `decide`")
        # `Decision("Try again.")` would retry with no feedback.
        if isinstance(decision.retry, str):
            raise _values.wrong(decision.retry, "bool", "Decision.retry")
        check(decision.overrides, dict[str, Any], "Decision.overrides")
        feedback = _values.text(str(decision.feedback), "Decision.feedback")
        again = exports.policy_api.NextInput(feedback, to_json(decision.overrides, "Decision.overrides"))
        handoff = None if decision.handoff is None else to_json(decision.handoff, "Decision.handoff")
        return exports.policy_api.Decision(again if decision.retry else None, handoff, _state(kept))


class MiddlewareApi:
    @_exported
    def before_call(self, name: str, settings: str, view: str, state: str) -> "exports.middleware_api.Edited":
        seen, kept = View.from_json(json.loads(view)), json.loads(state) or {}
        given = _call(name, settings, "before_call", seen, kept, items=len(seen.items))
        edits = [edit.to_json() for edit in _each(given, Edit, "before_call")]
        return exports.middleware_api.Edited(to_json(edits, "an edit"), _state(kept))

    @_exported
    def after_reply(
        self, name: str, settings: str, view: str, reply: str, state: str
    ) -> "exports.middleware_api.Answered":
        seen, kept = View.from_json(json.loads(view)), json.loads(state) or {}
        held = decode(HeldReply, json.loads(reply))
        answer = _call(name, settings, "after_reply", seen, held, kept, items=len(seen.items))
        check(answer, str | None, "the result of `after_reply`")
        answer = None if answer is None else _values.text(answer, "the answer")
        return exports.middleware_api.Answered(answer, _state(kept))


# Each instance shares the build's memory until it writes to it, and a collection would write to every object there.
gc.collect()
gc.freeze()
