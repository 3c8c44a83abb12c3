"""A request of any of the three APIs as a model sees it: tools, system text and items, with no JSON framing."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from provider import Json

#: Claude Code's first system block, which Anthropic's API takes off before the model reads the prompt.
ATTRIBUTION = "x-anthropic-billing-header:"
#: An image counts as this many characters, whatever its bytes.
IMAGE_SIZE = 4000

#: The end of a scripted reply's ids: its step, `r` if it has reasoning and else `x`, and a random part.
REPLY_ID = re.compile(r"s([0-9]+)([rx])[0-9a-f]{16}")
#: How a scripted summary says where the job stands.
SUMMED_UP = re.compile(r"Steps done so far: ([0-9]+)\.")

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


@dataclass(slots=True)
class Item:
    #: `system`, `developer`, `user`, `assistant` or `tool`.
    role: str
    #: `text`, `reasoning`, `call`, `result`, `tool` for a tool's definition, or `other`.
    kind: str
    #: Of a call, its arguments. Of encrypted reasoning, nothing.
    text: str
    #: The block, message or definition as it was sent.
    raw: Json
    #: Where it is in the request, as Anthropic's errors say it.
    path: str = ""
    #: Of a call or a result, the call's id.
    id: str = ""
    #: Of a call or a definition, the tool's name.
    name: str = ""
    #: What else the model reads, such as a signature or an image.
    opaque: str = ""
    #: How many characters that counts as.
    opaque_size: int = 0

    @property
    def size(self) -> int:
        return len(self.text) + self.opaque_size

    @property
    def label(self) -> str:
        """With the text, all that makes two items differ to a model."""
        return f"{self.role} {self.kind} {self.id} {self.name} {self.opaque}"


@dataclass
class View:
    #: `messages`, `responses` or `chat`.
    api: str
    request: Json
    effort: str | None = None
    #: The top-level tools, and then the top-level system text.
    head: list[Item] = field(default_factory=list)
    #: The conversation, with the system messages and tools that it declares.
    items: list[Item] = field(default_factory=list)

    @property
    def model(self) -> str:
        return str(self.request["model"])

    @property
    def prompt(self) -> list[Item]:
        return self.head + self.items

    @cached_property
    def tools(self) -> list[str]:
        return [item.name for item in self.prompt if item.kind == "tool"]

    @cached_property
    def system(self) -> str:
        """All system and developer text, wherever it stands."""
        return "\n".join(i.text for i in self.prompt if i.kind == "text" and i.role in ("system", "developer"))

    @cached_property
    def text(self) -> str:
        """All that is said, without the tools' definitions."""
        return "\n".join(item.text for item in self.prompt if item.kind != "tool")

    @cached_property
    def step(self) -> int:
        """The number of the next tool call, from 1. The latest call's id tells it, or else a scripted summary."""
        for item in reversed(self.items):
            if item.kind == "call" and (found := REPLY_ID.search(item.id)):
                return int(found[1]) + 1
        return max(map(int, SUMMED_UP.findall(self.text)), default=0) + 1


def read(path: str, request: Json) -> View:
    readers = {"/v1/messages": read_messages, "/v1/responses": read_responses, "/v1/chat/completions": read_chat}
    return readers[path](request)


