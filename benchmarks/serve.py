"""`harnest serve` with `mask` and `clip`: the time that it adds beside LiteLLM's proxy, its streams, and its memory.

Usage: serve.py HARNEST LITELLM [time] [streams] [memory]. Without a part's name it runs all three.
LiteLLM's program comes with `pip install 'litellm[proxy]'`. Use Python 3.12, since these calls make it crash on 3.11.7.
Memory is read from Linux's /proc.
"""

import json
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import gateway
from provider import APIS, Json, Turn
from served import PATHS, Client, Conversation, Server, filler, print_table, serving

MIDDLEWARE = "{ uses = 'mask' }, { uses = 'clip' }"
#: With no price for the cache, `mask` acts as often as it ever does by default: at every fifth step.
PRICES = "input = 1, output = 4"
#: What `mask` and `clip` leave in a request.
STUB, CUT = b"[Old output left out", b" characters cut]"
#: The first step at which a request has both.
FIRST_EDITED = 15
#: Requests grow from about 150 KB to 250 KB over these steps.
TIMED_STEPS = range(32, 52)
ROUNDS, CONVERSATIONS_A_ROUND = 7, 3
STREAMS = 200
CHECKPOINTS = (1_000, 5_000, 10_000)

JOBS = count()
PLACE = re.compile(rb"\[job ([0-9]+), step ([0-9]+)\]")


def turn(job: int, step: int, tokens: int = 0) -> Turn:
    call = "bash", {"command": f"cat src/module_{step}.py"}
    return Turn(step, call, tokens, text=f"Reply {step} of job {job}.", id=f"{job}x{step}")


def stream(path: str, reply: Turn, model: str, has_usage: bool) -> list[bytes]:
    """Its events."""
    _, events = APIS[path](reply, model)
    if path != PATHS["chat"]:
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    return [f"data: {data}\n\n".encode() for data in (*map(json.dumps, events[: None if has_usage else -1]), "[DONE]")]


def requests(api: str, model: str, job: int, steps: range) -> Iterator[tuple[int, bytes]]:
    """A conversation's request at each of these steps. Every fifth result is long enough for `clip`."""
    conversation = Conversation(api, filler(3000, f"[job {job}, step 0]"))
    for step in range(steps.stop):
        if step in steps:
            yield step, conversation.request(model, stream=True)
        result = filler(12_000 if step % 5 == 2 else 2_200, f"[job {job}, step {step + 1}]")
        conversation.add_step(APIS[PATHS[api]](turn(job, step), api)[0], result)


@dataclass
class Provider:
    """It answers at once, and parses no request, so that a shorter one wins back next to nothing here."""

    port: int = 0
    #: The path and the body of each request since the last `take`.
    requests: list[tuple[str, bytes]] = field(default_factory=list)
    #: If there is one, each stream waits at it halfway.
    barrier: threading.Barrier | None = None
    #: The latest stream of each job, while there is a barrier.
    streams: dict[int, bytes] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def take(self, api: str, calls: int, edited: bool) -> list[int]:
        """Checks that just these calls came, in their own API and with both edits or none. Gives their sizes."""
        taken, self.requests = self.requests, []
        found = [(path, STUB in body, CUT in body) for path, body in taken]
        if found != [(PATHS[api], edited, edited)] * calls:
            raise RuntimeError(f"{api}: {len(found)} calls of {calls} came, with path, stub and cut {set(found)}")
        return [len(body) for _, body in taken]


