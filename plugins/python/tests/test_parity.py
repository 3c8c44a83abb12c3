"""The Python package has all that the Rust library has. This reads the Rust source, so that the two cannot drift."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import harnest_plugin
from harnest_plugin import About, Edit, Reasoning, Retry, Verdict, View
from harnest_plugin.testing import FakeHost

SDK = Path(__file__).parents[2] / "sdk/src"

#: Where Python has another name, or has it on another class.
RENAMED = {
    "About.requires": "required",
    "Catalog": "Subject.catalog",
    "Catalog.get": "Subject.find",
    "Catalog.ready": "Subject.ready",
    "Chat.new": "Chat.of",
    "Decision.next": "Decision.retry",
    "Edge": "Spec.edges",
    "Edge.from": "Spec.edges",
    "Edge.to": "Spec.edges",
    "Host.on_exec": "FakeHost.shell",
    "Host.with_diff": "FakeHost.changes",
    "Next": "Decision",
    "Next.feedback": "Decision.feedback",
    "Next.overrides": "Decision.overrides",
    "Retry.with": "Retry.settings",
    "Spec.node_mut": "Spec.node",
    "SpecMiddleware.with": "SpecMiddleware.settings",
    "SpecNode.with": "SpecNode.settings",
    "SpecNode.middleware": "SpecNode.find_middleware",
    "Subject.edit": "Subject.candidate",
    "Subject.middleware_setting": "Subject.setting",
    "Settings": "Plugin",
    "Settings.declared": "Plugin.describe",
    "Settings.from_object": "Plugin",
}


def blocks(opening: str) -> Iterator[tuple[str, str, str]]:
    """The file, the name and the body of each item that begins so."""
    for file in sorted(SDK.glob("*.rs")):
        for name, body in re.findall(rf"^{opening} (\w+)[^\n;]*\{{\n(.*?)^\}}", file.read_text(), re.M | re.S):
            yield file.stem, name, body


def rust_names() -> Iterator[str]:
    for _, name, body in blocks("pub struct"):
        yield from (name, *(f"{name}.{field}" for field in re.findall(r"^    pub (\w+):", body, re.M)))
    for _, name, body in blocks("pub trait"):
        yield from (name, *(f"{name}.{method}" for method in re.findall(r"^    fn (\w+)", body, re.M)))
    for file, name, body in blocks("impl"):
        for method in re.findall(r"^    pub (?:const )?fn (\w+)", body, re.M):
            if f"{name}.{method}" in RENAMED:
                yield f"{name}.{method}"
            elif method != "new":
                yield f"FakeHost.{method.removeprefix('with_')}" if file == "fake" else f"{name}.{method}"
    yield from (f"text.{name}" for name in re.findall(r"^pub fn (\w+)", (SDK / "text.rs").read_text(), re.M))


def in_python(name: str) -> bool:
    owner, _, member = name.partition(".")
    found = FakeHost if owner == "FakeHost" else getattr(harnest_plugin, owner, None)
    has_field = is_dataclass(found) and any(each.name == member for each in fields(found))
    return found is not None and (not member or has_field or hasattr(found, member))


def test_each_type_field_and_method_of_the_rust_library_is_here() -> None:
    names = set(rust_names())
    assert {"About.max_attempts", "Traits.finish", "Policy.decide", "FakeHost.replies", "text.fill"} <= names
    assert sorted(name for name in names if not in_python(RENAMED.get(name, name))) == []


def test_each_case_of_an_enum_that_a_plugin_writes_is_here() -> None:
    def cases(enum: str) -> set[str]:
        (body,) = (body for _, name, body in blocks("pub enum") if name == enum)
        found = re.findall(r"^    ([A-Z]\w*)", body, re.M)
        return {re.sub(r"\B([A-Z])", r"-\1", case).lower() for case in found} - {"unknown"}

    about = get_type_hints(About)
    literals: dict[str, Any] = {
        "Need": get_args(about["needs"])[0],
        "Place": get_args(about["place"])[0],
        "Reasoning": Reasoning,
        "Verdict": Verdict,
        "Workspace": get_type_hints(Retry)["workspace"],
        "Cache": get_type_hints(View)["cache"],
        "ItemKind": harnest_plugin.ItemKind,
    }
    assert {enum: cases(enum) for enum in literals} == {enum: set(get_args(hint)) for enum, hint in literals.items()}
    assert [case for case in cases("Edit") if not hasattr(Edit, case.replace("-", "_"))] == []
