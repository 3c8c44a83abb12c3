"""What `--runner harbor` starts. Each of harnest's sandboxes is a Harbor trial whose agent only passes commands on."""

import asyncio
import contextlib
import os
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.environment_type import EnvironmentType
from harbor.models.trial.config import AgentConfig, EnvironmentConfig, TaskConfig, TrialConfig
from harbor.models.trial.result import TrialResult
from harbor.trial.trial import Trial

from harnest_harbor.line import LINE_BYTES, Message, act, serve

#: harnest keeps the agent's time limit itself, and does not count the wait for a rate limit.
AGENT_TIME = 1000.0
#: With these, the verifier ran and gave no reward. Any other exception is a fault of the infrastructure.
UNGRADED = ("Reward", "VerifierTimeout", "VerifierOutput")
LOG_VARIABLES = re.compile(rb"\$\{?(HOST|ENV)_(VERIFIER_LOGS|AGENT_LOGS|ARTIFACTS)_PATH")


@dataclass
class OpenTrial:
    environment: asyncio.Future[BaseEnvironment] = field(default_factory=asyncio.Future)
    done: asyncio.Event = field(default_factory=asyncio.Event)


OPEN_TRIALS: dict[int, OpenTrial] = {}


class Relay(BaseAgent):
    """Holds its environment open until harnest asks for the reward."""

    def __init__(self, *args: Any, sandbox: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._trial = OPEN_TRIALS[sandbox]

    @staticmethod
    def name() -> str:
        return "harnest"

    def version(self) -> None:
        return None

    async def setup(self, environment: BaseEnvironment) -> None:
        """Nothing is installed."""

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        self._trial.environment.set_result(environment)
        await self._trial.done.wait()


class Runner:
    def __init__(self) -> None:
        self._environment = EnvironmentConfig()
        self._trials: dict[int, asyncio.Task[TrialResult]] = {}

    async def handle(self, request: Message) -> Message:
        if request["op"] == "hello":
            kind = EnvironmentType(request["environment"])
            self._environment = EnvironmentConfig(type=kind, force_build=request["force_build"])
            return {}
        number = request["sandbox"]
        match request["op"]:
            case "start":
                return await self._start(number, Path(request["task"]))
            case "grade":
                OPEN_TRIALS[number].done.set()
                return graded(await asyncio.shield(self._trials[number]))
            case "stop":
                await self._stop(number)
                return {}
        return await act(OPEN_TRIALS[number].environment.result(), request)

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._trials)))

    async def _start(self, number: int, task: Path) -> Message:
        opened = OPEN_TRIALS[number] = OpenTrial()
        trial = self._trials[number] = asyncio.create_task(self._run(number, task))
        waited: list[asyncio.Future[Any]] = [opened.environment, trial]
        await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
        return {} if opened.environment.done() else {"error": failure(trial.result())}

    async def _run(self, number: int, task: Path) -> TrialResult:
        with tempfile.TemporaryDirectory(prefix="harnest-", ignore_cleanup_errors=True) as folder:
            config = TrialConfig(
                task=TaskConfig(path=task),
                trials_dir=Path(folder),
                agent=AgentConfig(import_path=f"{__name__}:Relay", kwargs={"sandbox": number}),
                environment=with_log_mounts(self._environment, task),
                agent_timeout_multiplier=AGENT_TIME,
            )
            result: TrialResult = await (await Trial.create(config)).run()
            return result

    async def _stop(self, number: int) -> None:
        trial = self._trials.get(number)
        if trial:
            if not trial.cancelling():
                trial.cancel()
            with contextlib.suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(trial)
            self._trials.pop(number, None)
            OPEN_TRIALS.pop(number, None)


def with_log_mounts(environment: EnvironmentConfig, task: Path) -> EnvironmentConfig:
    """On Docker, Harbor sets the variables of its log mounts only when it is told to mount the logs."""
    files = task.glob("*/docker-compose.yaml")
    if environment.type == EnvironmentType.DOCKER and any(LOG_VARIABLES.search(it.read_bytes()) for it in files):
        return environment.model_copy(update={"kwargs": {"auto_mounting": True}})
    return environment


def failure(result: TrialResult) -> str:
    error = result.exception_info
    return f"{error.exception_type}: {error.exception_message}" if error else "the trial ended with no result"


def graded(result: TrialResult) -> Message:
    if result.verifier_result and result.verifier_result.rewards:
        return {"rewards": result.verifier_result.rewards}
    return {"note" if failure(result).startswith(UNGRADED) else "error": failure(result)}


async def run() -> None:
    # Whatever Harbor or its tools print must not get on the line.
    line = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(answer: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            line.write(answer)
            line.flush()

    requests, runner = asyncio.StreamReader(limit=LINE_BYTES), Runner()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    try:
        await serve(requests, send, runner.handle)
    finally:
        await runner.close()


def main() -> None:
    asyncio.run(run())
