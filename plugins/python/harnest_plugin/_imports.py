"""The real host, over the bindings that componentize-py generates. Only a component can import this."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import TypeVar

from componentize_py_types import Err
from wit_world.imports import log

from . import _values
from .decode import decode
from .host import Chat, Conversation, Executed, Host, PluginError, Reply
from .view import Item

# Each world has its own imports.
with suppress(ImportError):
    from wit_world.imports import model
with suppress(ImportError):
    from wit_world.imports import files, shell, state
with suppress(ImportError):
    from wit_world.imports import conversation

T = TypeVar("T")


@dataclass
class RealHost(Host):
    """It refuses first what the host would, since a refusal by the host ends the call and names no line."""

    kind: str
    needs: Sequence[str]
    items: int | None = None
    """How many the view has, in a call of middleware."""

    def log(self, message: str) -> None:
        write_log(str(message))

    def chat_after(self, earlier: Conversation, chat: Chat) -> Reply:
        self._need("model")
        _values.check(earlier, Conversation, "the earlier turns")
        return decode(Reply, json.loads(_unwrapped(lambda: model.chat(_request(earlier, chat)))))

    def chat_all(self, chats: Sequence[Chat]) -> list[Reply | PluginError]:
        self._need("model")
        return [
            PluginError(result.value) if isinstance(result, Err) else decode(Reply, json.loads(result.value))
            for result in model.chat_all([_request(Conversation(), chat) for chat in chats])
        ]

    def configured_models(self) -> list[str]:
        self._need("model")
        return model.configured()

    def used_models(self) -> list[str]:
        self._need("model")
        return model.used()

    def exec(self, command: str, timeout_sec: float | None = None) -> Executed:
        self._need("shell")
        return Executed(**vars(shell.exec(_values.text(command, "the command"), _values.seconds(timeout_sec))))

    def install(self, command: str) -> str:
        self._need("shell")
        return shell.install(_values.text(command, "the command"))

    def exec_with_model(self, command: str, model: str, timeout_sec: float | None = None) -> Executed:
        self._need("shell")
        self._need("model")
        command, model = _values.text(command, "the command"), _values.text(model, "the model")
        return Executed(**vars(shell.exec_with_model(command, model, _values.seconds(timeout_sec))))

    def enable_memo(self) -> None:
        self._need("shell")
        shell.enable_memo()

    def read(self, path: str | PathLike[str]) -> bytes:
        self._need("files")
        return _unwrapped(lambda: files.read(_values.path(path)))

    def write(self, path: str | PathLike[str], contents: bytes | str) -> None:
        self._need("files")
        _unwrapped(lambda: files.write(_values.path(path), _values.contents(contents)))

    def diff(self) -> str:
        self._need("files")
        return _unwrapped(files.diff)

    def recall(self, key: str) -> str | None:
        self._need("state")
        return state.get(_values.text(key, "the key"))

    def remember(self, key: str, value: str) -> None:
        self._need("state")
        state.set(_values.text(key, "the key"), _values.text(value, "the value"))

    def text(self, item: Item | int) -> str:
        if self.items is None:
            return super().text(item)
        return conversation.text(_values.index(item.index if isinstance(item, Item) else item, self.items, "the item"))

    def _need(self, need: str) -> None:
        if need not in self.needs:
            is_allowed = self.kind == "node" or (need == "model" and self.kind != "extractor")
            fix = "add it to `needs` in `About`" if is_allowed else f"no {self.kind} may have it"
            raise RuntimeError(f"this call needs `{need}`, which the plugin has not declared; {fix}")


def write_log(message: str) -> None:
    log.write(_values.text(message, "the message"))


def _request(earlier: Conversation, chat: Chat) -> "model.Request":
    body = earlier.request(chat)
    name, timeout = _values.text(chat.model, "the model"), _values.seconds(chat.timeout_sec)
    return model.Request(model=name, timeout_seconds=timeout, body=body)


def _unwrapped(call: Callable[[], T]) -> T:
    try:
        return call()
    except Err as error:
        raise PluginError(error.value) from None