def blocks(content: Any) -> list[Json]:
    """A string is short for one block of text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def unmarked(block: Json) -> str:
    return canonical({key: value for key, value in block.items() if key != "cache_control"})


def with_content(role: str, kind: str, content: Any, raw: Json, path: str = "", id: str = "") -> Item:
    if isinstance(content, str):
        return Item(role, kind, content, raw, path, id)
    text = "".join(part.get("text", "") for part in blocks(content))
    others = [unmarked(part) for part in blocks(content) if "text" not in part]
    size = sum(min(len(other), IMAGE_SIZE) for other in others)
    return Item(role, kind, text, raw, path, id, opaque="".join(others), opaque_size=size)


def parts(role: str, content: Any, path: str = "") -> Iterator[Item]:
    for index, part in enumerate(blocks(content)):
        yield with_content(role, "text" if "text" in part else "other", [part], part, f"{path}.{index}")


def definitions(tools: list[Json] | None) -> Iterator[Item]:
    for index, outer in enumerate(tools or []):
        # A namespace holds its tools.
        for tool in outer.get("tools", [outer]):
            name = tool.get("function", tool).get("name", tool.get("type", ""))
            text = "" if tool.get("defer_loading") else unmarked(tool)
            yield Item("system", "tool", text, tool, f"tools.{index}", name=name)


def read_messages(request: Json) -> View:
    view = View("messages", request, (request.get("output_config") or {}).get("effort"))
    system = [item for item in parts("system", request.get("system"), "system") if not is_attribution(item)]
    view.head = [*definitions(request.get("tools")), *system]
    for number, message in enumerate(request["messages"]):
        if settings := message.get("output_config"):
            view.effort = settings.get("effort", view.effort)
            # They are part of the message, so a change to them is an edit of history.
            view.items.append(Item("system", "other", "", settings, f"messages.{number}", opaque=canonical(settings)))
        for index, block in enumerate(blocks(message["content"])):
            view.items.append(read_block(message["role"], block, f"messages.{number}.content.{index}"))
    return view


def is_attribution(item: Item) -> bool:
    return item.path == "system.0" and item.text.startswith(ATTRIBUTION)


def read_block(role: str, block: Json, path: str) -> Item:
    match block["type"]:
        case "text":
            return Item(role, "text", block["text"], block, path)
        case "thinking" | "redacted_thinking":
            return Item(role, "reasoning", block.get("thinking", ""), block, path, opaque=block.get("signature", ""))
        case "tool_use":
            return Item(role, "call", canonical(block["input"]), block, path, block["id"], block["name"])
        case "tool_result":
            item = with_content(role, "result", block.get("content"), block, path, block["tool_use_id"])
            item.opaque += "error" if block.get("is_error") else ""
            return item
    return with_content(role, "other", [block], block, path)


def read_responses(request: Json) -> View:
    view = View("responses", request, (request.get("reasoning") or {}).get("effort"))
    view.head = [*definitions(request.get("tools")), *parts("system", request.get("instructions"))]
    for each in input_items(request):
        kind = each.get("type", "message")
        if kind == "message":
            view.items += parts(each["role"], each["content"])
        elif kind == "reasoning":
            sealed = each.get("encrypted_content") or ""
            # Past its header, scripted encrypted content has four characters for each three of reasoning.
            header, _, filler = sealed.rpartition(".")
            view.items.append(Item("assistant", kind, "", each, opaque=header, opaque_size=len(filler) * 3 // 4))
        elif kind in ("function_call", "custom_tool_call"):
            arguments = each["arguments" if kind == "function_call" else "input"]
            view.items.append(Item("assistant", "call", arguments, each, id=each["call_id"], name=each["name"]))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            view.items.append(with_content("tool", "result", each["output"], each, id=each["call_id"]))
        elif "tools" in each:
            view.items += definitions(each["tools"])
        else:
            view.items.append(with_content(each.get("role", "assistant"), "other", [each], each))
    return view


def input_items(request: Json) -> list[Json]:
    given = request["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def read_chat(request: Json) -> View:
    view = View("chat", request, request.get("reasoning_effort"), list(definitions(request.get("tools"))))
    for message in request["messages"]:
        role = message["role"]
        if role == "tool":
            view.items.append(with_content(role, "result", message["content"], message, id=message["tool_call_id"]))
            continue
        if message.get("reasoning_content"):
            view.items.append(Item(role, "reasoning", message["reasoning_content"], message))
        view.items += parts(role, message.get("content"))
        for call in message.get("tool_calls") or []:
            function = call["function"]
            view.items.append(Item(role, "call", function["arguments"], call, id=call["id"], name=function["name"]))
    return view
