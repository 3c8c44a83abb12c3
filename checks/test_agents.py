"""Real Claude Code, Codex and mini-swe-agent, as `harnest init --agent` sets them up, against a scripted provider."""

import json
import re
import tomllib
from pathlib import Path

import provider as scripted
import pytest
from harbor.models.trajectories import Trajectory
from loopback import run, solution, write_tasks
from provider import PING, provider

ANTHROPIC = "provider = 'anthropic'\nname = 'claude-opus-5-5'"
OPENAI = "name = 'gpt-6-astra'"
AGENTS = [
    ("claude-code", ANTHROPIC),
    ("codex", OPENAI),
    ("mini-swe-agent", "name = 'some-model'"),
    ("mini-swe-agent", ANTHROPIC),
]
JOB = ["echo 7 > out.txt; ls out.txt", "cat nope; exit 3", "cat out.txt"]

PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: patched\n+yes\n*** End Patch\nEND"

# All that may differ between two runs of one job.
VARYING = {
    "a UUID": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "Claude Code's id for a new machine": r'device_id\\":\\"[0-9a-f]{64}',
    "the time at which Codex began": r'turn_started_at_unix_ms\\":[0-9]+',
    "the time that Codex's command took": r"Wall time:? [0-9.]+",
}
# The key, and what belongs to one connection.
OWN_HEADERS = {"authorization", "x-api-key", "host", "connection", "accept-encoding", "content-length"}

# Starts the provider beside the agent, so that both runs have the same sandbox and only one has the gateway.
BESIDE = """
import json, os, subprocess, sys
from provider import provider
with provider(lambda _: json.loads(os.environ["JOB"])) as seen:
    urls = {"OPENAI_BASE_URL": seen.url, "OPENAI_API_BASE": seen.url, "ANTHROPIC_BASE_URL": seen.url[:-3]}
    subprocess.run(["bash", "-c", os.environ["AGENT"]], env={**os.environ, **urls}, check=True)
json.dump([seen.requests, seen.early], open("seen.json", "w"))
"""


def init(project, agent, table, url, tasks=1, more=""):
    write_tasks(project / "tasks", tasks)
    run(project, "harnest", "init", "--agent", agent, "--tasks", "tasks")
    config = f"harness = 'harness.toml'\ntasks = 'tasks'\n[models.default]\n{table}\nbase_url = '{url}'\n{more}"
    (project / "harnest.toml").write_text(config)


def work(project, spec, folder, accepted=True):
    (project / folder).mkdir()
    flags = ["--workspace", folder, "--instruction", "Write 7 to out.txt.", "--apply", "--json"]
    result = json.loads(run(project, "harnest", "run", spec, *flags, status=0 if accepted else 1))
    written = [path.read_text() for path in (project / folder).glob("out.txt")]
    assert written == (["7\n"] if accepted else []), result
    assert result["accepted"] == accepted, result
    return result


def without_gateway(project, job):
    (node,) = tomllib.loads((project / "harness.toml").read_text())["nodes"]
    command = node["with"]["command"]
    for name, (first, *_) in node["tune"].items():
        command = command.replace(f"{{{name}}}", str(first))
    files = {"provider.py": Path(scripted.__file__).read_text(), "beside.py": BESIDE}
    start = "".join(f"cat > /tmp/{name} <<'END'\n{text}END\n" for name, text in files.items())
    settings = {"install": node["with"]["install"], "command": f"{start}python3 /tmp/beside.py"}
    variables = {**node["with"]["env"], "AGENT": command, "JOB": json.dumps(job)}
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    lines += [f"env.{name} = {json.dumps(value)}" for name, value in variables.items()]
    (project / "direct.toml").write_text("[[nodes]]\nid = 'agent'\nuses = 'cli'\n[nodes.with]\n" + "\n".join(lines))
    assert work(project, "direct.toml", "direct")["model_calls"]["live"] == 0
    return json.loads((project / "direct/seen.json").read_text())


def comparable(request):
    headers = sorted((name, value) for name, value in request["headers"].items() if name not in OWN_HEADERS)
    # Codex keeps these in a hash map, whose order is another each time.
    body = {**request["body"], "client_metadata": sorted(request["body"].get("client_metadata", {}).items())}
    text = json.dumps([request["path"], headers, body], indent=1)
    return re.sub("|".join(VARYING.values()), "*", text).splitlines()


