from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harnest_plugin import About, Edit, Host, Middleware, View, setting


@dataclass
class Quiet(Middleware):
    about = About("my-plugin", "Leaves log lines out of results", aims_at_cost=True)

    prefix: str = setting("INFO", "Lines that start with this are left out.", tune=["DEBUG"])

    def before_call(self, host: Host, view: View, state: dict[str, Any]) -> Iterator[Edit]:
        for item in view.of_kind("result"):
            # Edits stick, and to edit an older result would break the provider's cache.
            if item.step == view.step:
                lines = host.text(item).split("\n")
                kept = [line for line in lines if not line.startswith(self.prefix)]
                if cut := len(lines) - len(kept):
                    yield Edit.replace(item, "\n".join([*kept, f"[{cut} lines left out]"]))
