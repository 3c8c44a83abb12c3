"""The prefix caches of the strict scripted provider, and the bill of one call.

Each model has its own entries. They never expire by time: the oldest go when there are too many.
"""

import math
from dataclasses import dataclass, field
from itertools import takewhile

from provider import Json
from provider_view import Item, View, canonical

#: How many positions Anthropic tries for each mark, the mark's own among them.
LOOKBACK = 20
#: OpenAI's cache holds prefixes of a multiple of this many tokens.
STEP = 128


@dataclass(slots=True)
class Bill:
    """One call's tokens."""

    api: str
    model: str
    step: int
    #: The whole prompt, with what was read and written.
    input: int
    read: int = 0
    written: int = 0
    #: The part of `written` that is kept for an hour.
    written_1h: int = 0
    #: With the reasoning.
    output: int = 0
    #: How many thinking blocks the provider left out with no error.
    dropped: int = 0

    @property
    def fresh(self) -> int:
        return self.input - self.read - self.written

    def cost(self, read: float = 0.1, write: float = 1.25, output: float = 5, write_1h: float = 2) -> float:
        """In units of one fresh input token."""
        writes = (self.written - self.written_1h) * write + self.written_1h * write_1h
        return self.fresh + self.read * read + writes + self.output * output

    def usage(self) -> Json:
        """The fields in which the API reports its cache."""
        if self.api != "messages":
            name = "prompt_tokens_details" if self.api == "chat" else "input_tokens_details"
            return {name: {"cached_tokens": self.read, "cache_write_tokens": self.written}}
        short = self.written - self.written_1h
        return {
            "input_tokens": self.fresh,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written,
            "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": self.written_1h},
        }


def marks(view: View) -> dict[int, str]:
    """The lifetime that each cache mark asks for, by its item's place in the prompt, in order."""
    prompt = view.prompt
    found = {at: item.raw["cache_control"] for at, item in enumerate(prompt) if item.raw.get("cache_control")}
    if automatic := view.request.get("cache_control"):
        last = max((at for at, item in enumerate(prompt) if item.kind != "reasoning"), default=0)
        found.setdefault(last, automatic)
    return {at: found[at].get("ttl", "5m") for at in sorted(found)}


@dataclass
class Cache:
    chars_per_token: float = 4
    #: No shorter prefix is cached, in tokens.
    minimum: int = 1024
    #: Whether Chat and Responses report what they write to the cache, as models that charge for it do.
    bills_writes: bool = False
    #: It remembers at least this many of the prefixes used last, and about twice as many at most.
    capacity: int = 400_000
    recent: set[int] = field(default_factory=set, repr=False)
    older: set[int] = field(default_factory=set, repr=False)

    def tokens(self, characters: int) -> int:
        return math.ceil(characters / self.chars_per_token)

    def holds(self, key: int) -> bool:
        return key in self.recent or key in self.older

    def store(self, keys: list[int]) -> None:
        if len(self.recent) >= self.capacity:
            self.older, self.recent = self.recent, set()
        self.recent.update(keys)

    def bill(self, view: View) -> Bill:
        """Reads and writes the cache for a prompt."""
        bill = Bill(view.api, view.model, view.step, self.tokens(sum(item.size for item in view.prompt)))
        if view.api == "messages":
            self.at_marks(view, bill)
        else:
            self.by_longest_prefix(view, bill)
        return bill

    def at_marks(self, view: View, bill: Bill) -> None:
        prompt = view.prompt
        # These settings are rendered between the system text and the messages.
        settings = canonical([view.request.get(name) for name in ("tool_choice", "thinking", "output_config")])
        keys, ends = [], []
        key, size = hash(view.model), 0
        for at, item in enumerate(prompt):
            if item.size or item.kind != "tool":
                key = hash((key, item.label, item.text, settings if at >= len(view.head) else ""))
            size += item.size
            keys.append(key)
            ends.append(self.tokens(size))
        long_enough = {at: ttl for at, ttl in marks(view).items() if ends[at] >= self.minimum}
        if not long_enough:
            return
        hits = [at for mark in long_enough for at in lookback(prompt, mark) if self.holds(keys[at])]
        bill.read = max((ends[at] for at in hits), default=0)
        bill.written = ends[max(long_enough)] - bill.read
        bill.written_1h = max([0] + [ends[at] - bill.read for at, ttl in long_enough.items() if ttl == "1h"])
        self.store([keys[at] for at in (*hits, *long_enough)])

    def by_longest_prefix(self, view: View, bill: Bill) -> None:
        width = round(STEP * self.chars_per_token)
        keys = []
        key, room = hash((view.model, view.effort)), width
        for item in view.prompt:
            key = hash((key, item.label))
            start, size, text = 0, item.size, item.text
            while size - start >= room:
                key = hash((key, text[start : start + room]))
                keys.append(key)
                start += room
                room = width
            key = hash((key, text[start:]))
            room -= size - start
        del keys[bill.input // STEP :]
        if len(keys) * STEP < self.minimum:
            return
        common = len(list(takewhile(self.holds, keys))) * STEP
        bill.read = common if common >= self.minimum else 0
        bill.written = len(keys) * STEP - bill.read if self.bills_writes else 0
        self.store(keys)


def lookback(prompt: list[Item], mark: int) -> list[int]:
    """The places that are tried for a mark. A run of calls, or of results, takes up one position."""
    places, positions = [mark], 1
    for at in range(mark - 1, -1, -1):
        kind = prompt[at].kind
        positions += not (kind in ("call", "result") and kind == prompt[at + 1].kind)
        if positions > LOOKBACK:
            break
        places.append(at)
    return places
