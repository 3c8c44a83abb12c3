"""What the scripted benchmarks and checks share: a model on loopback, small tasks, and a way to run harnest."""

import json
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

#: From the text of all messages and the call's seed, to a reply: its text, or a whole message.
Script = Callable[[str, int], str | dict[str, Any]]

CHECK = "grep -qs word out.txt || { echo out.txt holds no word; exit 1; }"


@contextmanager
def model(script: Script) -> Iterator[str]:
    """An OpenAI-compatible server, as its table for harnest.toml. It counts a token for each four bytes."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            """Says nothing."""

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            prompt = "\n".join(message["content"] or "" for message in request["messages"])
            reply = script(prompt, request["seed"])
            message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
            usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(str(reply)) // 4}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}], "usage": usage}).encode())

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"[models.default]\nname = 'scripted'\nbase_url = 'http://127.0.0.1:{server.server_port}/v1'\n"
        server.shutdown()


def write_tasks(folder: Path, count: int, dockerfile: str = "") -> None:
    """Task N is solved when out.txt holds word-N. Its visible check asks only for some word."""
    for number in range(count):
        task = folder / f"task-{number}"
        for part in ("tests", "environment"):
            (task / part).mkdir(parents=True)
        (task / "instruction.md").write_text(f"Write word-{number} to out.txt.\n")
        (task / "task.toml").write_text(f"[metadata.harnest]\ncheck = '{CHECK}'\n")
        test = f"grep -qsx word-{number} out.txt && reward=1"
        (task / "tests/test.sh").write_text(f"#!/bin/bash\n{test}\necho ${{reward:-0}} > /logs/verifier/reward.txt\n")
        if dockerfile:
            (task / "environment/Dockerfile").write_text(dockerfile)


def solution(prompt: str) -> str:
    """The command that solves the task that a prompt is about."""
    return f"echo word-{re.findall('Write word-([0-9]+)', prompt)[0]} > out.txt"


def run(folder: Path, *command: object, status: int = 0) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{command} exits with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout
