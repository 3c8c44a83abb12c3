//! What each move proposes, and in what order.

use harnest_plugin::{Objective, Retry, Spec, Subject, Value, Workspace, json};

use super::{propose, subject};
use crate::add_branch::AddBranch;
use crate::add_cache::AddCache;
use crate::add_merge::AddMerge;
use crate::add_node::AddNode;
use crate::add_retry::AddRetry;
use crate::drop_node::DropNode;
use crate::tune::Tune;

/// Each spec's node ids.
fn ids(specs: &[Spec]) -> Vec<String> {
    specs.iter().map(|spec| spec.nodes.iter().map(|node| &*node.id).collect::<Vec<_>>().join(" ")).collect()
}

/// Each spec's settings for one node.
fn settings(specs: &[Spec], id: &str) -> Value {
    specs.iter().map(|spec| json!(spec.node(id).unwrap().with)).collect()
}

fn with_retry(mut subject: Subject) -> Subject {
    subject.spec.retry = Some(Retry::new(3, "feedback", Workspace::Keep));
    subject
}

#[test]
fn add_retry_brings_a_check_and_tries_reset_before_keep() {
    let specs = propose::<AddRetry>(&subject(&["agent"]));
    assert_eq!(ids(&specs), ["agent check", "agent check"]);
    let retries: Vec<_> = specs.into_iter().filter_map(|spec| spec.retry).collect();
    assert_eq!(retries, [Workspace::Reset, Workspace::Keep].map(|workspace| Retry::new(3, "feedback", workspace)));
    assert_eq!(ids(&propose::<AddRetry>(&subject(&["agent check"]))), ["agent check", "agent check"]);
}

#[test]
fn add_retry_proposes_no_second_retry_and_none_that_would_never_fire() {
    assert_eq!(propose::<AddRetry>(&with_retry(subject(&["agent check"]))), []);
    let mut unchecked = subject(&["agent"]);
    unchecked.evidence.has_check = false;
    unchecked.evidence.accepted = 1.0;
    assert_eq!(propose::<AddRetry>(&unchecked), []);
}

#[test]
fn add_cache_brings_a_retry_and_leads_with_the_memo_where_commands_repeat() {
    let mut subject = subject(&["context agent shell"]);
    let specs = propose::<AddCache>(&subject);
    assert_eq!(ids(&specs), ["context agent shell check", "context reuse-observation agent shell"]);
    assert!(specs[0].nodes[0].cache && specs[0].retry.is_some());
    subject.evidence.signals.insert("repeated-commands".into(), 0.5);
    assert_eq!(propose::<AddCache>(&subject)[0], specs[1]);
}

#[test]
fn add_cache_leaves_alone_the_memo_and_a_retrys_only_source_of_change() {
    let mut subject = with_retry(subject(&["reuse-observation agent check"]));
    subject.evidence.nodes.get_mut("agent").unwrap().reads_feedback = false;
    assert_eq!(propose::<AddCache>(&subject), []);
}

#[test]
fn add_branch_copies_the_tail_and_selects_by_passed() {
    let mut subject = subject(&["context ask shell check"]);
    subject.evidence.models.push("large".into());
    let specs = propose::<AddBranch>(&subject);
    let expected = super::subject(&["context ask shell check select", "context ask-2 shell-2 check-2 select"]).spec;
    assert_eq!(specs[0].edges, expected.edges);
    assert_eq!(settings(&specs[..1], "select"), json!([{ "by": "passed" }]));
    let careful = "{feedback}\n\nWork carefully, and mind every detail of the task.";
    assert_eq!(settings(&specs, "ask-2"), json!([{ "model": "large" }, { "temperature": 0.7 }, { "prompt": careful }]));
}

#[test]
fn add_branch_joins_the_merge_that_a_branch_already_has() {
    let specs = propose::<AddBranch>(&subject(&["ask_a select", "ask_b select"]));
    assert_eq!(json!(specs[0].edges), json!(["ask_a -> select", "ask_b -> select", "ask_a-2 -> select"]));
}

#[test]
fn add_merge_offers_combine_only_where_no_work_would_be_lost() {
    let merges = |chains| -> Vec<_> {
        let specs = propose::<AddMerge>(&subject(chains));
        let merges = specs.iter().filter_map(|spec| spec.node("select"));
        merges.map(|merge| merge.with.get("by").cloned().unwrap_or(json!(merge.uses))).collect()
    };
    assert_eq!(merges(&["context ask_a select", "context ask_b select"]), ["passed", "judge", "vote", "combine"]);
    assert_eq!(merges(&["ask_a shell select", "ask_b select"]), ["passed", "judge", "vote"]);
    assert!(merges(&["ask check"]).is_empty());
}

