"""A spec as a Harbor agent: `harbor run -a harnest_harbor:Harnest --ak spec=best.toml --ak config=harnest.toml`."""

import asyncio
import json
import tomllib
from importlib import metadata
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.trial.trial import Trial

from harnest_harbor.line import LINE_BYTES, Message, act, serve

#: How long harnest gets to write down what it spent, once Harbor's timeout has cut it off.
GRACE_SECONDS = 30


class Harnest(BaseAgent):
    """harnest runs on the host, where the keys are. Only its commands go to the environment."""

    def __init__(
        self, *args: Any, spec: str, config: str | None = None, binary: str = "harnest", **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._command = [binary, "harbor-agent", spec, *(["--config", config] if config else [])]

    @staticmethod
    def name() -> str:
        return "harnest"

    def version(self) -> str:
        return metadata.version("harnest-harbor")

    async def setup(self, environment: BaseEnvironment) -> None:
        """Nothing is installed."""

    async def vet(self, task: Path) -> None:
        """Fails if the task asks for more of the host than the config allows."""
        flags = ["--logs", str(self.logs_dir), "--vet", str(task)]
        process = await asyncio.create_subprocess_exec(*self._command, *flags, stderr=asyncio.subprocess.PIPE)
        _, complaint = await process.communicate()
        if process.returncode:
            raise PermissionError(complaint.decode(errors="replace").strip())

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        started = False

        async def handle(request: Message) -> Message:
            nonlocal started
            if request["op"] == "start":
                if started:
                    raise RuntimeError("Harbor gives an agent one environment")
                started = True
            return {} if request["op"] in ("hello", "start", "stop") else await act(environment, request)

        self.logs_dir.mkdir(parents=True, exist_ok=True)
        log, pipe = self.logs_dir / "harnest.log", asyncio.subprocess.PIPE
        task = self.logs_dir / "task.json"
        task.write_text(
            json.dumps({"instruction": instruction, "check": visible_check(environment.environment_dir.parent)})
        )
        flags = ["--logs", str(self.logs_dir), *(["--model", self.model_name] if self.model_name else [])]
        with log.open("wb") as errors:
            process = await asyncio.create_subprocess_exec(
                *self._command, *flags, stdin=pipe, stdout=pipe, stderr=errors, limit=LINE_BYTES
            )
        assert process.stdin and process.stdout
        try:
            await serve(process.stdout, process.stdin.write, handle)
        finally:
            process.stdin.close()
            try:
                await asyncio.wait_for(process.wait(), GRACE_SECONDS)
            except TimeoutError:
                process.kill()
            self._report(context)
        if process.returncode:
            raise RuntimeError(f"harnest failed: {log.read_text(errors='replace')[-2000:]}")

    def _report(self, context: AgentContext) -> None:
        trajectory = self.logs_dir / "trajectory.json"
        if trajectory.exists():
            totals = json.loads(trajectory.read_text())["final_metrics"]
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_cache_tokens = totals["total_cached_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.cost_usd = totals.get("total_cost_usd")


_set_up_environment = Trial._setup_agent_environment


async def _vet_then_set_up(trial: Trial) -> None:
    if isinstance(trial.agent, Harnest):
        await trial.agent.vet(trial.task.task_dir)
    await _set_up_environment(trial)


# Harbor starts a task's compose file before it calls its agent, and offers an agent no earlier hook.
Trial._setup_agent_environment = _vet_then_set_up  # type: ignore[method-assign, assignment]


def visible_check(task: Path) -> str | None:
    settings = tomllib.loads((task / "task.toml").read_text(encoding="utf-8-sig"))
    check: str | None = settings.get("metadata", {}).get("harnest", {}).get("check")
    return check
