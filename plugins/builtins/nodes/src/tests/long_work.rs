//! `agent` over many steps: polls, reading, and the size of what it sends and keeps.

use harnest_plugin::{Executed, Host, Node, Reply, json};

use super::{block, calls, input, run, turns};
use crate::agent::Agent;

fn cycle(commands: &[&str]) -> Vec<Reply> {
    commands.iter().cycle().take(100).map(|command| block(command)).collect()
}

fn reads(count: usize) -> impl Iterator<Item = Reply> {
    (0..count).map(|file| block(&format!("cat {file}")))
}

#[test]
fn only_a_long_run_of_repeats_ends_the_work_and_one_that_sleeps_may_be_longer() {
    for (commands, steps) in [
        (&["make"][..], 11),
        (&["sed -i s/a/b/ f", "make"], 12),
        (&["sleep 5; ls built"], 61),
        (&["sleep 5", "cat log"], 62),
    ] {
        let (host, output) = run(Agent::default(), cycle(commands));
        assert_eq!((&output.data["steps"], &output.data["ended"]), (&json!(steps), &json!("repeated")));
        let results: Vec<_> = turns(&host).into_iter().skip(1).step_by(2).collect();
        assert!(results[..5].iter().all(|result| result == "Exit code 0."));
        assert!(results.last().unwrap().contains("the same results"));
    }
}

#[test]
fn a_command_whose_result_changes_is_no_repeat() {
    let mut progress = 0..;
    let host = Host::default().on_exec(move |_| Executed::new(0, &format!("{:?}", progress.next())));
    let output = Agent::default().run(&host.with_replies(cycle(&["cat log"])).with_replies(["DONE"]), &input(&[]));
    assert_eq!(output.unwrap().data["steps"], 100);
}

#[test]
fn reading_is_left_alone_and_is_a_stall_only_if_a_hundred_reads_use_up_the_steps() {
    let (host, output) = run(Agent::default(), reads(120).chain(["DONE".into()]));
    assert!(turns(&host).iter().skip(1).step_by(2).all(|result| result == "Exit code 0."));
    assert_eq!((&output.data["ended"], output.data.get("stall")), (&json!("done"), None));
    let stall = |max_steps| run(Agent { max_steps, ..Agent::default() }, reads(120)).1.data.remove("stall");
    assert_eq!((stall(60), &stall(100).unwrap()["kind"]), (None, &json!("reading")));
}

#[test]
fn by_default_it_takes_five_hundred_steps_and_its_output_stays_short() {
    let (_, output) = run(Agent::default(), (0..600).map(|step| block(&format!("touch {step:0100}"))));
    assert_eq!((&output.data["steps"], &output.data["ended"]), (&json!(500), &json!("max-steps")));
    assert!(output.text.len() < 20_100 && output.text.ends_with("0499"));
}

#[test]
fn a_conversation_too_large_for_one_request_loses_its_oldest_turns_whole_and_is_not_kept() {
    // Each of these characters takes six bytes as JSON.
    let host = Host::default().on_exec(|_| Executed::new(0, &"\u{1}".repeat(300_000)));
    let replies = (0..8).map(|step| calls([("bash", json!({ "command": format!("cat {step}") }))]));
    let host = host.with_replies(replies).with_replies(["DONE"]);
    let output = Agent { tools: true, max_output: 300_000, ..Agent::default() }.run(&host, &input(&[])).unwrap();
    let messages = host.chats().pop().unwrap().messages;
    assert!(messages[1].content.starts_with("Do it.") && messages[1].content.contains("left out"));
    assert_eq!((&messages[2].tool_calls[0].arguments["command"], messages.len()), (&json!("cat 3"), 12));
    assert_eq!((output.data.get("remembers"), host.recall("conversation").unwrap()), (None, String::new()));
}
