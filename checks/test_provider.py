"""The strict scripted provider refuses what the real ones refuse, and bills as their caches do."""

import copy
import json
import re
import urllib.error
import urllib.request

import pytest
from provider import APIS, SUBMIT, Refused
from provider_cache import Cache
from provider_strict import Reply, Strict, commands, strict
from provider_view import read

MESSAGES, RESPONSES, CHAT = APIS
MARK = {"cache_control": {"type": "ephemeral"}}
LONG_MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
USER = {"role": "user", "content": "Go on."}
SYSTEM = {"role": "system", "content": "Be brief."}


def history(request):
    return request.get("messages", request.get("input"))


def opening(path, task="Do it. " * 1000):
    user = {"role": "user", "content": task}
    if path == MESSAGES:
        return {"model": "a", "system": "Work.", "tools": [{"name": "bash"}, {"name": "idle"}], "messages": [user]}
    if path == RESPONSES:
        return {"model": "a", "store": False, "tools": [{"type": "function", "name": "bash"}], "input": [user]}
    return {"model": "a", "tools": [{"type": "function", "function": {"name": "bash"}}], "messages": [user]}


def step(provider, path, request, result="ok " * 400):
    """Asks once, and appends the reply and its call's result."""
    whole, _ = APIS[path](provider.answer(path, request), request["model"])
    if path == MESSAGES:
        block = {"type": "tool_result", "tool_use_id": whole["content"][-1]["id"], "content": result}
        added = [{"role": "assistant", "content": whole["content"]}, {"role": "user", "content": [block]}]
    elif path == RESPONSES:
        id = whole["output"][-1]["call_id"]
        added = [*whole["output"], {"type": "function_call_output", "call_id": id, "output": result}]
    else:
        message = whole["choices"][0]["message"]
        added = [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result}]
    history(request).extend(added)
    return whole


def job(path, steps=3, more=None, **settings):
    provider = Strict(model=lambda view: Reply(command=f"echo {view.step}"), **settings)
    request = opening(path) | copy.deepcopy(more or {})
    for _ in range(steps):
        step(provider, path, request)
    return provider, request


def blocks(request, number):
    return request["messages"][number]["content"]


def mark(request, *marks):
    for number, each in enumerate(marks, 1):
        blocks(request, number)[-1].update(each)


def unthink(request, *numbers):
    for number in numbers:
        blocks(request, number).pop(0)


def text(words, **more):
    return {"type": "text", "text": words, **more}


