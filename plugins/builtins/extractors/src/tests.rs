//! The extractors, on traces as the host writes them.

use harnest_plugin::{Extractor, Host, Run, Value, json};

use crate::conversation::Conversation;
use crate::failed_commands::FailedCommands;
use crate::repeated_work::RepeatedWork;
use crate::unused_branches::UnusedBranches;

fn run(trace: Value) -> Run {
    serde_json::from_value(json!({ "trace": trace })).unwrap()
}

fn values(extractor: impl Extractor, run: &Run, previous: Option<&Run>) -> Vec<f64> {
    extractor.extract(&Host::default(), run, previous).unwrap().into_iter().map(|(_, value)| value).collect()
}

#[test]
fn failures_and_timeouts_count_but_a_failed_check_does_not() {
    let run = run(json!([
        { "commands": [{ "exit_code": 0 }, { "exit_code": 2 }, { "timed_out": true }] },
        { "commands": [{ "exit_code": 1 }], "output": { "own_verdict": true } },
    ]));
    assert_eq!(values(FailedCommands {}, &run, None), [2.0]);
}

#[test]
fn work_repeats_within_a_run_and_against_the_last_unless_it_was_reused() {
    let ls = json!({ "command": "ls", "output": "a" });
    let mut run = run(json!([
        { "id": "context", "uses": "context", "commands": [ls] },
        { "id": "agent", "uses": "agent", "commands": [ls, { "command": "ls", "output": "a b" }] },
    ]));
    let previous = run.clone();
    assert_eq!(values(RepeatedWork {}, &run, None), [1.0, 0.0]);
    assert_eq!(values(RepeatedWork {}, &run, Some(&previous)), [3.0, 2.0]);
    run.trace[0].cached = true;
    run.trace[1].commands[0].reused = true;
    assert_eq!(values(RepeatedWork {}, &run, Some(&previous)), [1.0, 1.0]);
}

#[test]
fn a_losing_branch_counts_with_its_own_tokens_only() {
    let step =
        |id: &str, feeders: &[&str], tokens: u32| json!({ "id": id, "feeders": feeders, "cost": { "tokens": tokens } });
    let mut run = run(json!([
        step("plan", &[], 1),
        step("a", &["plan"], 10),
        step("review", &["a"], 100),
        step("b", &["plan"], 1000),
        step("merge", &["review", "b"], 0),
    ]));
    assert_eq!(values(UnusedBranches {}, &run, None), [0.0, 0.0]);
    run.trace[4].output.picked = Some(1);
    assert_eq!(values(UnusedBranches {}, &run, None), [1.0, 110.0]);
}

#[test]
fn a_wrapped_agents_calls_count_by_tool_even_if_it_crashed() {
    let call = |tool: &str| json!({ "tool": tool, "command": "a.txt", "exit_code": 1 });
    let output = json!({ "verdict": "failed", "own_verdict": true, "data": { "exit_code": 1 } });
    let run = run(json!([{ "commands": [call("Read"), call("Write"), call("Read")], "output": output }]));
    assert_eq!((values(FailedCommands {}, &run, None), values(RepeatedWork {}, &run, None)[0]), (vec![3.0], 1.0));
}

/// The signals above 0, for a node with this conversation and two calls.
fn raised(conversation: Value) -> Value {
    let calls = json!([{ "usage": { "input": 1000 } }, { "usage": { "input": 3000, "cache_read": 1000 } }]);
    let run = run(json!([{ "conversation": conversation, "calls": calls }]));
    let signals = Conversation {}.extract(&Host::default(), &run, None).unwrap();
    signals.into_iter().filter(|(_, value)| *value > 0.0).collect()
}

#[test]
fn a_conversation_raises_only_the_signals_of_its_own_faults() {
    assert_eq!(raised(json!({ "unmarked": true, "tokens": 90_000 })), json!({}));
    let tools = json!({ "bash": { "calls": 9 }, "web": { "calls": 0 } });
    for (conversation, name, value) in [
        (json!({ "steps": 9, "history": 9000, "longest_result": 8000, "repeats": 2 }), "cached-input", 0.25),
        (json!({ "steps": 2, "unmarked": true }), "uncached-input", 1.0),
        (json!({ "steps": 10, "opening": 1000, "history": 3000, "tokens": 800 }), "long-history", 600.0),
        (json!({ "steps": 2, "longest_result": 9000 }), "long-results", 9000.0),
        (json!({ "steps": 5, "repeats": 4 }), "loops", 4.0),
        (json!({ "tools": tools }), "unused-tools", 1.0),
        (json!({ "steps": 1, "done": true }), "untested-finish", 1.0),
        (json!({ "overflows": 1 }), "context-overflow", 1.0),
    ] {
        assert_eq!(raised(conversation), json!({ "cached-input": 0.25, name: value }));
    }
}

#[test]
fn a_finish_is_tested_if_one_of_the_last_steps_ran_a_test_or_the_work() {
    let is_untested = |last: &str| {
        !raised(json!({ "steps": 3, "done": true, "last_steps": [last, "ls"] }))["untested-finish"].is_null()
    };
    for tested in [r#"{"command":"cd app\npytest -q"}"#, "cargo test", r#"{"cmd":"./sort.sh in"}"#, "python3 a.py"] {
        assert!(!is_untested(tested), "{tested}");
    }
    for untested in ["sed -i s/a/b/ ./latest.txt", "git checkout main", "echo 1 > out.txt"] {
        assert!(is_untested(untested), "{untested}");
    }
}
