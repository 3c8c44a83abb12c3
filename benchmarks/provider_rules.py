"""The shapes of request that the real providers refuse. Each check raises `Refused` with the provider's own error.

What they ask of signed and encrypted reasoning is in provider_reasoning.py.
"""

from itertools import groupby, takewhile

from provider import Json
from provider_cache import marks
from provider_errors import anthropic, openai
from provider_view import View, blocks

MAX_MARKS = 4


def check_messages(view: View) -> None:
    messages = view.request["messages"]
    if not messages:
        raise anthropic("messages: at least one message is required")
    check_content(view)
    check_system_messages(messages)
    check_tool_results(messages)
    check_marks(view)
    if messages[-1]["role"] == "assistant":
        prefill = "This model does not support assistant message prefill."
        raise anthropic(f"{prefill} The conversation must end with a user message.")
    if len(set(view.tools)) < len(view.tools):
        raise anthropic("tools: Tool names must be unique.")
    choice = view.request.get("tool_choice") or {}
    if choice.get("type") == "tool" and choice["name"] not in view.tools:
        raise anthropic(f"Tool '{choice['name']}' not found in provided tools")
    if choice.get("type") == "any" and not view.tools:
        raise anthropic("tool_choice.any may only be specified while providing tools")


def is_directive(message: Json) -> bool:
    """A system message that only changes a setting, and may stand anywhere."""
    return message["role"] == "system" and message["content"] == [] and "output_config" in message


def check_content(view: View) -> None:
    for number, message in enumerate(view.request["messages"]):
        role, content = message["role"], message["content"]
        if not content and not is_directive(message):
            wording = {
                "user": "user messages must have non-empty content",
                "system": "system content must contain at least one block",
                "assistant": "all messages must have non-empty content except for the optional final assistant message",
            }
            raise anthropic(f"messages.{number}: {wording[role]}")
        if role == "assistant" and blocks(content)[-1]["type"] == "thinking":
            raise anthropic(f"messages.{number}: The final block in an assistant message cannot be `thinking`.")
    calls = set()
    for item in view.prompt:
        inner = item.raw.get("content") if item.kind == "result" else [item.raw] if item.kind == "text" else None
        for index, block in enumerate(inner if isinstance(inner, list) else []):
            if block["type"] == "text" and (not block["text"] or block["text"].isspace()):
                problem = "contain non-whitespace text" if block["text"] else "be non-empty"
                raise anthropic(f"{item.path.split('.')[0]}: text content blocks must {problem}")
            if block["type"] == "tool_reference" and block["tool_name"] not in view.tools:
                raise anthropic(f"Tool reference '{block['tool_name']}' not found in available tools")
            if item.kind == "result" and block.get("cache_control"):
                raise anthropic(
                    f"{item.path}.tool_result.content.{index}.cache_control: cache_control may not be specified "
                    "within `tool_result.content`. Instead, place it directly on `tool_result`"
                )
        if item.kind == "result" and item.raw.get("is_error") and not item.raw.get("content"):
            raise anthropic(f"{item.path}.tool_result: content cannot be empty if `is_error` is true")
        if item.kind == "call":
            if item.id in calls:
                raise anthropic(f"{item.path}: `tool_use` ids must be unique")
            calls.add(item.id)


def turns(messages: list[Json]) -> list[tuple[str, list[int]]]:
    """Each run of messages of one role, which the API reads as one turn: the role, and their numbers."""
    numbers = (number for number, message in enumerate(messages) if not is_directive(message))
    return [(role, list(run)) for role, run in groupby(numbers, lambda number: str(messages[number]["role"]))]


def check_system_messages(messages: list[Json]) -> None:
    runs = turns(messages)
    for at, (role, numbers) in enumerate(runs):
        if role != "system":
            continue
        if at == 0:
            raise anthropic(
                f"messages.{numbers[0]}: use the top-level 'system' parameter for the initial system prompt"
            )
        if runs[at - 1][0] != "user":
            allowed = "a 'user' message or an 'assistant' message ending in a server tool result"
            raise anthropic(f"messages.{numbers[0]}: role 'system' must follow {allowed}")
        if at + 1 < len(runs) and runs[at + 1][0] != "assistant":
            allowed = "an 'assistant' message or end the array"
            raise anthropic(f"messages.{numbers[-1]}: role 'system' must precede {allowed}")


