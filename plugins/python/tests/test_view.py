"""Views, edits and traits, as they cross the interface."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harnest_plugin import About, Edit, Executed, HeldReply, Host, Item, Middleware, Prices, Traits, View
from harnest_plugin.testing import FakeHost


@dataclass
class Ask(Middleware):
    about = About("ask", "Answers every reply")

    holds: bool | None = None

    def configure(self) -> Traits:
        return Traits(unattended=True, reads_replies=self.holds)

    def after_reply(self, host: Host, view: View, reply: HeldReply, state: dict[str, Any]) -> str:
        return "Sure?"


def test_a_view_numbers_its_items_and_takes_what_a_newer_host_adds() -> None:
    items = [{"role": "user", "kind": "hologram", "later": 1}, {"role": "tool", "kind": "result", "failed": True}]
    given = {"items": items, "cache": "later", "prices": {"input": 2, "later": 1}, "tools": [{"name": "a"}], "later": 1}
    view = View.from_json(given)
    assert view.items == [Item(0, "user", "other"), Item(1, "tool", "result", failed=True)]
    assert view.of_kind("result") == view.items[1:]
    assert (view.cache, view.prices, view.tools[0].name, view.spent.usd) == ("automatic", Prices(2), "a", 0)
    assert View.from_json({"prices": None}) == View()


def test_the_edits_are_those_of_the_docs() -> None:
    page = (Path(__file__).parents[3] / "docs/middleware.md").read_text()
    edits = [
        Edit.replace(Item(7), "…"),
        Edit.drop_media(7),
        Edit.drop_reasoning(3),
        Edit.summary(12, "…"),
        Edit.note("…"),
        Edit.system("…"),
        Edit.hide_tool("…"),
        Edit.mark_cache(Item(7)),
        Edit.model("small"),
        Edit.effort("low"),
    ]
    assert [edit.to_json() for edit in edits] == [json.loads(row) for row in re.findall(r'\| `(\{"do".*?\})`', page)]


def test_replies_are_held_for_middleware_that_reads_them_unless_it_says_otherwise() -> None:
    assert [each._traits()["reads_replies"] for each in (Middleware(), Ask(), Ask(holds=False))] == [False, True, False]
    assert Ask()._traits()["unattended"]


def test_the_fake_host_makes_a_view_and_gives_its_texts() -> None:
    host = FakeHost()
    view = host.view(("ls", "a.txt"), ("cat b", Executed(1, stderr="no b")), task="Read b.")
    assert [host.text(item) for item in view.items[:3]] == ["Read b.", '{"command": "ls"}', "a.txt"]
    assert view.step == 2
    assert view.items[-1] == Item(4, "tool", "result", step=2, size=4, tool="bash", failed=True)
