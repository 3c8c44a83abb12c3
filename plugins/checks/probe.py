"""A node and a middleware that do what the manual says a Python plugin can and cannot do."""

import ast
import importlib
import random
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from harnest_plugin import About, Edit, HeldReply, Host, Input, Middleware, Node, Output, PluginError, View


@dataclass
class Probe(Node):
    about = About("probe", "Tries one thing", needs=["files", "state"])

    does: Literal["draw", "crash", "import", "ssl", "absent", "remember", "parse"] = "draw"

    def run(self, host: Host, given: Input) -> Output:
        print("about to", self.does, end="")
        match self.does:
            case "draw":
                return Output(str(random.random()))
            case "crash":
                return Output(given.feeders[7].text)
            case "import":
                import fractions

                from pygments.lexers import get_lexer_by_name

                lexer = get_lexer_by_name("ini")  # type: ignore[no-untyped-call]
                tree, euro = ast.parse("x=1"), b"\x80".decode("cp1252")
                return Output(f"{fractions.Fraction(2, 4)} {ast.unparse(tree)} {euro} {lexer.name}")
            case "ssl" | "absent":
                return Output(importlib.import_module(self.does).__name__)
            case "parse":
                return Output(str(datetime.strptime(b"\xef\xbb\xbf2031".decode("utf-8-sig"), "%Y").year))
            case "remember":
                host.remember("seen", (host.recall("seen") or "") + "é")
                try:
                    earlier = host.read("seen.txt").decode()
                except PluginError:
                    earlier = "nothing"
                host.write("seen.txt", str(host.recall("seen")).encode())
                return Output(earlier, "failed", 0.5, data={"attempt": given.trial.attempt})


@dataclass
class Doubt(Middleware):
    about = About("doubt", "Counts failed results, and answers the first done")

    forgets_its_edits: bool = False

    def before_call(self, host: Host, view: View, state: dict[str, Any]) -> Any:
        state["failed"] = state.get("failed", 0) + (view.step > 0 and view.items[-1].failed)
        return None if self.forgets_its_edits else [Edit.hide_tool(view.tools[-1].name)] * (view.step == 0)

    def after_reply(self, host: Host, view: View, reply: HeldReply, state: dict[str, Any]) -> str | None:
        state["calls"] = state.get("calls", 0) + len(reply.calls)
        if reply.done and not state.get("asked"):
            state["asked"] = True
            return f"{state['failed']} of {state['calls']} failed. {reply.text}?"
        return None
