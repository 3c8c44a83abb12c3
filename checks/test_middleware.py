"""Real Claude Code, Codex and mini-swe-agent with all nine built-ins on, in a trial and behind `harnest serve`.

The provider is scripted. It refuses invalid requests as the real ones do, and bills by a prefix cache.
"""

import json
import os
import subprocess
import tomllib
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from loopback import run
from provider_strict import Reply, strict
from test_agents import AGENTS, init, work

STEPS = 30
BRIEF = "Keep your commands short."
PRICE = "usd_per_million = { input = 1, output = 5, cache_read = 0.1, cache_write = 1.25 }"
BUDGET = "[budget]\nusd = 100\n"
HIDDEN = {"claude-code": "Read", "codex": "wait", "mini-swe-agent": "none"}
MIDDLEWARE = """middleware = [
  {{ uses = "route", with = {{ first = 2, first_model = "other", failure_effort = "high" }} }},
  {{ uses = "hide-tools", with = {{ tools = ["{hidden}"] }} }},
  {{ uses = "brief", with = {{ text = "{brief}" }} }},
  {{ uses = "clip", with = {{ max = 3000 }} }},
  {{ uses = "mask", with = {{ keep = 4, every = 7, reasoning = true }} }},
  {{ uses = "summarize", with = {{ keep = 14, above = 1000 }} }},
  {{ uses = "unloop" }},
  {{ uses = "confirm" }},
  {{ uses = "prompt-cache" }},
]
"""


def job(view):
    """Long results, then a failure three times over. It writes its result only once it is asked to verify."""
    if "Before you finish, verify" in view.text and "out.txt; echo written" not in view.text:
        return Reply(command="echo 7 > out.txt; echo written")
    if view.step > STEPS:
        return Reply()
    command = "cat nope; exit 3" if view.step in (10, 11, 12) else f"seq {view.step} 1500"
    return Reply(f"Step {view.step}. " + "I look further. " * 40, command=command)


def set_up(project, agent, table, url):
    other = table.replace("name = '", "name = 'other-")
    init(project, agent, table, url, more=f"{PRICE}\n[models.other]\n{other}\nbase_url = '{url}'\n{PRICE}\n{BUDGET}")
    spec = project / "harness.toml"
    listed = MIDDLEWARE.format(hidden=HIDDEN[agent], brief=BRIEF)
    spec.write_text(spec.read_text().replace('uses = "cli"\n', f'uses = "cli"\n{listed}'))


def assert_each_edit_arrived(seen, agent):
    assert seen.refusals == []
    calls = [request["body"] for request in seen.requests if BRIEF in json.dumps(request["body"])]
    texts = [json.dumps(body) for body in calls]
    assert len(calls) >= STEPS + 3, "the job, the held reply, the check, and the end"
    assert [body["model"].startswith("other-") for body in calls] == [True] * 2 + [False] * (len(calls) - 2)
    assert all(f'"name": "{HIDDEN[agent]}"' not in text for text in texts)
    for words in (
        "characters cut]",
        "Old output left out",
        "repeating yourself",
        "A scripted summary",
        "you finish, verify",
    ):
        assert any(words in text for text in texts), words
    # Inside Codex's tool `exec`, a command's exit code does not show.
    assert any('effort": "high"' in text for text in texts[10:13]) or agent == "codex"
    read, whole = (sum(getattr(bill, part) for bill in seen.ledger) for part in ("read", "input"))
    assert read > 0.5 * whole, "between the edits of history, the cache holds"
    return sum(bill.cost(read=0.1, write=1.25, output=5) for bill in seen.ledger) / 1e6


@contextmanager
def serving(project):
    command = ["harnest", "serve", "harness.toml", "--unattended", "--state", "state"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield "".join(server.stdout.readline() for _ in range(8))
        finally:
            server.terminate()


def work_outside_any_sandbox(project, agent, exports):
    """Runs the preset's command as a user would, with the agent that a trial has installed."""
    (node,) = tomllib.loads((project / "harness.toml").read_text())["nodes"]
    command, folder = node["with"]["command"], project / "served"
    for name, (first, *_) in node["tune"].items():
        command = command.replace(f"{{{name}}}", str(first))
    cache = Path(os.environ.get("HARNEST_CACHE", Path.home() / ".cache/harnest"))
    program = {"claude-code": "claude", "codex": "codex", "mini-swe-agent": "mini"}[agent]
    prefix = next(cache.glob(f"agents/*/*/bin/{program}")).parents[1]
    mini = f'mini() {{ {prefix}/python/bin/python3 -I {prefix}/python/bin/mini "$@"; }}\n'
    homes = {name: str(project / name) for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")}
    env = {
        **node["with"]["env"],
        **homes,
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "HARNEST_PROMPT": "Write 7 to out.txt.",
    }
    folder.mkdir()
    script = exports + mini + command.replace("/tmp/mini.json", str(project / "mini.json"))
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert (folder / "out.txt").read_text() == "7\n"


@pytest.mark.parametrize(("agent", "table"), AGENTS[:3])
def test_it_finishes_a_long_job_with_all_nine_in_a_trial_and_behind_serve(tmp_path, agent, table):
    with strict(job) as seen:
        set_up(tmp_path, agent, table, seen.url)
        result = work(tmp_path, "harness.toml", "through")
        assert result["cost"] == pytest.approx(assert_each_edit_arrived(seen, agent))
        shown = run(tmp_path, "harnest", "show", result["out"], "workspace")
        for words in ("mask at step 11", "reply to summarize", "reply that the agent did not get"):
            assert words in shown

        seen.requests.clear()
        seen.ledger.clear()
        with serving(tmp_path) as exports:
            work_outside_any_sandbox(tmp_path, agent, exports)
            variables = dict(
                line.removeprefix("export ").split("=", 1) for line in exports.replace("'", "").splitlines()
            )
            key = {"x-api-key": variables["ANTHROPIC_API_KEY"]}
            asked = urllib.request.Request(f"{variables['ANTHROPIC_BASE_URL']}/spent", headers=key)
            served = json.load(urllib.request.urlopen(asked))
        assert served["spent"]["usd"] == pytest.approx(assert_each_edit_arrived(seen, agent))


def test_codex_which_gives_up_at_an_overflow_gets_past_one_with_mask(tmp_path):
    def long_job(view):
        return Reply(command={9: "echo 7 > out.txt", 10: None}.get(view.step, f"seq {view.step} 3000"))

    with strict(long_job, window=25_000) as seen:
        init(tmp_path, *AGENTS[1], seen.url)
        work(tmp_path, "harness.toml", "alone", accepted=False)
        spec = tmp_path / "harness.toml"
        spec.write_text(spec.read_text().replace('uses = "cli"\n', 'uses = "cli"\nmiddleware = [{ uses = "mask" }]\n'))
        work(tmp_path, "harness.toml", "masked")
    assert len(seen.refusals) > 1 and all("context window" in refusal.message for refusal in seen.refusals)