REFUSED = [
    (MESSAGES, lambda r: history(r).pop(2), "messages.2: `tool_use` ids were found without"),
    (MESSAGES, lambda r: history(r).pop(), "`tool_use` ids were found without"),
    (MESSAGES, lambda r: history(r).pop(5), "unexpected `tool_use_id`"),
    (MESSAGES, lambda r: blocks(r, 6).insert(0, text("First.")), "immediately after"),
    (MESSAGES, lambda r: blocks(r, 6).extend(blocks(r, 6)), "a single result"),
    (MESSAGES, lambda r: history(r).extend(history(r)[-2:]), "ids must be unique"),
    (MESSAGES, lambda r: blocks(r, 6).append(text("")), "must be non-empty"),
    (MESSAGES, lambda r: blocks(r, 6).append(text(" ")), "non-whitespace"),
    (MESSAGES, lambda r: blocks(r, 6)[0].update(content=[text("")]), "must be non-empty"),
    (MESSAGES, lambda r: blocks(r, 6)[0].update(content="", is_error=True), "cannot be empty"),
    (MESSAGES, lambda r: blocks(r, 6).clear(), "non-empty content"),
    (MESSAGES, lambda r: history(r).append({"role": "assistant", "content": "So"}), "prefill"),
    (MESSAGES, lambda r: blocks(r, 5).reverse(), "cannot be `thinking`"),
    (MESSAGES, lambda r: mark(r, *[MARK] * 5), "Found 5."),
    (MESSAGES, lambda r: (mark(r, *[MARK] * 4), r.update(MARK)), "Found 5."),
    (MESSAGES, lambda r: blocks(r, 1)[0].update(MARK), "thinking.cache_control"),
    (MESSAGES, lambda r: blocks(r, 6)[0].update(content=[text("ok", **MARK)]), "directly on `tool_result`"),
    (MESSAGES, lambda r: mark(r, MARK, LONG_MARK), "must not come after"),
    (MESSAGES, lambda r: history(r).insert(0, SYSTEM), "top-level 'system'"),
    (MESSAGES, lambda r: history(r).insert(6, SYSTEM), "must follow"),
    (MESSAGES, lambda r: history(r).extend([SYSTEM, USER]), "must precede"),
    (MESSAGES, lambda r: r.update(tool_choice={"type": "tool", "name": "gone"}), "not found in provided tools"),
    (MESSAGES, lambda r: blocks(r, 6)[0].update(content=[{"type": "tool_reference", "tool_name": "x"}]), "Tool ref"),
    (MESSAGES, lambda r: history(r).insert(1, SYSTEM | {"content": [], "output_config": {"effort": "low"}}), "bound"),
    (MESSAGES, lambda r: r.update(system="Play."), "messages.1.content.0: .* different conversation"),
    (MESSAGES, lambda r: r["tools"].pop(), "messages.1.content.0: .* different conversation"),
    (MESSAGES, lambda r: blocks(r, 2)[0].update(content="masked"), "messages.3.content.0: .* different conv"),
    (MESSAGES, lambda r: unthink(r, 3), "messages.5.content.0: .* different conversation"),
    (MESSAGES, lambda r: blocks(r, 1)[0].update(thinking="Other."), "in `thinking` block$"),
    (MESSAGES, lambda r: blocks(r, 6)[0].pop("tool_use_id"), "Field required"),
    (RESPONSES, lambda r: history(r).pop(4), "No tool output found"),
    (RESPONSES, lambda r: history(r).pop(3), "No tool call found"),
    (RESPONSES, lambda r: history(r).pop(1), "'message' was provided without its required 'reasoning' item"),
    (RESPONSES, lambda r: (history(r).pop(1), history(r).pop(1)), "'function_call' was provided without"),
    (RESPONSES, lambda r: history(r).insert(2, USER), "required following item"),
    (RESPONSES, lambda r: history(r).append(history(r)[2]), "Duplicate item"),
    (RESPONSES, lambda r: history(r)[1].update(encrypted_content="other"), "could not be verified"),
    (RESPONSES, lambda r: history(r)[1].pop("encrypted_content"), "not persisted"),
    (RESPONSES, lambda r: r.update(model="b"), "could not be verified"),
    (RESPONSES, lambda r: r.update(tool_choice={"type": "function", "name": "gone"}), "not found in 'tools'"),
    (CHAT, lambda r: history(r).pop(), "must be followed by tool messages"),
    (CHAT, lambda r: history(r).insert(2, USER), "must be followed by tool messages"),
    (CHAT, lambda r: history(r).pop(1), "must be a response to"),
    (CHAT, lambda r: history(r)[1].pop("reasoning_content"), "must be passed back"),
    (CHAT, lambda r: r.update(tools=[]), "empty array"),
    (CHAT, lambda r: r.update(tools=None, tool_choice="auto"), "only allowed when"),
    (CHAT, lambda r: r.update(tool_choice={"type": "function", "function": {"name": "gone"}}), "no function named"),
]

ACCEPTED = [
    (MESSAGES, lambda r: unthink(r, 1)),
    (MESSAGES, lambda r: unthink(r, 5)),
    (MESSAGES, lambda r: (unthink(r, 1, 3, 5), r.update(system="Play."))),
    (MESSAGES, lambda r: (unthink(r, 3, 5), blocks(r, 2)[0].update(content="masked"))),
    (MESSAGES, lambda r: mark(r, LONG_MARK, MARK, MARK, MARK)),
    (MESSAGES, lambda r: r.update(system=[text("x-anthropic-billing-header: 7"), text("Work.", **MARK)])),
    (MESSAGES, lambda r: blocks(r, 2)[0].update(content=[text(blocks(r, 2)[0]["content"])])),
    (MESSAGES, lambda r: r.update(output_config={"effort": "low"}, tools=r["tools"][::-1])),
    (MESSAGES, lambda r: r.update(model="b")),
    (
        MESSAGES,
        lambda r: r.update(system="Play.", thinking={"block_binding": {"prefix_mismatch_behavior": "drop_block"}}),
    ),
    (MESSAGES, lambda r: history(r).extend([USER, SYSTEM, SYSTEM])),
    (RESPONSES, lambda r: (history(r).pop(1), history(r)[1].pop("id"), history(r)[2].pop("id"))),
    (RESPONSES, lambda r: history(r)[4].update(output="masked")),
    (CHAT, lambda r: history(r)[1].update(reasoning_content="")),
]


@pytest.mark.parametrize(("path", "edit", "wording"), REFUSED)
def test_it_refuses(path, edit, wording):
    provider, request = job(path)
    edit(request)
    with pytest.raises(Refused):
        provider.answer(path, request)
    (refusal,) = provider.refusals
    assert re.search(wording, refusal.message) and len(provider.ledger) == 3


