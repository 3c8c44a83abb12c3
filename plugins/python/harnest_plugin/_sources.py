"""Makes an import inside a function work in a component, which has no files.

A component holds only what was in memory at the end of its build. So the build reads into memory the source of each
module that may be imported later: the standard library, the packages that it imported, and those that they name.
"""

import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

#: Large, and of no use without a terminal, a screen or an installer.
_UNUSABLE = {"curses", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtle", "turtledemo", "venv"}
_IMPORT = re.compile(
    rb"""^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))|(?:import_module|__import__)\(f?["'](\w+)""", re.MULTILINE
)


@dataclass
class _Source:
    path: str
    is_package: bool
    compressed: bytes


class Sources(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self._modules: dict[str, _Source] = {}

    def gather(self) -> None:
        """Reads the sources. Call it once the plugin is imported."""
        wanted = {*sys.stdlib_module_names, *(name.partition(".")[0] for name in sys.modules)}
        seen = set(_UNUSABLE)
        while names := sorted(wanted - seen):
            seen.update(names)
            for name in names:
                for module, path in _files_of(name):
                    source = path.read_bytes() if path.is_file() else b""
                    self._modules.setdefault(module, _Source(str(path), path.stem == "__init__", zlib.compress(source)))
                    if name not in sys.stdlib_module_names:
                        wanted.update(_imported_by(source))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        source = self._modules.get(name)
        if source is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path, is_package=source.is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self._modules[module.__name__]
        exec(compile(zlib.decompress(source.compressed), source.path, "exec", dont_inherit=True), vars(module))


def advice(error: ImportError) -> str:
    """What to do about an import that failed in a call."""
    if not isinstance(error, ModuleNotFoundError):
        return ""
    if (error.name or "").partition(".")[0] in sys.stdlib_module_names:
        return "; this part of the standard library does not work in a plugin, so use `host.exec` for that work"
    return "; install it where the plugin is built, and import it at the top of plugin.py so that the build includes it"


def _files_of(name: str) -> Iterator[tuple[str, Path]]:
    """A top-level module, or each module of a package, with its file."""
    spec = PathFinder.find_spec(name)
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            yield from _package(name, Path(folder))
    elif spec and spec.origin and spec.origin.endswith(".py"):
        yield name, Path(spec.origin)


def _package(name: str, folder: Path) -> Iterator[tuple[str, Path]]:
    yield name, folder / "__init__.py"
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py" and path.stem != "__init__":
            yield f"{name}.{path.stem}", path
        # A package's own tests would bring in all that they import.
        elif path.name.isidentifier() and path.name not in ("__pycache__", "tests") and path.is_dir():
            yield from _package(f"{name}.{path.name}", path)


def _imported_by(source: bytes) -> Iterator[str]:
    for groups in _IMPORT.findall(source):
        for dotted in b"".join(groups).decode().split(","):
            yield from dotted.replace(".", " ").split()[:1]
