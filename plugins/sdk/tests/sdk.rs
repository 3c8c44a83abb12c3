//! The SDK as a plugin's author uses it: settings, text, edits to a spec, and the fake host.

use harnest_plugin::{
    Catalog, Chat, Host, Kind, Need, Reasoning, Reply, Settings, Spec, SpecNode, json, settings, text,
};
use serde_json::from_value;

settings! {
    #[derive(Debug)]
    struct Example {
        /// How many,
        /// at most.
        count: u32 = 3, tune [1, 9];
        /// A label.
        label: Option<String> = None;
    }
}

/// `a` splits into `b` and `c`, which `d` joins.
fn diamond() -> Spec {
    let nodes = ["a", "b", "c", "d"].map(|id| json!({ "id": id, "uses": "ask" }));
    from_value(json!({ "edges": ["a -> b", "a -> c", "b -> d", "c -> d"], "nodes": nodes })).unwrap()
}

fn ids(nodes: &[&SpecNode]) -> Vec<String> {
    nodes.iter().map(|node| node.id.clone()).collect()
}

#[test]
fn settings_describe_their_defaults_help_and_tunable_values() {
    let expected = json!({
        "count": { "default": 3, "about": "How many, at most.", "tune": [1, 9] },
        "label": { "default": null, "about": "A label." },
    });
    assert_eq!(json!(Example::declared()), expected);
}

#[test]
fn a_missing_setting_takes_its_default_and_a_bad_one_is_named() {
    let example = Example::from_object(&[("label".into(), json!("x"))].into()).unwrap();
    assert_eq!((example.count, example.label.as_deref()), (3, Some("x")));
    let error = Example::from_object(&[("count".into(), json!(-1))].into()).unwrap_err();
    assert!(error.starts_with("`count`: "), "{error}");
}

#[test]
fn braces_in_a_value_and_unknown_braces_stay_text() {
    assert_eq!(text::fill("{a} {{b}} {c} {", &[("a", "{b}"), ("b", "B")]), "{b} {B} {c} {");
}

#[test]
fn empty_values_leave_no_extra_blank_lines_but_a_values_own_are_kept() {
    let values = [("a", "one\n\n\n\ntwo\n"), ("none", " \n")];
    assert_eq!(text::fill("{none}\n\n{a}\n\n{none}\n\n{none}\nend\n\n{none}", &values), "one\n\n\n\ntwo\n\nend");
}

#[test]
fn clipping_keeps_both_ends_and_whole_characters() {
    assert_eq!(text::clip("äöüß", 4), "äöüß");
    assert_eq!(text::clip("äö12345ß", 3), "äö\n[5 characters cut]\nß");
}

#[test]
fn edits_keep_a_merges_feeders_in_order() {
    let mut spec = diamond();
    spec.insert_after("b", SpecNode::new("after", "shell"));
    spec.insert_before("c", SpecNode::new("before", "shell"));
    assert_eq!(ids(&spec.feeders("d")), ["after", "c"]);
    assert_eq!(
        spec.branches("d").iter().map(|branch| ids(branch)).collect::<Vec<_>>(),
        [["after", "b"], ["c", "before"]]
    );
    spec.bypass("after");
    spec.bypass("before");
    assert_eq!(ids(&spec.feeders("d")), ["b", "c"]);
    assert_eq!(ids(&spec.feeders("c")), ["a"]);
}

#[test]
fn a_prepended_node_feeds_every_start_and_an_appended_one_follows_the_end() {
    let mut spec = diamond();
    spec.remove("a");
    spec.prepend(SpecNode::new("first", "context"));
    spec.append(SpecNode::new("last", "check"));
    assert_eq!(json!(spec.edges), json!(["first -> b", "first -> c", "b -> d", "c -> d", "d -> last"]));
}

#[test]
fn a_fresh_id_is_unused_and_valid() {
    assert_eq!(diamond().fresh_id("a"), "a-2");
    assert_eq!(diamond().fresh_id("my node.v2"), "my-node-v2");
}

#[test]
fn digests_and_newer_keys_survive_a_round_trip() {
    let written = json!({
        "edges": [],
        "nodes": [{ "id": "a", "uses": "ask", "digest": "12" }],
        "retry": { "max_attempts": 2, "policy": "feedback", "workspace": "keep", "digest": "34" },
        "newer": true,
    });
    assert_eq!(json!(from_value::<Spec>(written.clone()).unwrap()), written);
}

#[test]
fn a_catalog_from_a_newer_host_is_readable() {
    let catalog: Catalog = from_value(json!([{ "uses": "x", "kind": "node", "needs": ["gpu"], "newer": 1 }])).unwrap();
    assert_eq!(catalog.get(Kind::Node, "x").unwrap().needs, [Need::Unknown]);
}

#[test]
fn the_fake_host_gives_its_replies_in_order_and_then_errors() {
    let host = Host::default().with_replies(["one"]);
    let replies = host.chat_all(&[Chat::new("small", "", "?"), Chat::new("large", "", "?")]);
    assert_eq!(replies[0], Ok("one".into()));
    assert!(replies[1].is_err());
    assert_eq!(host.used_models(), ["large", "small"]);
}

#[test]
fn a_replys_thoughts_go_back_with_it_and_a_turn_without_any_has_no_such_key() {
    let newer = json!({ "text": "a", "stop": "end_turn", "malformed": true, "thoughts": { "parts": [1] } });
    let [newer, older]: [Reply; 2] = serde_json::from_value(json!([newer, { "text": "b" }])).unwrap();
    assert_eq!((newer.stop.as_deref(), newer.malformed), (Some("end_turn"), true));
    assert_eq!((older.stop.as_deref(), older.malformed), (None, false));
    let mut chat = Chat::default();
    chat.push_reply(&newer);
    chat.push_reply(&older);
    let expected = json!([
        { "role": "assistant", "content": "a", "thoughts": { "parts": [1] } },
        { "role": "assistant", "content": "b" },
    ]);
    assert_eq!(json!(chat.messages), expected);
}

#[test]
fn two_levels_of_reasoning_lie_above_high() {
    let levels: [Reasoning; 3] = serde_json::from_value(json!(["high", "xhigh", "max"])).unwrap();
    assert!(levels[0] < levels[1] && levels[1] < levels[2]);
}
