"""A scripted provider for real agents. It speaks Chat Completions, Responses and Messages, whole or streamed.

It has an agent run shell commands, one a turn, with signed reasoning before each, and then says that it is done.
It needs only the standard library, so it also runs inside a sandbox. It accepts any request;
provider_strict.py builds on it a provider that refuses and bills as the real ones do.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

#: From the JSON text of a request, to the commands of its job.
Plan = Callable[[str], list[str]]

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
#: The reply that asks for this command lacks its end until the command has run, by which it counts tokens.
PING = (
    'python3 -c \'import os, urllib.request as u; [u.urlopen(os.environ["OPENAI_BASE_URL"] + path, b"{}") '
    'for path in ("/messages/count_tokens", "/responses/input_tokens")]\''
)


@dataclass
class Turn:
    number: int
    #: The tool's name and its arguments, which for a tool of free text are a string. None ends the job.
    call: tuple[str, Json | str] | None
    #: The whole prompt's, with those that the cache read or wrote.
    tokens: int
    #: This and the next two follow from the number, unless they are given.
    text: str = ""
    signature: str = ""
    #: What the reply's ids end in.
    id: str = ""
    #: With none, the reply has no block of reasoning.
    reasoning: str = "Let me see."
    output_tokens: int = 20
    reasoning_tokens: int = 5
    #: Further fields of the usage, as the API names them.
    usage: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.text = self.text or (f"Step {self.number}." if self.call else "Done.")
        self.signature = self.signature or hashlib.sha256(str(self.number).encode()).hexdigest()
        self.id = self.id or str(self.number)


@dataclass
class Refused(Exception):
    """An error in place of a turn."""

    status: int
    body: Json
    #: If there are any, a request for a stream gets these under HTTP 200.
    events: list[Json] = field(default_factory=list)


#: From a request's path, without its query, and its body, to the reply. It may raise `Refused`.
Answer = Callable[[str, Json], Turn]


def tool_names(request: Json) -> set[str]:
    added = [tool for item in conversation(request) for tool in item.get("tools", [])]
    tools = [inner for tool in request.get("tools", []) + added for inner in tool.get("tools", [tool])]
    return {tool.get("function", tool).get("name", "") for tool in tools}


def conversation(request: Json) -> list[Json]:
    items = request.get("messages", request.get("input", []))
    return items if isinstance(items, list) else []


def next_turn(request: Json, plan: Plan) -> Turn:
    items, names, text = conversation(request), tool_names(request), json.dumps(request)
    blocks = [block for item in items if isinstance(item.get("content"), list) for block in item["content"]]
    kinds = [str(each.get("type", each.get("role"))) for each in items + blocks]
    done = sum(kind in ("tool", "tool_result") or kind.endswith("_call_output") for kind in kinds)
    commands = (plan(text) if names else []) + ([SUBMIT] if SUBMIT in text else [])
    return Turn(done + 1, shell_call(commands[done], names) if done < len(commands) else None, len(text) // 4)


def shell_call(command: str, names: set[str]) -> tuple[str, Json | str] | None:
    """The call that runs a command, if one of the named tools is a known agent's shell."""
    run = json.dumps({"cmd": command, "yield_time_ms": 30_000})
    offered: dict[str, Json | str] = {
        "Bash": {"command": command, "timeout": 600_000},
        "bash": {"command": command},
        "exec_command": json.loads(run),
        "exec": f'// @exec: {{"yield_time_ms": 60000}}\ntext((await tools.exec_command({run})).output)',
    }
    return next(((name, arguments) for name, arguments in offered.items() if name in names), None)