@pytest.mark.parametrize(("agent", "table"), AGENTS)
def test_the_provider_receives_the_same_requests_with_the_gateway_as_without(tmp_path, agent, table):
    streams = agent != "mini-swe-agent"
    job = JOB + [PING] * streams + [PATCH] * (agent == "codex")
    with provider(lambda _: job) as seen:
        init(tmp_path, agent, table, seen.url)
        result = work(tmp_path, "harness.toml", "through")
        direct, early = without_gateway(tmp_path, job)
    assert len(seen.requests) == len(direct) == len(job) + 1 == result["model_calls"]["live"]
    for through, alone in zip(seen.requests, direct, strict=True):
        assert comparable(through) == comparable(alone)
    assert result["accepted"] and (tmp_path / "through/patched").exists() == (agent == "codex")
    assert seen.early == early == streams, "the agent acts on a stream before its last event is sent"
    assert result["cost"] == sum(len(json.dumps(request["body"])) // 4 + 20 for request in seen.requests)

    trace = json.loads(run(tmp_path, "harnest", "show", result["out"], "workspace", "--json"))["runs"][0]["trace"]
    failed = [command for command in trace[0]["commands"] if "cat nope" in command["command"]]
    assert len(failed) == 1 and "No such file" in failed[0]["output"] and failed[0]["tool"]
    atif = Trajectory.model_validate_json(run(tmp_path, "harnest", "show", result["out"], "workspace", "--atif"))
    (step,) = [step for step in atif.steps if "cat nope" in str(step.tool_calls) and step.llm_call_count]
    assert "No such file" in step.observation.results[0].content


@pytest.mark.parametrize(("agent", "table"), AGENTS[:3])
def test_it_gets_past_a_broken_stream_and_its_bundle_replays_with_no_live_call(tmp_path, agent, table):
    with provider(lambda text: ["date +%N", solution(text)]) as seen:
        seen.breaks = (3,)
        init(tmp_path, agent, table, seen.url, tasks=7, more="[search]\nmoves = []\n[holdout]\nshare = 0.7")
        study = json.loads(run(tmp_path, "harnest", "optimize", "--out", "study", "--jobs", 2, "--json"))
        assert study["candidates"][0]["quality"] == 1
        run(tmp_path, "harnest", "export", "study", "--out", "bundle")
        calls = len(seen.requests)
        replayed = json.loads(run(tmp_path, "harnest", "replay", "bundle", "--jobs", 2, "--json"))
        assert calls == 6 + (agent != "mini-swe-agent"), "each that streams asks once more"
        assert (replayed["same"], replayed["trials"], len(seen.requests)) == (True, 2, calls)
    assert len(replayed["changes"]) == 2 and all(re.search("is now .*[0-9]", each) for each in replayed["changes"])


@pytest.mark.parametrize(
    ("agent", "table", "path"),
    [
        ("claude-code", "name = 'some-model'", "/v1/chat/completions"),
        ("claude-code", f"{OPENAI}\napi = 'responses'", "/v1/responses"),
        ("codex", ANTHROPIC, "/v1/messages"),
    ],
)
def test_it_does_its_job_through_another_api_and_the_reasoning_goes_back(tmp_path, agent, table, path):
    with provider(lambda _: JOB) as seen:
        init(tmp_path, agent, table, seen.url)
        work(tmp_path, "harness.toml", "through")
    assert [request["path"] for request in seen.requests] == [path] * 4
    last = json.dumps(seen.requests[-1]["body"])
    assert all(scripted.Turn(number, None, 0).signature in last for number in (1, 2, 3))
    assert "billing-header" not in last


def test_mini_swe_agent_at_its_limit_on_steps_is_not_accepted(tmp_path):
    with provider(lambda _: JOB) as seen:
        init(tmp_path, *AGENTS[2], seen.url)
        spec = tmp_path / "harness.toml"
        spec.write_text(spec.read_text().replace("steps = [0,", "steps = [2,"))
        work(tmp_path, "harness.toml", "through", accepted=False)
    assert len(seen.requests) == 2
