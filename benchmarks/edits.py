"""Each edit's bill on recorded runs, which are sent at their real sizes through `harnest serve`.

Usage: edits.py HARNEST DATA OUT. DATA has the sizes of the runs, in trials.csv and steps.csv.
OUT keeps each run's bill, by the program's digest, so the same command resumes.
The provider is the strict scripted one, and the bill is its ledger's. Its model acts the same whatever it is sent,
so this measures cost and not quality.
"""

import csv
import hashlib
import json
import os
import sys
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from provider import Json
from provider_cache import Bill, Cache
from provider_strict import Reply, Strict, strict
from provider_view import canonical, read
from served import PATHS, Client, Conversation, filler, print_table, serving

CHARS_PER_TOKEN = 3
FIRST_PROMPT_TOKENS, SUMMARY_TOKENS = 1200, 800
#: What a scripted reply says beside its reasoning and its call.
REMARK = "Next."


@dataclass(frozen=True)
class Prices:
    """Multiples of the input price."""

    title: str
    cache_write: float
    cache_read: float
    output: float

    def toml(self) -> str:
        return f"input = 1, output = {self.output}, cache_read = {self.cache_read}, cache_write = {self.cache_write}"

    def cost(self, bill: Bill) -> float:
        return bill.cost(self.cache_read, self.cache_write, self.output)


USUAL = Prices("write 1.25, read 0.1, output 5", 1.25, 0.1, 5)
PRICE_LISTS = (USUAL, Prices("no cache, output 4", 1, 1, 4), Prices("write 1.25, read 0.02, output 5", 1.25, 0.02, 5))


@dataclass(frozen=True)
class Edit:
    title: str
    middleware: str
    #: Whether it acts by the config's prices, and so needs a pass for each list.
    reads_prices: bool = False
    api: str = "chat"


MASK, OFFERED = "{ uses = 'mask' }", "{ uses = 'mask', with = { keep = 5, reasoning = true } }"
MARKS = "{ uses = 'prompt-cache' }"
#: In each list, the first is what the others are compared with.
ON_CHAT = [
    Edit("none", ""),
    Edit("`mask`", MASK, reads_prices=True),
    Edit("`mask`, `keep = 5`, `reasoning = true`", OFFERED, reads_prices=True),
    Edit("`mask`, `every = 1`", "{ uses = 'mask', with = { keep = 10, every = 1 } }"),
    Edit("`clip`", "{ uses = 'clip' }"),
    Edit("`clip`, `max = 2000`", "{ uses = 'clip', with = { max = 2000 } }"),
    Edit("`summarize`", "{ uses = 'summarize' }", reads_prices=True),
]
ON_MESSAGES = [
    Edit("none", "", api="messages"),
    Edit("`prompt-cache`", MARKS, api="messages"),
    Edit("`prompt-cache` and `mask`", f"{MARKS}, {MASK}", reads_prices=True, api="messages"),
    Edit("the same, `keep = 5`, `reasoning = true`", f"{MARKS}, {OFFERED}", reads_prices=True, api="messages"),
]


@dataclass
class Run:
    task: int
    repeat: int
    #: In characters: each step's command and result.
    steps: list[tuple[int, int]]
    #: In characters a step: the output that is no command, spread evenly.
    reasoning: int
    recorded_prompt_tokens: int


@dataclass
class Outcome:
    """One run under one edit."""

    task: int
    repeat: int
    #: The sum of the provider's ledger.
    bill: Bill
    #: By the server, in units of one input token: what it spent, and its estimate of the unedited bill.
    spent: float
    estimate: float


def read_runs(data: Path) -> list[Run]:
    steps = defaultdict(list)
    for row in csv.DictReader((data / "steps.csv").read_text().splitlines()):
        steps[row["task_number"], row["repeat"]].append((int(row["command_chars"]), int(row["result_chars"])))
    runs = []
    for row in csv.DictReader((data / "trials.csv").read_text().splitlines()):
        own = steps[row["task_number"], row["repeat"]]
        rest = CHARS_PER_TOKEN * int(row["completion_tokens"]) - sum(command for command, _ in own)
        reasoning = max(0, rest) // len(own)
        runs.append(Run(int(row["task_number"]), int(row["repeat"]), own, reasoning, int(row["prompt_tokens"])))
    return sorted(runs, key=lambda run: (run.repeat, run.task))


def opening(api: str, run: Run) -> Conversation:
    bare = read(PATHS[api], json.loads(Conversation(api, "").request(api)))
    room = CHARS_PER_TOKEN * FIRST_PROMPT_TOKENS - sum(item.size for item in bare.prompt)
    return Conversation(api, filler(room, f"Task {run.task}, repeat {run.repeat}."))


def send(run: Run, api: str, client: Client, provider: Strict) -> Bill:
    """Sends a run's calls to an empty cache, and sums their bills."""
    provider.cache, provider.ledger = Cache(CHARS_PER_TOKEN, bills_writes=True), []
    conversation, reply = opening(api, run), Reply(REMARK, filler(run.reasoning - len(REMARK), "."))
    provider.model = lambda _: reply
    for step, (command, result) in enumerate(run.steps):
        # The provider counts the arguments as JSON, in which a newline would take two characters.
        reply.call = "bash", {"command": "x" * max(1, command - len(canonical({"command": ""})))}
        whole = json.load(client.send(PATHS[api], conversation.request(api)))
        conversation.add_step(whole, filler(result, f"End of {step}."))
    if provider.refusals:
        raise RuntimeError(f"the provider refused a request: {provider.refusals[0]}")
    names = ("input", "read", "written", "written_1h", "output", "dropped")
    return Bill(api, api, len(run.steps), **{name: sum(getattr(b, name) for b in provider.ledger) for name in names})