@pytest.mark.parametrize(("path", "edit"), ACCEPTED)
def test_it_accepts_and_the_job_goes_on(path, edit):
    provider, request = job(path)
    edit(request)
    step(provider, path, request)
    assert provider.answer(path, request).call == ("bash", {"command": "echo 5"})


def test_thinking_that_is_put_back_breaks_what_was_thought_without_it():
    provider, request = job(MESSAGES, 1)
    removed = blocks(request, 1).pop(0)
    step(provider, MESSAGES, request)
    blocks(request, 1).insert(0, removed)
    with pytest.raises(Refused, match=r"messages\.3\.content\.0"):
        provider.answer(MESSAGES, request)


def test_messages_caches_only_at_marks_for_one_model_and_from_a_minimum():
    assert not any(bill.read or bill.written for bill in job(MESSAGES)[0].ledger)
    assert not any(bill.written for bill in job(MESSAGES, more=MARK, cache=Cache(minimum=9000))[0].ledger)
    provider, request = job(MESSAGES, more=MARK)
    first, second, third = provider.ledger
    assert (first.written, second.read, third.read, third.fresh) == (first.input, first.input, second.input, 0)
    assert provider.answer(MESSAGES, request | {"model": "b"}).usage["cache_read_input_tokens"] == 0
    assert provider.ledger[-1].dropped == 3
    assert job(MESSAGES, 1, LONG_MARK)[0].ledger[0].written_1h == first.input


@pytest.mark.parametrize(("added", "hits"), [(19, True), (20, False)])
def test_messages_looks_back_20_blocks(added, hits):
    provider, request = job(MESSAGES, 0, MARK)
    provider.answer(MESSAGES, request)
    history(request).extend([USER] * added)
    provider.answer(MESSAGES, request)
    assert bool(provider.ledger[-1].read) == hits


@pytest.mark.parametrize("path", [RESPONSES, CHAT])
def test_the_automatic_cache_reads_the_longest_prefix_in_steps(path):
    provider, _ = job(path)
    first, second, third = provider.ledger
    assert (first.read, second.read, third.read) == (0, first.input // 128 * 128, second.input // 128 * 128)
    for shared, expected in ((4800, 1152), (3000, 0)):
        provider.answer(path, opening(path, ("Do it. " * 1000)[:shared] + "!" * 3000))
        assert provider.ledger[-1].read == expected


def test_the_cache_forgets_its_oldest_prefixes():
    provider, _ = job(CHAT, 0, cache=Cache(capacity=50))
    for number in (*range(30), 0):
        provider.answer(CHAT, opening(CHAT, f"{number} " * 3000))
    assert provider.ledger[-1].read == 0 and len(provider.cache.recent | provider.cache.older) < 150


@pytest.mark.parametrize("path", APIS)
def test_the_job_goes_on_from_a_summary_and_ids_never_repeat(path):
    provider, request = job(path)
    history(request).append({"role": "user", "content": "Write a summary."})
    for item in history(request) if path == MESSAGES else []:
        item["content"] = item["content"][item["role"] == "assistant" :]
    del request["tools"]
    summary = provider.answer(path, request).text
    again = [provider.answer(path, opening(path, summary)) for _ in range(2)]
    assert again[0].call == ("bash", {"command": "echo 4"}) and again[0].id != again[1].id


def test_an_agent_that_ends_by_a_command_is_given_it():
    assert Strict(model=commands(lambda _: [])).answer(CHAT, opening(CHAT, SUBMIT)).call[1] == {"command": SUBMIT}


def test_tokens_are_counted_from_text():
    request = {"model": "a", "messages": [{"role": "user", "content": [text('"\n' * 150, **MARK)]}]}
    assert Cache(chars_per_token=3).bill(read(MESSAGES, request)).input == 100


def post(url, body):
    try:
        reply = urllib.request.urlopen(url, json.dumps(body).encode())
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read().decode()


def test_an_overflow_is_worded_as_each_provider_words_it():
    wordings = {MESSAGES: "prompt is too long", RESPONSES: "exceeds the context window", CHAT: "maximum context length"}
    with strict(commands(lambda _: []), window=100) as seen:
        for path, wording in wordings.items():
            url = seen.url.removesuffix("/v1") + path
            assert post(url, opening(path, "Hello."))[0] == 200
            status, body = post(url, opening(path))
            assert status == 400 and wording in json.loads(body)["error"]["message"]
        status, body = post(f"{seen.url}/responses", opening(RESPONSES) | {"stream": True})
    assert status == 200 and re.findall("event: (.*)", body) == ["response.created", "response.failed"]
    assert len(seen.refusals) == 4