@contextmanager
def providing() -> Iterator[Provider]:
    provider = Provider()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, format: str, *args: object) -> None:
            """Says nothing."""

        def do_POST(self) -> None:
            body, path = self.rfile.read(int(self.headers["content-length"])), self.path.split("?")[0]
            provider.requests.append((path, body))
            place = PLACE.match(body, body.rindex(b"[job "))
            assert place
            job, step = map(int, place.groups())
            has_usage = any(b"include_usage" in end for end in (body[:1000], body[-1000:]))
            events = stream(path, turn(job, step, len(body) // 4), "scripted", has_usage)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            for number, event in enumerate([*events, b""]):
                if provider.barrier and number == len(events) // 2:
                    provider.streams[job] = b"".join(events)
                    provider.barrier.wait()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    ThreadingHTTPServer.request_queue_size = 512
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        provider.port = server.server_port
        yield provider
        server.shutdown()


def call(client: Client, api: str, job: int, step: int, body: bytes) -> float:
    """The milliseconds to the end of the reply."""
    started = time.perf_counter()
    reply = client.send(PATHS[api], body).read()
    elapsed = time.perf_counter() - started
    if f"_{job}x{step}".encode() not in reply:
        raise RuntimeError(f"{api}: a wrong reply, {reply[:500]!r}")
    return 1000 * elapsed


@dataclass
class Way:
    """How calls reach the provider, and what has been measured."""

    port: int
    key: str
    model: str
    edits: bool = False
    #: Each round's milliseconds.
    rounds: list[list[float]] = field(default_factory=list)
    #: In bytes, as the provider got them.
    sizes: list[int] = field(default_factory=list)

    def converse(self, api: str, provider: Provider) -> list[float]:
        """A whole conversation, so that the server comes to the timed steps with its earlier edits."""
        job, times = next(JOBS), []
        with closing(Client(self.port, self.key)) as client:
            for step, body in requests(api, self.model, job, range(TIMED_STEPS.stop)):
                if step == TIMED_STEPS.start:
                    provider.requests.clear()
                times.append(call(client, api, job, step, body))
        self.sizes += provider.take(api, len(TIMED_STEPS), self.edits)
        return times[TIMED_STEPS.start :]


def time_row(api: str, provider: Provider, direct: Way, ours: Way, theirs: Way) -> list[str]:
    ways = direct, ours, theirs
    for way in ways:
        way.converse(api, provider)
    for _ in range(ROUNDS):
        turns = [[way.converse(api, provider) for way in ways] for _ in range(CONVERSATIONS_A_ROUND)]
        for index, way in enumerate(ways):
            way.rounds.append([elapsed for each in turns for elapsed in each[index]])
    row = [f"`{PATHS[api]}`", " → ".join(f"{statistics.mean(way.sizes) / 1000:.0f}" for way in (direct, ours))]
    row.append(f"{statistics.median(map(statistics.median, direct.rounds)):.2f}")
    # A median passes over the calls in which new edits are made, and a mean does not.
    for average in (statistics.median, statistics.mean):
        our_time, their_time = (
            statistics.median(average(own) - average(base) for own, base in zip(way.rounds, direct.rounds, strict=True))
            for way in (ours, theirs)
        )
        row += [f"{our_time:.2f}", f"{their_time:.2f}", f"{our_time / their_time:.3f}"]
    return row


def added_time(harnest: str, litellm: str, provider: Provider) -> None:
    rows = [["API", "KB: sent → edited", "direct", "`serve` adds", "LiteLLM adds", "ratio"]]
    rows[0] += ["by means: `serve` adds", "LiteLLM adds", "ratio"]
    with tempfile.TemporaryDirectory() as folder, gateway.litellm(litellm, provider.url, Path(folder)) as proxy_port:
        for api, path in PATHS.items():
            with serving(harnest, provider.url, api, MIDDLEWARE, PRICES) as server:
                direct, ours = Way(provider.port, "none", api), Way(server.port, server.key, api, edits=True)
                theirs = Way(proxy_port, gateway.KEY, gateway.APIS[path.removeprefix("/v1/")])
                rows.append(time_row(api, provider, direct, ours, theirs))
    print_table(rows)


def megabytes(server: Server, name: str) -> str:
    """One of the kernel's figures for the process."""
    kilobytes = Path(f"/proc/{server.pid}/status").read_text().partition(f"{name}:")[2].split()[0]
    return f"{int(kilobytes) * 1024 / 1e6:.1f}"


def events_of(reply: bytes) -> list[Json]:
    """Without Chat's event of usage, which the server asks for and the client does not."""
    events = [json.loads(line[6:]) for line in reply.splitlines() if line.startswith(b"data: {")]
    return [event for event in events if event.get("choices") != []]


def streams_row(api: str, server: Server, provider: Provider) -> list[str]:
    """No stream gets its second half until the provider has begun them all, and every client has its first byte."""
    barrier = provider.barrier = threading.Barrier(2 * STREAMS, timeout=120)

    def is_whole(job: int) -> bool:
        ((_, body),) = requests(api, api, job, range(42, 43))
        with server.client() as client:
            reply = client.send(PATHS[api], body)
            first = reply.read(1)
            barrier.wait()
            return events_of(first + reply.read()) == events_of(provider.streams[job])

    with ThreadPoolExecutor(STREAMS) as pool:
        whole = sum(pool.map(is_whole, [next(JOBS) for _ in range(STREAMS)]))
    provider.barrier = None
    opened = len(provider.take(api, STREAMS, edited=True))
    return [f"`{PATHS[api]}`", str(opened), str(whole), megabytes(server, "VmHWM")]


def open_streams(harnest: str, provider: Provider) -> None:
    rows = [["API", "streams open at once", "whole replies", "peak resident MB"]]
    for api in PATHS:
        with serving(harnest, provider.url, api, MIDDLEWARE, PRICES) as server:
            rows.append(streams_row(api, server, provider))
    print_table(rows)


def memory(harnest: str, provider: Provider) -> None:
    """One server, and the three APIs in turn. Each conversation has four calls, and gets a new edit of each kind."""
    rows = [["conversations", "calls", "resident MB", "the store's MB on disk"]]
    steps, apis = range(FIRST_EDITED, FIRST_EDITED + 4), list(PATHS)
    with serving(harnest, provider.url, apis[0], MIDDLEWARE, PRICES) as server:
        for done in range(1, CHECKPOINTS[-1] + 1):
            api, job = apis[done % len(apis)], next(JOBS)
            with server.client() as client:
                for step, body in requests(api, api, job, steps):
                    call(client, api, job, step, body)
            provider.take(api, len(steps), edited=True)
            if done in CHECKPOINTS:
                calls = server.spent(done * len(steps))["calls"]
                stored = sum(file.stat().st_size for file in server.state.iterdir())
                rows.append([f"{done:,}", f"{calls:,}", megabytes(server, "VmRSS"), f"{stored / 1e6:.1f}"])
    print_table(rows)


def main(harnest: str, litellm: str, *chosen: str) -> None:
    harnest, litellm = os.path.abspath(harnest), os.path.abspath(litellm)
    with providing() as provider:
        parts = {
            "time": lambda: added_time(harnest, litellm, provider),
            "streams": lambda: open_streams(harnest, provider),
            "memory": lambda: memory(harnest, provider),
        }
        for name in chosen or parts:
            started = time.monotonic()
            parts[name]()
            print(f"{name}: {time.monotonic() - started:.0f} s, load {os.getloadavg()[0]:.1f}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
