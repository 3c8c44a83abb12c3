//! Replies that give `agent` nothing to run, or more than it runs. Each is answered, and the work goes on.

use harnest_plugin::{Reply, Value, json};

use super::{block, calls, run, truncated, turns};
use crate::agent::{Agent, Finish};

fn with_tools() -> Agent {
    Agent { tools: true, ..Agent::default() }
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

/// Each with the ending that a long run of it brings, and words of its answer.
fn faults() -> Vec<(Reply, &'static str, &'static str)> {
    vec![
        (calls([("bash", json!("{\"command\": \"rm a"))]), "malformed", "not a valid JSON object"),
        (calls([("bash", json!({ "cmd": "rm a" }))]), "malformed", "has `cmd` and no `command`"),
        (calls([("bash", json!({}))]), "malformed", "has no `command`"),
        (calls([("bash", json!({ "command": ["rm", "a"] }))]), "malformed", "must be one string"),
        (calls([bash(" ")]), "malformed", "is empty"),
        (calls([("shell", json!({ "command": "rm a" }))]), "malformed", "no tool `shell`"),
        (Reply { malformed: true, ..Reply::default() }, "malformed", "could not be read"),
        ("<tool_call>\n{\"name\": \"bash\", \"argu\n</tool_call>".into(), "malformed", "could not be read"),
        ("{\"name\": \"bash\", \"arguments\": {\"command\": \"rm a\"}}".into(), "malformed", "could not be read"),
        ("```python\nos.remove('a')\n```".into(), "malformed", "no block of shell"),
        ("```bash\ncat > a <<EOF\n```sh\nrm a".into(), "malformed", "does not end"),
        (Reply { truncated: true, ..calls([bash("rm a")]) }, "truncated", "cut off"),
        (truncated("```bash\nrm a"), "truncated", "cut off"),
        (truncated("rm a"), "truncated", "cut off"),
        (truncated(""), "truncated", "cut off"),
        (truncated("<think>\n```bash\nrm a\n```\nor"), "truncated", "cut off"),
        (truncated(&"and so\n".repeat(9000)), "looping", "cut off"),
        (" \n".into(), "empty", "was empty"),
        ("<think>\n```bash\nrm a\n```\nThen DONE.</think>".into(), "empty", "only reasoning"),
        ("<think>rm a".into(), "empty", "only reasoning"),
    ]
}

#[test]
fn each_fault_is_answered_and_nothing_of_it_is_run() {
    for (fault, _, words) in faults() {
        for tools in [false, true] {
            let replies = [fault.clone(), block("touch b"), "DONE".into()];
            let (host, output) = run(Agent { tools, ..Agent::default() }, replies);
            assert_eq!((host.commands(), &output.data["ended"]), (vec!["touch b".into()], &json!("done")), "{fault:?}");
            let [.., said, answer] = &host.chats()[1].messages[..] else { panic!() };
            assert!(answer.content.contains(words), "{fault:?}: {answer:?}");
            assert_eq!(answer.tool_call_id, fault.tool_calls.first().map(|call| call.id.clone()));
            assert!(said.content.len() < 2100 && !(said.content.trim().is_empty() && said.tool_calls.is_empty()));
        }
    }
}

#[test]
fn only_a_long_run_of_one_fault_ends_the_work() {
    for (fault, ended, _) in faults() {
        let seven = || std::iter::repeat_n(fault.clone(), 7);
        let (host, output) = run(with_tools(), seven().chain([block("touch b")]).chain(seven()).chain(seven()));
        assert_eq!((host.chats().len(), &output.data["ended"]), (16, &json!(ended)), "{fault:?}");
    }
}

#[test]
fn model_calls_are_bounded_by_twice_the_steps() {
    let replies = (0..).flat_map(|step| ["".into(), "".into(), block(&format!("touch {step}"))]).take(100);
    let (host, output) = run(Agent { max_steps: 6, ..Agent::default() }, replies);
    assert_eq!((host.chats().len(), host.commands().len(), &output.data["ended"]), (12, 4, &json!("max-calls")));
}

#[test]
fn of_a_cut_off_reply_the_calls_before_the_last_are_run() {
    let (host, _) = run(with_tools(), [Reply { truncated: true, ..calls([bash("a"), bash("b")]) }, "DONE".into()]);
    assert_eq!(host.commands(), ["a"]);
}

#[test]
fn a_reply_cut_off_in_reasoning_that_the_template_opened_is_not_run() {
    let replies = ["Hm.</think>```bash\na\n```".into(), truncated("Perhaps\n```bash\nb\n```\nor"), "DONE".into()];
    assert_eq!(run(Agent::default(), replies).0.commands(), ["a"]);
}

#[test]
fn a_stop_sequence_may_swallow_done() {
    let (_, output) = run(Agent { stop: vec!["DONE".into()], ..Agent::default() }, [block("a"), "".into()]);
    assert_eq!(output.data["ended"], "done");
}

#[test]
fn the_model_hears_of_all_that_was_not_run() {
    let two: Reply = "```python\nprint()\n```\n```bash\na\n```\n```text\nits output\n```\n```bash\nb\nc\n```".into();
    let (host, _) = run(Agent { finish: Finish::Success, ..Agent::default() }, [two.clone(), block("b")]);
    assert!(turns(&host)[1].contains("Not run: 2 blocks, which start with `print()`, `b`."));
    assert_eq!(host.commands(), ["a", "b"], "a success does not end it while a block is waiting");
    assert!(run(Agent { max_steps: 1, ..Agent::default() }, [two]).1.text.contains("Not run: 2 blocks"));

    let extra = ("bash", json!({ "command": "a", "cwd": "src" }));
    let both = Reply { text: "```bash\na\n```\n```bash\nb\n```".into(), ..calls([extra]) };
    let (host, _) = run(with_tools(), [both, "DONE".into()]);
    assert!(turns(&host)[1].contains("ignored `cwd`") && turns(&host)[1].contains("the block that starts with `b`"));

    let (host, _) = run(Agent { max_steps: 1, ..with_tools() }, [calls([bash("a"), bash("b")])]);
    assert!(host.commands() == ["a"] && host.recall("conversation").unwrap().contains("no steps are left"));
}

#[test]
fn the_summary_of_a_model_that_calls_the_tool_is_not_run() {
    let summary = "Start it with:\n```bash\n./serve\n```\nDONE";
    let (host, _) = run(with_tools(), [calls([bash("a")]), summary.into(), "It prints:\n```\n7\n```\nDONE".into()]);
    assert_eq!(host.commands(), ["a"]);
    assert!(turns(&host)[3].starts_with("Nothing was run"));
}
