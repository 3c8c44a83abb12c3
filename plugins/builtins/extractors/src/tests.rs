//! The extractors, on traces as the host writes them.

use harnest_plugin::{Extractor, Host, Run, Value, json};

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