def messages(turn: Turn, model: str) -> tuple[Json, list[Json]]:
    """The whole reply, and its events."""
    blocks: list[Json] = [{"type": "text", "text": turn.text}]
    if turn.reasoning:
        blocks.insert(0, {"type": "thinking", "thinking": turn.reasoning, "signature": turn.signature})
    if turn.call:
        blocks.append({"type": "tool_use", "id": f"toolu_{turn.id}", "name": turn.call[0], "input": turn.call[1]})
    usage = {"input_tokens": turn.tokens, "output_tokens": turn.output_tokens, **turn.usage}
    end = {"stop_reason": "tool_use" if turn.call else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{turn.id}", "type": "message", "role": "assistant", "model": model}
    start: Json = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        streamed = {key: block[key] for key in ("thinking", "signature", "text", "input") if key in block}
        empty: Json = block | {key: {} if key == "input" else "" for key in streamed}
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        for key, value in streamed.items():
            kind, name = ("input_json", "partial_json") if key == "input" else (key, key)
            parts = [value] if key == "signature" else halves(json.dumps(value) if key == "input" else value)
            deltas = [{"type": f"{kind}_delta", name: part} for part in parts]
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": turn.output_tokens}})
    events.append({"type": "message_stop"})
    return {**head, "content": blocks, **end, "usage": usage}, events


def responses(turn: Turn, model: str) -> tuple[Json, list[Json]]:
    n, part = turn.id, {"type": "output_text", "text": turn.text, "annotations": []}
    output: list[Json] = [
        {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": [part]},
    ]
    if turn.reasoning:
        output.insert(0, {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": turn.signature})
    if turn.call:
        name, arguments = turn.call
        call = {"id": f"fc_{n}", "call_id": f"call_{n}", "name": name, "status": "completed"}
        if isinstance(arguments, str):
            output.append({"type": "custom_tool_call", **call, "input": arguments})
        else:
            output.append({"type": "function_call", **call, "arguments": json.dumps(arguments)})
    usage: Json = {"input_tokens": turn.tokens, "output_tokens": turn.output_tokens}
    usage["total_tokens"] = turn.tokens + turn.output_tokens
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": turn.reasoning_tokens}
    usage |= turn.usage
    head: Json = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": model}
    head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    whole = {**head, "status": "completed", "output": output, "usage": usage}
    events: list[Json] = [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        stages = ("added", "done")
        events += [{"type": f"response.output_item.{stage}", "output_index": index, "item": item} for stage in stages]
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def chat(turn: Turn, model: str) -> tuple[Json, list[Json]]:
    message: Json = {"role": "assistant", "content": turn.text, "reasoning_content": turn.reasoning and turn.signature}
    deltas: list[Json] = [{**message, "content": ""}, *({"content": part} for part in halves(turn.text))]
    if turn.call:
        name, arguments = turn.call[0], json.dumps(turn.call[1])
        call = {"id": f"call_{turn.id}", "type": "function"}
        message["tool_calls"] = [{**call, "function": {"name": name, "arguments": arguments}}]
        deltas.append({"tool_calls": [{"index": 0, **call, "function": {"name": name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": part}}]} for part in halves(arguments)]
    end = {"index": 0, "finish_reason": "tool_calls" if turn.call else "stop"}
    usage: Json = {"prompt_tokens": turn.tokens, "completion_tokens": turn.output_tokens}
    usage |= {"total_tokens": turn.tokens + turn.output_tokens, **turn.usage}
    head = {"id": f"chatcmpl-{turn.id}", "created": 1, "model": model}
    choices: list[list[Json]] = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{**end, "delta": {}}])
    events: list[Json] = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    events.append({**head, "object": "chat.completion.chunk", "choices": [], "usage": usage})
    return {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}, events


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


APIS = {"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat}


@dataclass
class Provider:
    #: Ends in /v1.
    url: str = ""
    #: The path, headers and body of each call.
    requests: list[Json] = field(default_factory=list)
    #: How often an agent acted on a stream before its last event was sent.
    early: int = 0
    #: The numbers of the requests, from 1, whose streams break off after their first events.
    breaks: tuple[int, ...] = ()


def provider(plan: Plan, keep: bool = True) -> AbstractContextManager[Provider]:
    return serve(lambda _, request: next_turn(request, plan), Provider(), keep)


@contextmanager
def serve(answer: Answer, seen: Provider, keep: bool) -> Iterator[Provider]:
    pinged, counting = threading.Event(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        #: Of the request in hand, from 1. Others may arrive before it is answered.
        number = 0

        def log_message(self, format: str, *args: object) -> None:
            """Says nothing."""

        def whole(self, body: Json, status: int = 200) -> None:
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def chunk(self, text: str) -> None:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

        def do_GET(self) -> None:
            self.whole({"data": [], "models": []})

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            path = self.path.split("?")[0]
            api = APIS.get(path)
            if api is None:
                pinged.set()
                return self.whole({"input_tokens": 1})
            if keep:
                headers = {name.lower(): value for name, value in self.headers.items()}
                with counting:
                    seen.requests.append({"path": self.path, "headers": headers, "body": request})
                    self.number = len(seen.requests)
            try:
                turn = answer(path, request)
            except Refused as refused:
                if refused.events and request.get("stream"):
                    return self.stream(refused.events)
                return self.whole(refused.body, refused.status)
            whole, events = api(turn, request["model"])
            if not request.get("stream"):
                return self.whole(whole)
            if api is chat and not request.get("stream_options", {}).get("include_usage"):
                events.pop()
            self.stream(events, is_chat=api is chat, awaits_ping="count_tokens" in str(turn.call))

        def stream(self, events: list[Json], is_chat: bool = False, awaits_ping: bool = False) -> None:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            self.close_connection = self.number in seen.breaks
            with suppress(OSError):
                for number, event in enumerate(events):
                    if number == 2 and self.close_connection:
                        return
                    is_end = event.get("type") in ("message_delta", "response.completed")
                    if is_end and awaits_ping:
                        seen.early += pinged.wait(60)
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.chunk(f"{name}data: {json.dumps(event)}\n\n")
                if is_chat:
                    self.chunk("data: [DONE]\n\n")
                self.chunk("")

    ThreadingHTTPServer.request_queue_size = 512
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield seen
        server.shutdown()
