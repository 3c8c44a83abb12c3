from collections.abc import Callable

import pytest

from harnest_plugin import Entry, Setting, Spec, SpecMiddleware, SpecNode, Subject

NEW = SpecNode("n", "shell")
PINNED = {"uses": "./m.wasm", "digest": "ef56", "with": {"keep": 0}, "tune": {"keep": [5]}}


def diamond() -> Spec:
    return Spec([SpecNode(id, "ask") for id in "abcd"], [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")])


def test_json_survives_a_round_trip_with_pins_and_unknown_keys() -> None:
    data = {
        "edges": ["a -> b"],
        "nodes": [
            {"id": "a", "uses": "./x.wasm", "digest": "ab12", "cache": True, "with": {"n": 0}, "tune": {"n": [1]}},
            {"id": "b", "uses": "check", "later": False, "middleware": [{"uses": "clip"}, PINNED]},
        ],
        "retry": {"policy": "feedback", "workspace": "reset", "with": {"template": ""}, "digest": "cd34"},
        "later": 1,
    }
    assert Spec.from_json(data).to_json() == data


@pytest.mark.parametrize(
    ("edit", "nodes", "edges"),
    [
        (lambda spec: spec.prepend(NEW), "nabcd", "na ab ac bd cd"),
        (lambda spec: spec.append(NEW), "abcdn", "ab ac bd cd dn"),
        (lambda spec: spec.insert_before("d", NEW), "abcnd", "ab ac bn cn nd"),
        (lambda spec: spec.insert_after("b", NEW), "abncd", "ab ac nd cd bn"),
        (lambda spec: spec.remove("b"), "acd", "ac cd"),
        (lambda spec: spec.bypass("b"), "acd", "ac ad cd"),
        (lambda spec: spec.connect("a", "b"), "abcd", "ab ac bd cd"),
    ],
)
def test_an_edit_keeps_the_graph_joined_and_merges_in_order(
    edit: Callable[[Spec], None], nodes: str, edges: str
) -> None:
    subject = Subject(diamond())
    spec = subject.candidate("").spec
    edit(spec)
    assert "".join(node.id for node in spec.nodes) == nodes
    assert " ".join("".join(edge) for edge in spec.edges) == edges
    assert subject.spec == diamond()


def test_a_fresh_id_is_unused_and_valid() -> None:
    assert [diamond().fresh_id(name) for name in ("a", "x.y")] == ["a-2", "x-y"]


def test_the_setting_in_force_is_the_specs_then_the_plugins_then_a_placeholders() -> None:
    subject = Subject(catalog=[Entry("ask", settings={"a": Setting(1), "b": Setting(2)})])
    node = SpecNode("it", "ask", {"a": 0}, tune={"b": [5], "c": [3, 4]})
    assert [subject.setting(node, key) for key in "abcd"] == [0, 2, 3, None]


def test_a_move_reaches_a_nodes_middleware_and_its_description() -> None:
    spec = Spec.from_json({"nodes": [{"id": "it", "uses": "cli", "middleware": [PINNED]}]})
    catalog = [Entry("clip", kind=kind, settings={"max": Setting(kind)}) for kind in ("node", "middleware")]
    subject = Subject(spec, catalog=catalog)
    edited = subject.candidate("").spec
    middleware = edited.node("it").middleware
    middleware[0].settings["keep"] = 5
    middleware.append(SpecMiddleware("clip"))
    assert edited.to_json()["nodes"][0]["middleware"] == [PINNED | {"with": {"keep": 5}}, {"uses": "clip"}]
    assert subject.setting(middleware[1], "max") == "middleware"
    assert subject.setting(spec.node("it").middleware[0], "keep") == 0
    middleware.clear()
    assert edited.to_json()["nodes"] == [{"id": "it", "uses": "cli"}]


def test_a_merges_branches_leave_out_what_they_share() -> None:
    assert [node.id for node in diamond().upstream("d")] == list("dbca")
    assert [[node.id for node in branch] for branch in diamond().branches("d")] == [["b"], ["c"]]


def test_a_merge_does_not_count_as_calling_a_model_and_a_required_setting_is_not_ready() -> None:
    catalog = [
        Entry("ask", needs=["model"]),
        Entry("select", needs=["model"], merge=True),
        Entry("cli", needs=["shell"], settings={"command": Setting(required=True)}),
    ]
    subject, nodes = Subject(catalog=catalog), [SpecNode("it", entry.uses) for entry in catalog]
    assert [subject.calls_model(node) for node in nodes] == [True, False, False]
    assert [subject.uses_workspace(node) for node in nodes] == [False, False, True]
    assert subject.ready("node") == catalog[:2]
