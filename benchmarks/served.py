"""What the benchmarks of `harnest serve` share: the server's process, and an agent's side of a conversation."""

import http.client
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from provider import Json

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
SYSTEM = "You work in a shell. Run one command at a time, and read its output."
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
LINES = "".join(f"src/module_{line}.py:{line}: a line of output, as a tool prints it\n" for line in range(4000))


def filler(size: int, end: str = "") -> str:
    """A text of `size` characters, or more if `end` is longer."""
    return LINES[: max(0, size - len(end))] + end


class Conversation:
    """An agent with one tool, which sends each reply back as it came. Each message is encoded once."""

    def __init__(self, api: str, task: str) -> None:
        self.api = api
        self.encoded = bytearray()
        tool = {"name": "bash", "description": "Runs a command."}
        self.head: Json
        if api == "chat":
            self.head = {"tools": [{"type": "function", "function": {**tool, "parameters": SCHEMA}}]}
            self.append({"role": "system", "content": SYSTEM})
        elif api == "responses":
            self.head = {"tools": [{"type": "function", **tool, "parameters": SCHEMA}], "instructions": SYSTEM}
        else:
            self.head = {"tools": [{**tool, "input_schema": SCHEMA}], "system": SYSTEM, "max_tokens": 64_000}
        self.append({"role": "user", "content": task})

    def append(self, *messages: Json) -> None:
        for message in messages:
            self.encoded += (b"," if self.encoded else b"") + json.dumps(message).encode()

    def add_step(self, reply: Json, result: str) -> None:
        """Adds a whole reply that ends in a tool call, and that call's result."""
        if self.api == "chat":
            message = reply["choices"][0]["message"]
            self.append(message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result})
        elif self.api == "responses":
            id = reply["output"][-1]["call_id"]
            self.append(*reply["output"], {"type": "function_call_output", "call_id": id, "output": result})
        else:
            block = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"], "content": result}
            self.append({"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [block]})

    def request(self, model: str, stream: bool = False) -> bytes:
        head = json.dumps({"model": model, "stream": stream, **self.head}).removesuffix("}").encode()
        return b'%s, "%s": [%s]}' % (head, b"input" if self.api == "responses" else b"messages", self.encoded)


class Client:
    """One connection on loopback, kept alive."""

    def __init__(self, port: int, key: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.headers = {"content-type": "application/json", "authorization": f"Bearer {key}"}

    def send(self, path: str, body: bytes | None = None) -> http.client.HTTPResponse:
        self.connection.request("POST" if body else "GET", path, body, self.headers)
        reply = self.connection.getresponse()
        if reply.status != 200:
            raise RuntimeError(f"{path}: {reply.status} {reply.read()[:500]!r}")
        return reply

    def close(self) -> None:
        self.connection.close()


@dataclass
class Server:
    port: int
    key: str
    pid: int
    state: Path

    def client(self) -> closing[Client]:
        return closing(Client(self.port, self.key))

    def spent(self, calls: int) -> Json:
        """Its own figures, once they include this many calls. A call is counted just after its reply."""
        with self.client() as client:
            for _ in range(1000):
                figures: Json = json.load(client.send("/spent"))
                if figures["calls"] == calls:
                    return figures
                time.sleep(0.01)
        raise RuntimeError(f"the server counts {figures['calls']} calls of {calls}")


@contextmanager
def serving(harnest: str, url: str, api: str, middleware: str, prices: str) -> Iterator[Server]:
    """The provider at `url` has a model for each API, named after it. The node's own is that of `api`.

    `middleware` and `prices` are the insides of a TOML list and table.
    """
    kinds = {"chat": "api = 'chat'", "responses": "api = 'responses'", "messages": "provider = 'anthropic'"}
    models = [
        f"[models.{'default' if name == api else name}]\nname = '{name}'\n{kind}\n"
        f"base_url = '{url}'\nusd_per_million = {{ {prices} }}\n"
        for name, kind in kinds.items()
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A config with prices needs a budget, which does not limit a server.
        (folder / "harnest.toml").write_text("".join(models) + "[budget]\nusd = 1\n")
        node = f"[[nodes]]\nid = 'agent'\nuses = 'cli'\nwith.command = 'true'\nmiddleware = [{middleware}]\n"
        (folder / "spec.toml").write_text(node)
        command = [harnest, "serve", "spec.toml", "--json", "--state", "state"]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log) as process,
        ):
            try:
                assert process.stdout
                if not (line := process.stdout.readline()):
                    raise RuntimeError(f"the server did not start: {(folder / 'log').read_text()}")
                address = json.loads(line)
                yield Server(int(address["url"].rpartition(":")[2]), address["key"], process.pid, folder / "state")
            finally:
                process.terminate()
        # The server goes on after a failure of middleware, which must not pass unseen here.
        for note in (folder / "log").read_text().splitlines():
            if "fail" in note.lower():
                raise RuntimeError(f"the server says: {note}")


def print_table(rows: list[list[str]]) -> None:
    """As Markdown, with the first row as its head."""
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    print(head, "|---" * len(rows[0]) + "|", *body, "", sep="\n", flush=True)
