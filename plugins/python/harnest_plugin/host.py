"""A plugin's only way out: the log, models, the task's sandbox, and the text of a conversation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any, Literal, Self

from ._values import check, to_json
from .view import Item

Reasoning = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Role = Literal["system", "user", "assistant", "tool"]


class PluginError(Exception):
    """A failure that its message explains. Any other exception also logs its traceback."""


@dataclass
class Tool:
    """A function that a model may call. `parameters` is a JSON Schema of its arguments."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class ToolCall:
    """Goes back unchanged in the assistant's message, since the provider may check its `thoughts`."""

    id: str
    name: str
    arguments: Any
    """An object; or, if the model did not write one, its text."""
    thoughts: Any = None


@dataclass
class Message:
    role: Role
    content: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_call_id: str | None = None
    """The call that a tool's message answers."""
    thoughts: Any = None
    """In the assistant's turn: the `thoughts` of its reply, unchanged."""


@dataclass
class Chat:
    """A request to one of the config's `[models]`. None leaves a value to that config."""

    messages: list[Message]
    model: str = "default"
    temperature: float | None = None
    max_tokens: int | None = None
    stop: list[str] = field(default_factory=list)
    timeout_sec: float | None = None
    reasoning: Reasoning | None = None
    tools: list[Tool] = field(default_factory=list)

    @classmethod
    def of(cls, prompt: str, model: str = "default", *, system: str = "") -> Self:
        """A conversation that opens with `prompt`, after `system` unless that is empty."""
        return cls([*([Message("system", system)] if system else []), Message("user", prompt)], model)

    def push(self, role: Role, content: str) -> None:
        """Adds a turn."""
        self.messages.append(Message(role, content))

    def push_reply(self, reply: "Reply") -> None:
        """Adds a reply as the assistant's turn, with all that the provider wants back."""
        self.messages.append(Message("assistant", reply.text, list(reply.tool_calls), thoughts=reply.thoughts))

    def push_result(self, call: ToolCall, content: str) -> None:
        """Adds what a tool call gave. Each call of a reply needs one."""
        self.messages.append(Message("tool", content, tool_call_id=call.id))

    def body(self) -> dict[str, Any]:
        """The request's JSON, as the host gets it."""
        body = asdict(self)
        del body["model"], body["timeout_sec"]
        for message in body["messages"]:
            # A request is part of its recorded call's key, so a newer field is left out while it is unset.
            if message["thoughts"] is None:
                del message["thoughts"]
        return body


class Conversation:
    """The turns so far, for `Host.chat_after`.

    `Host.chat` writes every message as JSON at each call, so a few hundred long turns use up a plugin's CPU time.
    This writes each turn once, when it is added.
    """

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._written: list[str] = []

    @property
    def messages(self) -> Sequence[Message]:
        """The turns, oldest first."""
        return self._messages

    def extend(self, messages: Iterable[Message]) -> None:
        added = list(messages)
        check(added, list[Message], "messages")
        self._written += [to_json(message, "a message") for message in Chat(added).body()["messages"]]
        self._messages += added

    def bytes(self) -> int:
        """About how much the turns take in a request."""
        return sum(map(len, self._written))

    def request(self, chat: Chat) -> str:
        """The JSON of a request that has these turns, and then those of `chat`."""
        check(chat, Chat, "the request")
        body = chat.body()
        turns = [*self._written, *(to_json(message, "a message") for message in body.pop("messages"))]
        return f'{{"messages": [{", ".join(turns)}], {to_json(body, "the request").removeprefix("{")}'


@dataclass
class Usage:
    input: int = 0
    output: int = 0
    reasoning: int = 0
    """The part of `output` that went into reasoning."""
    cache_read: int = 0
    """In a run's calls: the part of `input` that was read from the provider's cache."""


@dataclass
class Reply:
    text: str = ""
    truncated: bool = False
    usage: Usage = field(default_factory=Usage)
    tool_calls: list[ToolCall] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Which of `temperature`, `reasoning` and `tools` the model does not take."""
    stop: str | None = None
    """The provider's own word for why it ended, if it gave one."""
    malformed: bool = False
    """The provider says that the model garbled a tool call, and gives none."""
    thoughts: Any = None
    """The provider's record of the reasoning. A reply with tool calls has it in them instead."""


@dataclass
class Executed:
    exit_code: int = 0
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    reused: bool = False

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def output(self) -> str:
        """Standard output, then standard error, without space at the end."""
        return "\n".join(filter(None, (self.stdout.rstrip(), self.stderr.rstrip())))


class Host(ABC):
    """The host's services. A call that fails raises `PluginError`, and an argument of the wrong type `TypeError`."""

    @abstractmethod
    def log(self, message: str) -> None:
        """Writes a line to the trace, as `print` does."""

    def chat(self, chat: Chat) -> Reply:
        """Calls a model. A reply that the provider blocked or refused is an error. Needs `model`."""
        (reply,) = self.chat_all([chat])
        if isinstance(reply, PluginError):
            raise reply
        return reply

    def chat_after(self, earlier: Conversation, chat: Chat) -> Reply:
        """As `chat`, with the turns of `earlier` ahead of those of `chat`. It leaves `earlier` as it was."""
        return self.chat(replace(chat, messages=[*earlier.messages, *chat.messages]))

    @abstractmethod
    def chat_all(self, chats: Sequence[Chat]) -> list[Reply | PluginError]:
        """Makes several calls at once. One that fails leaves its error in its place. Needs `model`."""

    @abstractmethod
    def configured_models(self) -> list[str]:
        """The models that the config defines. Needs `model`."""

    @abstractmethod
    def used_models(self) -> list[str]:
        """The models that this trial has called so far. Needs `model`."""

    @abstractmethod
    def exec(self, command: str, timeout_sec: float | None = None) -> Executed:
        """Runs `command` in a new `bash -c` in the workspace. Needs `shell`."""

    @abstractmethod
    def install(self, command: str) -> str:
        """Runs the node's setting `install` once, with the network, and gives the folder `$PREFIX`. Needs `shell`."""

    @abstractmethod
    def exec_with_model(self, command: str, model: str, timeout_sec: float | None = None) -> Executed:
        """As `exec`, for a program whose OpenAI or Anthropic client is to reach `model`. Needs `model` too."""

    @abstractmethod
    def enable_memo(self) -> None:
        """Turns on the command memo for the nodes after this one. Needs `shell`."""

    @abstractmethod
    def read(self, path: str | PathLike[str]) -> bytes:
        """Reads a file, relative to the workspace. Needs `files`."""

    @abstractmethod
    def write(self, path: str | PathLike[str], contents: bytes | str) -> None:
        """Writes a file, relative to the workspace. A str is written as UTF-8. Needs `files`."""

    @abstractmethod
    def diff(self) -> str:
        """A unified diff of the workspace against the task's first files. Needs `files`."""

    @abstractmethod
    def recall(self, key: str) -> str | None:
        """A value that this node stored earlier in the trial. Needs `state`."""

    @abstractmethod
    def remember(self, key: str, value: str) -> None:
        """Stores a value for this node's later attempts. Needs `state`."""

    def text(self, item: Item | int) -> str:
        """The text of an item of the view: a message's, a result's, or a call's arguments. For middleware."""
        # Not abstract, so that a test's own host need not have it.
        raise PluginError("only middleware can read a conversation")
