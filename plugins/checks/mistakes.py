"""Plugins that make one mistake on request. Each is on a line of its own, which a comment names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harnest_plugin import About, Chat, Decision, Edit, Extractor, Middleware, Move, Node, Output, Policy

NUMBER: Any = 5


class UnprintableError(Exception):
    def __str__(self) -> str:
        raise NotImplementedError


@dataclass
class SloppyNode(Node):
    about = About("sloppy-node", "Makes a mistake", needs=["files", "shell", "model"])

    does: str = ""

    def run(self, host: Any, given: Any) -> Any:
        match self.does:
            case "command":
                host.exec(["ls"])  # command: must be str
            case "model":
                host.chat(Chat.of("Hello.", NUMBER))  # model: Chat.model must be str
            case "need":
                host.recall("key")  # need: add it to `needs`
            case "file":
                host.read("absent")  # file: absent
            case "error":
                raise UnprintableError  # error: UnprintableError
            case "text":
                return "done"  # text: must be Output
            case "data":
                return Output("", data={"seen": {1}})  # data: it holds the set
            case "pick":
                return Output("", picked=-1)  # pick: the picked feeder is -1
        host.log(NUMBER)
        host.write("odd.txt", "é\udc80")
        return Output(host.read("odd.txt").decode() + "\udc80", quality=1)


@dataclass
class SloppyExtractor(Extractor):
    about = About("sloppy-extractor", "Makes a mistake")

    does: str = ""

    def extract(self, host: Any, run: Any, previous: Any) -> Any:
        return {"mean": None}  # signal: must be a finite number


@dataclass
class SloppyMove(Move):
    about = About("sloppy-move", "Makes a mistake")

    does: str = ""

    def propose(self, host: Any, subject: Any, state: Any) -> Any:
        return [subject.spec]  # candidate: must return a list of Candidate


@dataclass
class SloppyPolicy(Policy):
    about = About("sloppy-policy", "Makes a mistake", max_attempts=5)

    does: str = ""

    def decide(self, host: Any, trial: Any, run: Any, state: Any) -> Decision:
        state["seen"] = {trial.attempt}
        return Decision(True)  # state: the state cannot be written as JSON


@dataclass
class SloppyMiddleware(Middleware):
    about = About("sloppy-middleware", "Makes a mistake")

    does: str = ""

    def before_call(self, host: Any, view: Any, state: Any) -> Iterator[Any]:
        if self.does == "item":
            host.text(9999)  # item: the item is 9999
        yield "a note"  # edit: it gave str
        yield Edit.note("A note.")