#[test]
fn add_node_places_a_users_node_and_skips_those_that_cannot_run() {
    let mut subject = subject(&["ask shell"]);
    assert_eq!(ids(&propose::<AddNode>(&subject)), ["context ask shell", "hints ask shell", "ask shell check"]);
    subject.evidence.has_check = false;
    assert_eq!(propose::<AddNode>(&subject).len(), 2);
}

#[test]
fn drop_node_starts_with_the_largest_saving_and_keeps_the_only_model() {
    let mut subject = with_retry(subject(&["context reuse-observation agent check"]));
    (subject.evidence.cost, subject.evidence.attempts) = (100.0, 1.25);
    let specs = propose::<DropNode>(&subject);
    let all = "context reuse-observation agent check";
    assert_eq!(
        ids(&specs),
        ["reuse-observation agent check", all, "context agent check", "context reuse-observation agent"]
    );
    assert_eq!(specs[1].retry, None);
}

#[test]
fn dropping_one_of_two_branches_drops_their_merge() {
    let mut subject = subject(&["context ask_a shell select check", "context agent select"]);
    subject.evidence.nodes.get_mut("agent").unwrap().cost = 900.0;
    assert_eq!(propose::<DropNode>(&subject)[0], super::subject(&["context ask_a shell check"]).spec);
}

#[test]
fn no_branch_is_left_with_a_check_and_no_work_to_check() {
    let subject = subject(&["agent_a check_a select", "agent_b check_b select"]);
    let mut left = ids(&propose::<DropNode>(&subject));
    left.sort();
    let without_a_check = ["agent_a check_a select agent_b", "agent_a select agent_b check_b"];
    assert_eq!(left, ["agent_a check_a", without_a_check[0], without_a_check[1], "agent_b check_b"]);
}

#[test]
fn tune_starts_with_the_specs_lists_and_never_offers_the_current_value() {
    let mut subject = subject(&["ask"]);
    subject.spec.set("ask", "temperature", 0);
    subject.spec.nodes[0].tune.insert("tone".into(), vec![json!("dry"), json!("warm")]);
    let expected = json!([{ "temperature": 0, "tone": "warm" }, { "temperature": 0.7 }]);
    assert_eq!(settings(&propose::<Tune>(&subject), "ask"), expected);
}

#[test]
fn tune_tries_each_setting_once_before_any_twice_in_the_objectives_order() {
    let mut subject = with_retry(subject(&["agent check"]));
    let changes = |subject: &Subject| -> Value {
        let change = |spec: Spec| {
            let retry = spec.retry.unwrap();
            json!(spec.nodes[0].with.get("steps").or(retry.with.get("template")).unwrap_or(&json!(retry.max_attempts)))
        };
        propose::<Tune>(subject).into_iter().map(change).collect()
    };
    assert_eq!(changes(&subject), json!([1, 2, "short", 8, 5]));
    subject.evidence.objective = Objective::Quality;
    assert_eq!(changes(&subject), json!([5, "short", 8, 2, 1]));
}

#[test]
fn tune_tries_the_numbers_near_the_current_one_first() {
    let mut subject = subject(&["agent"]);
    let agent = subject.catalog.0.iter_mut().find(|entry| entry.uses == "agent").unwrap();
    agent.settings.get_mut("steps").unwrap().tune = [1, 2, 8, 150, 80].map(Value::from).into();
    for (objective, current, expected) in [
        (Objective::Phi, 3, [1, 2, 8, 150, 80]),
        (Objective::Quality, 3, [8, 2, 1, 150, 80]),
        (Objective::Phi, 500, [150, 80, 1, 2, 8]),
    ] {
        subject.evidence.objective = objective;
        subject.spec.set("agent", "steps", current);
        assert_eq!(settings(&propose::<Tune>(&subject), "agent"), json!(expected.map(|it| json!({ "steps": it }))));
    }
}

#[test]
fn tune_tries_no_cap_on_steps_that_the_trials_never_came_to() {
    let mut subject = subject(&["agent"]);
    let agent = subject.catalog.0.iter_mut().find(|entry| entry.uses == "agent").unwrap();
    agent.settings = serde_json::from_value(json!({ "max_steps": { "default": 500, "tune": [8, 150] } })).unwrap();
    let seen = serde_json::from_value(json!({ "steps": 20, "commands": 20 })).unwrap();
    subject.evidence.nodes.get_mut("agent").unwrap().conversation = Some(seen);
    assert_eq!(settings(&propose::<Tune>(&subject), "agent"), json!([{ "max_steps": 8 }]));
    subject.spec.set("agent", "max_steps", 20);
    assert_eq!(propose::<Tune>(&subject).len(), 2);
}
