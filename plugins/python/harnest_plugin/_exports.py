"""The module that componentize-py wraps: it serves the plugins of `plugin.py` through the WIT's exports."""

import functools
import gc
import importlib
import io
import json
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

from ._imports import RealHost
from .decode import decode, hints_of
from .edit import Edit
from .evidence import Entry, Evidence, Subject
from .host import PluginError
from .kinds import Extractor, Middleware, Move, Node, Plugin, Policy
from .node import Feeder, Input, Output, Task, Trial
from .run import Run
from .spec import Spec
from .view import HeldReply, View

P = ParamSpec("P")
T = TypeVar("T")

# A component holds only the modules that its build imported, and the standard library imports these late.
for _module in "_strptime", *(f"encodings.{name}" for name in ("ascii", "latin_1", "utf_8_sig", "utf_16", "utf_32")):
    importlib.import_module(_module)

_HOST = RealHost()
_PLUGINS: list[type[Plugin]] = [
    value
    for value in vars(importlib.import_module("plugin")).values()
    if isinstance(value, type) and issubclass(value, Plugin) and hasattr(value, "about")
]
# Made now, so that a mistake in a declaration fails the build.
_DESCRIPTION = json.dumps([plugin.describe() for plugin in _PLUGINS])
# The build keeps its memory, so no call has to work these out.
for _class in _PLUGINS:
    hints_of(_class)

# A plugin that is stopped at a limit gets no chance to flush.
for _stream in sys.stdout, sys.stderr:
    if isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(line_buffering=True, write_through=True)


def _exported(function: Callable[P, T]) -> Callable[P, T]:
    """Makes an exception the call's error. Left alone, it would be a trap with no message."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except PluginError as error:
            raise Err(str(error)) from None
        except BaseException as error:
            # The usual formatter reads source files and imports modules, and a component has no files.
            frames = traceback.walk_tb(error.__traceback__)
            places = [f"  {frame.f_code.co_filename}:{line}, in {frame.f_code.co_name}" for frame, line in frames]
            message = f"{type(error).__name__}: {error}"
            if isinstance(error, ImportError):
                message += "; import it at the top of a module, so that the build includes it"
            _HOST.log("\n".join(["Traceback:", *places[1:], message]))
            raise Err(message) from None
        finally:
            sys.stdout.flush()
            sys.stderr.flush()

    return call


def _plugin(name: str, settings: str) -> Any:
    return decode(next(plugin for plugin in _PLUGINS if plugin.about.name == name), json.loads(settings))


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
        return json.dumps(_plugin(name, settings)._traits())


class NodeApi:
    @_exported
    def run(self, name: str, settings: str, trial: types.TrialInput, feeders: list[types.Feeder]) -> types.Output:
        node: Node = _plugin(name, settings)
        given = node.run(_HOST, Input(_trial(trial), [_feeder(feeder) for feeder in feeders]))
        if not isinstance(given, Output):
            raise PluginError(f"`run` must return an Output, not {type(given).__name__}")
        # The bindings trap on a value of the wrong type.
        output = decode(Output, vars(given))
        verdict = types.Verdict[output.verdict.upper()] if output.verdict else None
        return types.Output(output.text, verdict, output.quality, output.picked, json.dumps(output.data))


class ExtractorApi:
    @_exported
    def extract(self, name: str, settings: str, run: str, previous: str | None) -> "list[exports.extractor_api.Signal]":
        extractor: Extractor = _plugin(name, settings)
        signals = extractor.extract(_HOST, _run(run), _run(previous) if previous else None)
        return [exports.extractor_api.Signal(str(name), float(value)) for name, value in signals.items()]


class MoveApi:
    @_exported
    def propose(
        self, name: str, settings: str, spec: str, evidence: str, catalog: str, state: str
    ) -> "exports.move_api.Proposal":
        move: Move = _plugin(name, settings)
        entries = [decode(Entry, entry) for entry in json.loads(catalog)]
        subject = Subject(Spec.from_json(json.loads(spec)), decode(Evidence, json.loads(evidence)), entries)
        kept = json.loads(state) or {}
        candidates = [
            exports.move_api.Candidate(json.dumps(candidate.spec.to_json()), str(candidate.reason))
            for candidate in move.propose(_HOST, subject, kept)
        ]
        return exports.move_api.Proposal(candidates, json.dumps(kept))


class PolicyApi:
    @_exported
    def decide(
        self, name: str, settings: str, trial: types.TrialInput, run: str, state: str
    ) -> "exports.policy_api.Decision":
        policy: Policy = _plugin(name, settings)
        kept = json.loads(state) or {}
        decision = policy.decide(_HOST, _trial(trial), _run(run), kept)
        again = exports.policy_api.NextInput(str(decision.feedback), json.dumps(decision.overrides))
        handoff = None if decision.handoff is None else json.dumps(decision.handoff)
        return exports.policy_api.Decision(again if decision.retry else None, handoff, json.dumps(kept))


class MiddlewareApi:
    @_exported
    def before_call(self, name: str, settings: str, view: str, state: str) -> "exports.middleware_api.Edited":
        middleware: Middleware = _plugin(name, settings)
        kept = json.loads(state) or {}
        given = middleware.before_call(_HOST, View.from_json(json.loads(view)), kept)
        edits = list(given) if isinstance(given, Iterable) else None
        if edits is None or not all(isinstance(edit, Edit) for edit in edits):
            raise PluginError("`before_call` must return a list of Edit, or yield each one")
        return exports.middleware_api.Edited(json.dumps([edit.to_json() for edit in edits]), json.dumps(kept))

    @_exported
    def after_reply(
        self, name: str, settings: str, view: str, reply: str, state: str
    ) -> "exports.middleware_api.Answered":
        middleware: Middleware = _plugin(name, settings)
        kept = json.loads(state) or {}
        held = decode(HeldReply, json.loads(reply))
        answer = middleware.after_reply(_HOST, View.from_json(json.loads(view)), held, kept)
        if not isinstance(answer, str | None):
            raise PluginError(f"`after_reply` must return a str or None, not {type(answer).__name__}")
        return exports.middleware_api.Answered(answer, json.dumps(kept))


# Each instance shares the build's memory until it writes to it, and a collection would write to every object there.
gc.collect()
gc.freeze()