@dataclass
class Benchmark:
    harnest: str
    runs: list[Run]
    out: Path

    def outcomes(self, edit: Edit, prices: Prices) -> list[Outcome]:
        """Those of one pass over the runs. It sends the runs that its file lacks."""
        prices = prices if edit.reads_prices else USUAL
        name = hashlib.sha256(f"{edit.api} {edit.middleware} {prices.toml()}".encode()).hexdigest()[:12]
        file = self.out / f"{name}.jsonl"
        file.touch()
        if missing := self.runs[len(file.read_text().splitlines()) :]:
            started = time.monotonic()
            self.measure(edit, prices, missing, file)
            print(f"{edit.api}, {edit.title}, {prices.title}: {time.monotonic() - started:.0f} s", file=sys.stderr)
        rows = map(json.loads, file.read_text().splitlines())
        return [Outcome(**row | {"bill": Bill(**row["bill"])}) for row in rows]

    def measure(self, edit: Edit, prices: Prices, runs: list[Run], file: Path) -> None:
        with (
            strict(lambda _: Reply(), keep=False) as provider,
            serving(self.harnest, provider.url, edit.api, edit.middleware, prices.toml()) as server,
            server.client() as client,
            file.open("a", buffering=1) as lines,
        ):
            provider.summarizer = lambda _: Reply(filler(CHARS_PER_TOKEN * SUMMARY_TOKENS), reasoning="")
            before = server.spent(0)
            for run in runs:
                bill = send(run, edit.api, client, provider)
                after = server.spent(before["calls"] + len(run.steps))
                own = [growth(before, after, name) for name in ("spent", "estimated_unedited")]
                lines.write(json.dumps(asdict(Outcome(run.task, run.repeat, bill, *own))) + "\n")
                before = after

    def cost(self, edit: Edit, prices: Prices, only_odd: bool = False) -> float:
        return sum(prices.cost(each.bill) for each in self.outcomes(edit, prices) if each.task % 2 or not only_odd)

    def prompt_tokens(self, edit: Edit) -> int:
        return sum(each.bill.input for each in self.outcomes(edit, USUAL))

    def bills(self, edits: list[Edit], lists: tuple[Prices, ...]) -> list[list[str]]:
        """Shares of the unedited bill: of all tasks, and in brackets of the odd ones."""
        plain, rows = edits[0], [["edit", "prompt tokens", *(prices.title for prices in lists)]]
        for edit in edits:
            row = [edit.title, f"{self.prompt_tokens(edit) / self.prompt_tokens(plain):.3f}"]
            for prices in lists:
                every, odd = (self.cost(edit, prices, only) / self.cost(plain, prices, only) for only in (False, True))
                row.append(f"{every:.3f} ({odd:.3f})")
            rows.append(row)
        return rows

    def own_figures(self, edits: list[Edit]) -> list[list[str]]:
        """The server's figures over the ledger's, at the usual prices."""
        plain, rows = edits[0], []
        for edit in edits[1:]:
            outcomes, unedited = self.outcomes(edit, USUAL), self.outcomes(plain, USUAL)
            by_run = [own.estimate / USUAL.cost(true.bill) for own, true in zip(outcomes, unedited, strict=True)]
            spent = sum(each.spent for each in outcomes) / self.cost(edit, USUAL)
            estimate = sum(each.estimate for each in outcomes) / self.cost(plain, USUAL)
            spread = f"{min(by_run):.3f} to {max(by_run):.3f}"
            rows.append([edit.api.title(), edit.title, f"{spent:.3f}", f"{estimate:.3f}", spread])
        return rows


def growth(before: Json, after: Json, name: str) -> float:
    """An input token costs a millionth of a dollar."""
    return float(1e6 * (after[name]["usd"] - before[name]["usd"]))


def main(harnest: str, data: str, out: str) -> None:
    folder = Path(out) / hashlib.sha256(Path(harnest).read_bytes()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    runs = read_runs(Path(data))
    chat = Benchmark(os.path.abspath(harnest), runs, folder)
    messages = replace(chat, runs=[run for run in runs if run.repeat == 0])
    tokens, calls = chat.prompt_tokens(ON_CHAT[0]), sum(len(run.steps) for run in runs)
    share = tokens / sum(run.recorded_prompt_tokens for run in runs)
    print(f"{len(runs)} runs, {calls:,} calls, {tokens:,} prompt tokens: {share:.3f} of those recorded.\n")
    print_table(chat.bills(ON_CHAT, PRICE_LISTS))
    print(f"On Messages, the first {len(messages.runs)} runs, one of each task:\n")
    print_table(messages.bills(ON_MESSAGES, (USUAL,)))
    head = ["API", "edit", "spent", "estimate of the unedited bill", "the same, run by run"]
    print_table([head, *chat.own_figures(ON_CHAT), *messages.own_figures(ON_MESSAGES)])


if __name__ == "__main__":
    main(*sys.argv[1:])
