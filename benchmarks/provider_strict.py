"""A scripted provider that refuses invalid requests as the real ones do, and bills by a prefix cache.

    with strict(commands(lambda text: ["ls", "make"]), window=50_000) as seen:
        ...  # Run an agent against seen.url.
    assert not seen.refusals and sum(bill.read for bill in seen.ledger)

The model is a function from a `View` of the request to a `Reply`.
"""

import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from provider import SUBMIT, Json, Plan, Provider, Refused, Turn, serve, shell_call
from provider_cache import Bill, Cache
from provider_errors import malformed, overflow
from provider_reasoning import Binding, check_reasoning_items, check_thinking, encrypt
from provider_rules import check_chat, check_messages, check_responses
from provider_view import SUMMED_UP, View, canonical, read

#: How Claude Code and Codex ask for a summary, which they may do with their tools on offer.
COMPACTION = re.compile("create a detailed summary of|CONTEXT CHECKPOINT COMPACTION")
TASK = re.compile("The task began: (.*?) Steps done so far", re.DOTALL)


@dataclass
class Reply:
    #: With none, it is "Step N." before a call, and else "Done."
    text: str = ""
    #: With none, the reply has no reasoning.
    reasoning: str = "Let me see."
    #: For the agent's shell. With no command and no call the job ends, for mini-swe-agent by its closing command.
    command: str | None = None
    #: Any other tool's name and arguments.
    call: tuple[str, Json | str] | None = None


Model = Callable[[View], Reply]


def commands(plan: Plan) -> Model:
    """A model that runs the plan's commands, one a turn. The plan gets all the text of the conversation."""

    def model(view: View) -> Reply:
        job = plan(view.text) if view.tools else []
        return Reply(command=job[view.step - 1] if view.step <= len(job) else None)

    return model


def may_call(view: View) -> bool:
    return bool(view.tools) and view.request.get("tool_choice") not in ("none", {"type": "none"})


def last_words(view: View) -> str:
    """The text that ends the conversation, before any system messages."""
    last = next((item for item in reversed(view.items) if item.role not in ("system", "developer")), None)
    return last.text if last and last.kind == "text" else ""


def asks_for_summary(view: View) -> bool:
    asked = last_words(view)
    if COMPACTION.search(asked):
        return True
    return not may_call(view) and bool(re.search(r"summar|\bsum up", f"{view.system} {asked}", re.IGNORECASE))


def summary(view: View) -> Reply:
    """It keeps what the scripted model needs to go on: how the task began, and how many steps are done."""
    # A transcript that comes as plain text has no ids, so the replies' own words count too.
    counts = SUMMED_UP.findall(view.text) + re.findall(r"\bStep ([0-9]+)\.", view.text)
    done = view.step - 1 if any(item.kind == "call" for item in view.items) else max(map(int, counts), default=0)
    said = (item.text for item in view.items if item.role == "user" and item.kind == "text")
    # Agents wrap what they add in the user's name in tags.
    opening = next((text for text in said if not text.startswith("<")), "")
    task = earlier[1] if (earlier := TASK.search(view.text)) else opening[:300]
    text = f"A scripted summary. The task began: {task} Steps done so far: {done}."
    # Claude Code asks again if these tags are missing.
    return Reply(f"<summary>{text}</summary>" if "<summary>" in last_words(view) else text, reasoning="")


@dataclass
class Refusal:
    path: str
    status: int
    message: str


@dataclass(kw_only=True)
class Strict(Provider):
    model: Model
    #: The most tokens of a prompt.
    window: int = 1_000_000
    cache: Cache = field(default_factory=Cache)
    #: Whether Chat wants `reasoning_content` back with each tool call.
    needs_reasoning: bool = True
    #: Answers requests for a summary.
    summarizer: Model = summary
    refusals: list[Refusal] = field(default_factory=list)
    #: One bill for each request that was answered.
    ledger: list[Bill] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def answer(self, path: str, request: Json) -> Turn:
        try:
            view, binding = self.accept(path, request)
        except Refused as refused:
            self.refusals.append(Refusal(path, refused.status, refused.body["error"]["message"]))
            raise
        is_summary = asks_for_summary(view)
        reply = self.summarizer(view) if is_summary else self.model(view)
        call = None if is_summary else call_of(reply, view)
        id = f"s{view.step}{'r' if reply.reasoning else 'x'}{secrets.token_hex(8)}"
        if binding:
            signature = binding.sign(reply.reasoning, id)
        else:
            signature = reply.reasoning if view.api == "chat" else encrypt(view.model, id, len(reply.reasoning))
        with self.lock:
            bill = self.cache.bill(view)
        turn = Turn(view.step, call, bill.input, reply.text, signature, id, reply.reasoning, usage=bill.usage())
        arguments = "" if call is None else call[1] if isinstance(call[1], str) else canonical(call[1])
        turn.reasoning_tokens = self.cache.tokens(len(reply.reasoning))
        turn.output_tokens = turn.reasoning_tokens + self.cache.tokens(len(turn.text) + len(arguments))
        bill.output = turn.output_tokens
        bill.dropped = binding.dropped if binding else 0
        self.ledger.append(bill)
        return turn

    def accept(self, path: str, request: Json) -> tuple[View, Binding | None]:
        binding = None
        try:
            view = read(path, request)
            if view.api == "messages":
                check_messages(view)
                binding = check_thinking(view)
            elif view.api == "responses":
                check_responses(view)
                check_reasoning_items(view)
            else:
                check_chat(view, self.needs_reasoning)
            tokens = self.cache.tokens(sum(item.size for item in view.prompt))
        except (KeyError, TypeError, AttributeError) as error:
            raise malformed(path, error) from error
        if tokens > self.window:
            raise overflow(view, tokens, self.window)
        return view, binding


def call_of(reply: Reply, view: View) -> tuple[str, Json | str] | None:
    if not may_call(view):
        return None
    if reply.call:
        return reply.call
    command = reply.command
    if command is None and any(SUBMIT in item.text for item in view.prompt if item.kind in ("text", "call")):
        command = SUBMIT
    return None if command is None else shell_call(command, set(view.tools))


@contextmanager
def strict(
    model: Model,
    *,
    window: int = 1_000_000,
    cache: Cache | None = None,
    needs_reasoning: bool = True,
    keep: bool = True,
) -> Iterator[Strict]:
    """Serves on loopback. With `keep` it holds on to every request, which a long benchmark has no room for."""
    seen = Strict(model=model, window=window, cache=cache or Cache(), needs_reasoning=needs_reasoning)
    with serve(seen.answer, seen, keep):
        yield seen
