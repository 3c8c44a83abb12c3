//! The edits that bring in another model or policy, and those that a model writes.

use harnest_plugin::{Failure, Host, Move, Retry, Subject, Value, Workspace, json};

use super::{propose, subject};
use crate::add_cascade::AddCascade;
use crate::add_node::AddNode;
use crate::add_retry::AddRetry;
use crate::reflect::Reflect;
use crate::tune::Tune;

fn with_plugin(mut subject: Subject, entry: Value) -> Subject {
    subject.catalog.0.push(serde_json::from_value(entry).unwrap());
    subject
}

#[test]
fn a_cascade_starts_on_the_cheaper_of_two_priced_models() {
    let mut subject = subject(&["ask shell"]);
    subject.catalog.0[1].accepts_overrides = true;
    assert!(propose::<AddCascade>(&subject).is_empty());
    subject.evidence.prices = [("default".into(), 10.0), ("cheap".into(), 1.0), ("dear".into(), 50.0)].into();
    let specs = propose::<AddCascade>(&subject);
    let models = specs.iter().map(|spec| [&spec.nodes[0].with["model"], &spec.retry.as_ref().unwrap().with["model"]]);
    assert_eq!(json!(models.collect::<Vec<_>>()), json!([["cheap", "default"], ["default", "dear"]]));
    assert_eq!(specs[0].nodes[2].uses, "check");
}

#[test]
fn the_ladder_is_proposed_with_its_own_bound_and_tuned_by_its_thresholds() {
    let ladder = json!({ "uses": "ladder", "kind": "policy", "max_attempts": 1000, "settings": { "stuck": { "default": 3, "tune": [2] } } });
    let mut subject = with_plugin(subject(&["shell check"]), ladder);
    subject.spec = propose::<AddRetry>(&subject).pop().unwrap();
    assert_eq!(subject.spec.retry, Some(Retry::new(1000, "ladder", Workspace::Keep)));
    let tuned =
        propose::<Tune>(&subject).into_iter().map(|spec| json!(spec.retry.map(|it| (it.max_attempts, it.with))));
    assert_eq!(tuned.collect::<Vec<_>>(), [json!([1000, { "stuck": 2 }])]);
}

#[test]
fn without_a_visible_check_a_retry_comes_with_a_models_own() {
    let mut subject = with_plugin(subject(&["agent"]), json!({ "uses": "self-check" }));
    subject.evidence.has_check = false;
    assert_eq!(propose::<AddRetry>(&subject)[0].nodes[1].uses, "self-check");
}

#[test]
fn a_panel_is_made_of_the_models_that_do_not_build() {
    let mut subject = with_plugin(subject(&["agent check"]), json!({ "uses": "panel" }));
    subject.spec.retry = Some(Retry::new(2, "feedback", Workspace::Keep));
    subject.evidence.nodes.get_mut("agent").unwrap().models = vec!["default".into()];
    subject.evidence.models = ["a", "b", "default"].map(String::from).into();
    assert_eq!(propose::<AddNode>(&subject).pop().unwrap().nodes[2].with["models"], json!(["a", "b"]));
}

#[test]
fn reflect_shows_a_model_the_failures_and_applies_the_edits_that_make_sense() {
    let mut subject = subject(&["ask shell"]);
    subject.evidence.failures.push(Failure { slice: "#2 shell ran: cat x [exit 1]".into(), ..Failure::default() });
    let answer = json!({ "proposals": [
        { "reason": "Say it.", "edits": [{ "edit": "set", "node": "ask", "setting": "prompt", "value": "Be exact." }] },
        { "edits": [{ "edit": "drop", "node": "nothing" }] },
        { "edits": [{ "edit": "insert", "uses": "context", "before": "ask" }, { "edit": "retry", "max_attempts": 99 }] },
    ] });
    let host = Host::default().with_replies([&*answer.to_string()]);
    let candidates = Reflect::default().propose(&host, &subject, &mut Value::Null).unwrap();
    assert!(host.chats()[0].messages[0].content.contains("cat x [exit 1]"));
    assert_eq!((candidates.len(), &candidates[0].spec.nodes[0].with["prompt"]), (2, &json!("Be exact.")));
    let structural = &candidates[1].spec;
    assert_eq!((&*structural.nodes[0].uses, structural.retry.as_ref().unwrap().max_attempts), ("context", 10));
}

#[test]
fn a_proposal_that_a_model_only_thought_of_is_not_taken() {
    let mut subject = subject(&["ask shell"]);
    subject.evidence.failures.push(Failure::default());
    let draft = json!({ "proposals": [{ "edits": [{ "edit": "drop", "node": "shell" }] }] });
    let host = Host::default().with_replies([&*format!("<think>\n{draft}\n</think>I have none.")]);
    assert!(Reflect::default().propose(&host, &subject, &mut Value::Null).unwrap_err().contains("JSON"));
}
