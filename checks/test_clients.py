"""OpenAI's and Anthropic's own clients against the gateway, and their own types against what it sends a provider."""

import json
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Messages
from loopback import run, write_tasks
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Chat
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Responses
from provider import Turn, provider
from pydantic import ConfigDict, TypeAdapter

TABLES = {"messages": "provider = 'anthropic'", "responses": "api = 'responses'", "chat": "api = 'chat'"}
TYPES = {"messages": Messages, "responses": Responses, "chat": Chat}
PINS = " ".join(f"{name}=={version(name)}" for name in ("anthropic", "openai"))
INSTALL = f'python3 -m venv "$PREFIX" && "$PREFIX/bin/pip" install --quiet {PINS}'
AGENT = Path(__file__).with_name("clients.py").read_text()


def trial(project, served, seen, node):
    write_tasks(project / "tasks", 1)
    (project / "harnest.toml").write_text(f"[models.default]\nname = 'm'\nbase_url = '{seen.url}'\n{TABLES[served]}")
    (project / "spec.toml").write_text(f"[[nodes]]\nid = 'agent'\n{node}")
    result = json.loads(run(project, "harnest", "run", "spec.toml", "--tasks", "tasks", "--out", "out", "--json"))
    shown = run(project, "harnest", "show", "out", "run")
    assert result["quality"] == 1 and result["trials"][0]["attempts"][0]["accepted"], shown
    assert result["cost"] == sum(len(json.dumps(request["body"])) // 4 + 20 for request in seen.requests)


def assert_fits(api, body):
    schema = TypeAdapter(list[TYPES[api]], config=ConfigDict(arbitrary_types_allowed=True)).json_schema()
    jsonschema.Draft202012Validator(schema).validate([body])
    assert set(body) <= set(TYPES[api].__annotations__)


@pytest.mark.parametrize("served", TABLES)
@pytest.mark.parametrize("spoken", TABLES)
def test_each_client_works_with_each_provider_whole_and_streamed(tmp_path, spoken, served):
    runs = "\n".join(f"python3 /tmp/clients.py {spoken} {how} || exit" for how in ("whole", "stream"))
    command = f"cat > /tmp/clients.py <<'END'\n{AGENT}END\n{runs}"
    settings = f"install = {json.dumps(INSTALL)}, command = {json.dumps(command)}, max_output = 9000"
    with provider(lambda _: ["echo word-0 > out.txt", "cat out.txt"]) as seen:
        trial(tmp_path, served, seen, f"uses = 'cli'\nwith = {{ {settings} }}")
    assert len(seen.requests) == 6
    for request in (seen.requests[2], seen.requests[5]):
        sent = json.dumps(request["body"])
        assert all(part in sent for part in ("Be brief.", "xhigh", "UElYRUw=", "word-0\\n", Turn(1, None, 0).signature))
        if spoken != served:
            assert_fits(served, request["body"])


@pytest.mark.parametrize("served", TABLES)
def test_the_built_in_agent_asks_as_the_providers_types_say(tmp_path, served):
    with provider(lambda _: ["echo word-0 > out.txt"]) as seen:
        trial(tmp_path, served, seen, "uses = 'agent'\nwith = { tools = true, reasoning = 'max', max_tokens = 999 }")
    assert Turn(1, None, 0).signature in json.dumps(seen.requests[-1]["body"])
    assert_fits(served, seen.requests[-1]["body"])
