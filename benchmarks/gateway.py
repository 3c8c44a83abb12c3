"""The time that the gateway adds to a streamed call of 200 KB, beside LiteLLM's proxy in the same run.

Usage: gateway.py HARNEST LITELLM, the two programs. LiteLLM's comes with `pip install 'litellm[proxy]'`.
The provider is a script that answers at once. One client calls it directly, through LiteLLM and through harnest.
"""

import http.client
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

REQUEST_BYTES = 200_000
ROUNDS, CALLS, WARM_UP = 5, 100, 10
#: Each API's path, with the provider as harnest's config and LiteLLM name it.
APIS = {"chat/completions": "openai", "responses": "openai", "messages": "anthropic"}
#: LiteLLM needs one. All three ways get it.
KEY = f"sk-{secrets.token_hex(24)}"


def request(path: str, number: int) -> bytes:
    """A conversation of 100 turns, which moves on by two with each call."""
    line = "src/module_{0}.py:{0}: a line of output, as a tool prints it\n"
    size = REQUEST_BYTES // 100 - 70
    turns = [
        {"role": ("user", "assistant")[turn % 2], "content": (line.format(turn) * 40)[:size]}
        for turn in range(2 * number, 2 * number + 101)
    ]
    body: dict[str, Any] = {"input": turns} if path == "responses" else {"messages": turns, "max_tokens": 999}
    return json.dumps({"model": APIS[path], "stream": True, **body}).encode()


def measure(port: int, path: str) -> list[float]:
    """The median milliseconds to the reply's first byte, and to its last."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), []
    headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
    for number in range(WARM_UP + CALLS):
        body = request(path, number)
        started = time.perf_counter()
        connection.request("POST", f"/v1/{path}", body, headers)
        reply = connection.getresponse()
        text = reply.read(1)
        first = time.perf_counter()
        text += reply.read()
        times.append((first - started, time.perf_counter() - started))
        if reply.status != 200 or b"ne." not in text:
            raise RuntimeError(f"{path}: {reply.status} {text[:500]!r}")
    return [1000 * statistics.median(column) for column in zip(*times[WARM_UP:], strict=True)]


@contextmanager
def litellm(program: str, url: str, folder: Path) -> Iterator[int]:
    bases = {"openai": url, "anthropic": url.removesuffix("/v1")}
    # For a model that it does not know, it would ask Responses for a whole reply and only mimic a stream.
    known = {"openai": "openai/gpt-4.1", "anthropic": "anthropic/claude-sonnet-5-5"}
    models = [
        {"model_name": name, "litellm_params": {"model": known[name], "api_base": base, "api_key": "none"}}
        for name, base in bases.items()
    ]
    (folder / "litellm.yaml").write_text(json.dumps({"model_list": models}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
    env = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "true", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
    env["LITELLM_MASTER_KEY"] = KEY
    with subprocess.Popen([program, *flags], cwd=folder, env=env, stdout=subprocess.DEVNULL) as proxy:
        try:
            while proxy.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            yield port
        finally:
            proxy.terminate()


def through_harnest(program: str, url: str, folder: Path, path: str) -> list[float]:
    """This file runs again, as the agent of a trial whose calls are metered and stored."""
    from loopback import run

    name, out = APIS[path], tempfile.mkdtemp(dir=folder)
    (folder / "harnest.toml").write_text(f"[models.default]\nprovider = '{name}'\nname = '{name}'\nbase_url = '{url}'")
    command = f"python3 - agent {path} <<'END'\n{Path(__file__).read_text()}END"
    (folder / "spec.toml").write_text(f"[[nodes]]\nid = 'agent'\nuses = 'cli'\nwith.command = {json.dumps(command)}")
    run(folder, program, "run", "spec.toml", "--tasks", "tasks", "--out", out)
    (step,) = json.loads(run(folder, program, "show", out, "run", "--json"))["runs"][0]["trace"]
    return list(json.loads(step["output"]["text"].splitlines()[0]))


def main(harnest: str, proxy: str) -> None:
    # The sandbox has neither of these.
    from loopback import write_tasks
    from provider import provider

    print("| API | direct | harnest adds | LiteLLM adds | ratio | to the first byte: harnest adds | LiteLLM adds |")
    print("|---|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as name,
        provider(lambda _: [], keep=False) as seen,
        litellm(proxy, seen.url, Path(name)) as proxy_port,
    ):
        write_tasks(Path(name) / "tasks", 1)
        port = int(seen.url.split(":")[2].removesuffix("/v1"))
        for path in APIS:
            rounds = [
                (measure(port, path), through_harnest(harnest, seen.url, Path(name), path), measure(proxy_port, path))
                for _ in range(ROUNDS)
            ]
            direct = statistics.median(each[0][1] for each in rounds)
            (ours_first, ours), (theirs_first, theirs) = (
                [statistics.median(each[way][byte] - each[0][byte] for each in rounds) for byte in (0, 1)]
                for way in (1, 2)
            )
            print(
                f"| `/v1/{path}` | {direct:.2f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.3f} "
                f"| {ours_first:.2f} | {theirs_first:.2f} |"
            )


if __name__ == "__main__":
    if sys.argv[1] == "agent":
        print(json.dumps(measure(int(os.environ["ANTHROPIC_BASE_URL"].split(":")[2]), sys.argv[2])))
    else:
        main(*(os.path.abspath(program) for program in sys.argv[1:]))
