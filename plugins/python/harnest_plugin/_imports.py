"""The real host, over the bindings that componentize-py generates. Only a component can import this."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from componentize_py_types import Err
from wit_world.imports import log

from .decode import decode
from .host import Chat, Executed, Host, PluginError, Reply
from .view import Item

# Each world has its own imports.
with suppress(ImportError):
    from wit_world.imports import model
with suppress(ImportError):
    from wit_world.imports import files, shell, state
with suppress(ImportError):
    from wit_world.imports import conversation

T = TypeVar("T")


class RealHost(Host):
    def log(self, message: str) -> None:
        log.write(message)

    def chat_all(self, chats: Sequence[Chat]) -> list[Reply | PluginError]:
        return [
            PluginError(result.value) if isinstance(result, Err) else decode(Reply, json.loads(result.value))
            for result in model.chat_all([_request(chat) for chat in chats])
        ]

    def configured_models(self) -> list[str]:
        return model.configured()

    def used_models(self) -> list[str]:
        return model.used()

    def exec(self, command: str, timeout_sec: float | None = None) -> Executed:
        return Executed(**vars(shell.exec(command, timeout_sec)))

    def install(self, command: str) -> str:
        return shell.install(command)

    def exec_with_model(self, command: str, model: str, timeout_sec: float | None = None) -> Executed:
        return Executed(**vars(shell.exec_with_model(command, model, timeout_sec)))

    def enable_memo(self) -> None:
        shell.enable_memo()

    def read(self, path: str) -> bytes:
        return _unwrapped(lambda: files.read(path))

    def write(self, path: str, contents: bytes) -> None:
        _unwrapped(lambda: files.write(path, contents))

    def diff(self) -> str:
        return _unwrapped(files.diff)

    def recall(self, key: str) -> str | None:
        return state.get(key)

    def remember(self, key: str, value: str) -> None:
        state.set(key, value)

    def text(self, item: Item) -> str:
        return conversation.text(item.index)


def _request(chat: Chat) -> "model.Request":
    return model.Request(model=chat.model, timeout_seconds=chat.timeout_sec, body=json.dumps(chat.body()))


def _unwrapped(call: Callable[[], T]) -> T:
    try:
        return call()
    except Err as error:
        raise PluginError(error.value) from None