def check_tool_results(messages: list[Json]) -> None:
    waiting: list[str] = []
    asked_at = 0
    for role, numbers in [*turns(messages), ("end", [])]:
        content = [(n, index, block) for n in numbers for index, block in enumerate(blocks(messages[n]["content"]))]
        answered = set()
        for number, index, block in content:
            if block["type"] != "tool_result":
                continue
            id, path = block["tool_use_id"], f"messages.{number}.content.{index}"
            if id not in waiting or role != "user":
                raise anthropic(
                    f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block "
                    "must have a corresponding `tool_use` block in the previous message."
                )
            if id in answered:
                found = f"Found multiple `tool_result` blocks with id: {id}"
                raise anthropic(f"{path}: each tool_use must have a single result. {found}")
            answered.add(id)
        # Results count only while no other block has come before them.
        leading = takewhile(lambda block: block["type"] == "tool_result", (block for _, _, block in content))
        in_place = {block["tool_use_id"] for block in leading}
        if missing := [id for id in waiting if id not in in_place]:
            raise anthropic(
                f"messages.{asked_at}: `tool_use` ids were found without `tool_result` blocks immediately after: "
                f"{', '.join(missing)}. Each `tool_use` block must have a corresponding `tool_result` block in the "
                "next message."
            )
        waiting = [block["id"] for _, _, block in content if block["type"] == "tool_use"]
        asked_at = numbers[-1] if numbers else 0


def check_marks(view: View) -> None:
    prompt, found = view.prompt, marks(view)
    if len(found) > MAX_MARKS:
        raise anthropic(f"A maximum of {MAX_MARKS} blocks with cache_control may be provided. Found {len(found)}.")
    after_short = False
    for at, ttl in found.items():
        item = prompt[at]
        if item.kind == "reasoning":
            raise anthropic(f"{item.path}.{item.raw['type']}.cache_control: Extra inputs are not permitted")
        if ttl == "1h" and after_short:
            raise anthropic(
                f"{item.path}.cache_control.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' "
                "cache_control block. Note that blocks are processed in the following order: `tools`, `system`, "
                "`messages`."
            )
        after_short |= ttl == "5m"


def check_responses(view: View) -> None:
    waiting: dict[str, str] = {}
    called = set()
    for item in view.items:
        if item.kind not in ("call", "result"):
            continue
        kind = "custom tool call" if item.raw["type"].startswith("custom") else "function call"
        if item.kind == "call":
            waiting[item.id] = kind
            called.add((item.id, kind))
        elif (item.id, kind) in called:
            waiting.pop(item.id, None)
        else:
            raise openai(f"No tool call found for {kind} output with call_id {item.id}.", "input")
    for id, kind in waiting.items():
        raise openai(f"No tool output found for {kind} {id}.", "input")
    ids = set()
    for each in view.request["input"] if isinstance(view.request["input"], list) else []:
        if each.get("id") and each["id"] in ids:
            advice = "Remove duplicate items from your input and try again."
            raise openai(f"Duplicate item found with id {each['id']}. {advice}", "input")
        ids.add(each.get("id"))
    choice = view.request.get("tool_choice")
    if isinstance(choice, dict) and "name" in choice and choice["name"] not in view.tools:
        raise openai(f"Tool choice '{choice['name']}' not found in 'tools' parameter.", "tool_choice")
    if choice == "required" and not view.tools:
        raise openai("Tool choice 'required' must be specified with 'tools' parameter.", "tool_choice")


def empty_array(param: str) -> Exception:
    expected = "Expected an array with minimum length 1, but got an empty array instead."
    return openai(f"Invalid '{param}': empty array. {expected}", param, "empty_array")


def check_chat(view: View, needs_reasoning: bool) -> None:
    """With `needs_reasoning`, it is a server like DeepSeek's, which wants its reasoning back with each call."""
    for name in ("messages", "tools"):
        if view.request.get(name) == []:
            raise empty_array(name)
    for name in ("tool_choice", "parallel_tool_calls"):
        if view.request.get(name) is not None and not view.tools:
            raise openai(f"Invalid value for '{name}': '{name}' is only allowed when 'tools' are specified.", name)
    choice = view.request.get("tool_choice")
    if isinstance(choice, dict) and "function" in choice and (name := choice["function"]["name"]) not in view.tools:
        problem = f"no function named '{name}' was specified in the 'tools' parameter."
        raise openai(f"Invalid value for 'tool_choice': {problem}", "tool_choice")
    waiting: list[str] = []
    messages: list[Json] = [*view.request["messages"], {"role": "end", "content": ""}]
    for number, message in enumerate(messages):
        where = f"messages.[{number}]"
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                # The misspelling is OpenAI's.
                problem = "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
                raise openai(f"Invalid parameter: {problem}", f"{where}.role")
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            raise openai(
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}",
                f"{where}.role",
            )
        if message.get("tool_calls") == []:
            raise empty_array(f"messages[{number}].tool_calls")
        waiting = [call["id"] for call in message.get("tool_calls") or []]
        if message.get("content") is None and not waiting:
            raise openai("Invalid value for 'content': expected a string, got null.", f"{where}.content")
        if waiting and needs_reasoning and message.get("reasoning_content") is None:
            problem = "The `reasoning_content` in the thinking mode must be passed back to the API."
            raise openai(problem, None, "invalid_request_error")
