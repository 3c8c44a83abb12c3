"""A fake host, so that plain pytest runs a plugin: script its answers, then read what the plugin asked of it."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike

from . import _values
from .host import Chat, Conversation, Executed, Host, PluginError, Reply
from .view import Item, OfferedTool, View


@dataclass(kw_only=True)
class FakeHost(Host):
    replies: list[str | Reply | PluginError] = field(default_factory=list)
    """The model's replies, in order."""
    shell: Callable[[str], Executed] | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    changes: str = ""
    """What `diff` gives."""
    models: list[str] = field(default_factory=lambda: ["default"])
    state: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    """What `text` gives for each item of a view. `view` sets them."""

    chats: list[Chat] = field(default_factory=list, init=False)
    commands: list[str] = field(default_factory=list, init=False)
    logged: list[str] = field(default_factory=list, init=False)
    memo_enabled: bool = field(default=False, init=False)

    def view(self, *steps: tuple[str, str | Executed], task: str = "Do the task.") -> View:
        """For middleware: the conversation of an agent with the tool `bash`. A step is a command and its result."""
        parts = [(Item(), task)]
        for step, (command, given) in enumerate(steps, 1):
            result = Executed(stdout=given) if isinstance(given, str) else given
            call = Item(role="assistant", kind="call", step=step, tool="bash")
            answer = Item(role="tool", kind="result", step=step, tool="bash", failed=not result.succeeded)
            parts += [(call, json.dumps({"command": command})), (answer, result.stdout + result.stderr)]
        self.texts = [text for _, text in parts]
        items = [replace(item, index=index, size=len(text)) for index, (item, text) in enumerate(parts)]
        tokens = sum(item.size for item in items) // 4
        return View(step=len(steps), tokens=tokens, tools=[OfferedTool("bash")], items=items)

    def log(self, message: str) -> None:
        self.logged.append(str(message))

    def chat_all(self, chats: Sequence[Chat]) -> list[Reply | PluginError]:
        start = len(self.chats)
        for chat in chats:
            # It refuses what the real host would.
            Conversation().request(chat)
            self.chats.append(copy.deepcopy(chat))
        assert len(self.chats) <= len(self.replies), "the plugin called a model: add a reply to `replies`"
        return [Reply(reply) if isinstance(reply, str) else reply for reply in self.replies[start : len(self.chats)]]

    def configured_models(self) -> list[str]:
        return list(self.models)

    def used_models(self) -> list[str]:
        return sorted({chat.model for chat in self.chats})

    def exec(self, command: str, timeout_sec: float | None = None) -> Executed:
        assert self.shell, "the plugin ran a command: script it with `shell`"
        _values.seconds(timeout_sec)
        self.commands.append(_values.text(command, "the command"))
        return self.shell(command)

    def install(self, command: str) -> str:
        self.commands.append(_values.text(command, "the command"))
        return "/opt/installed"

    def exec_with_model(self, command: str, model: str, timeout_sec: float | None = None) -> Executed:
        _values.text(model, "the model")
        return self.exec(command, timeout_sec)

    def enable_memo(self) -> None:
        self.memo_enabled = True

    def read(self, path: str | PathLike[str]) -> bytes:
        path = _values.path(path)
        if path not in self.files:
            raise PluginError(f"{path}: no such file")
        return self.files[path]

    def write(self, path: str | PathLike[str], contents: bytes | str) -> None:
        self.files[_values.path(path)] = _values.contents(contents)

    def diff(self) -> str:
        return self.changes

    def recall(self, key: str) -> str | None:
        return self.state.get(_values.text(key, "the key"))

    def remember(self, key: str, value: str) -> None:
        self.state[_values.text(key, "the key")] = _values.text(value, "the value")

    def text(self, item: Item | int) -> str:
        assert self.texts, "the plugin asked for an item's text: use `view`, or give `texts`"
        return self.texts[_values.index(item.index if isinstance(item, Item) else item, len(self.texts), "the item")]
