//! `ask` and `agent`.

use harnest_plugin::{Executed, Host, Node, Output, Reply, json};

use super::{bash, block, input, run, truncated, turns};
use crate::agent::{Agent, Finish};
use crate::ask::Ask;

fn ending(output: &Output) -> (u64, &str, f64) {
    (output.data["steps"].as_u64().unwrap(), output.data["ended"].as_str().unwrap(), output.quality.unwrap())
}

#[test]
fn ask_sends_its_filled_prompt_and_only_the_settings_given() {
    let host = Host::default().with_replies(["ok"]);
    let mut input = input(&[]);
    input.trial.feedback = "Mind {input}.".into();
    Ask { temperature: Some(0.5), ..Ask::default() }.run(&host, &input).unwrap();
    let expected =
        json!({ "messages": [{ "role": "user", "content": "Do it.\n\nMind {input}." }], "temperature": 0.5 });
    assert_eq!(json!(host.chats()[0]), expected);
}

#[test]
fn ask_estimates_its_own_quality() {
    for (reply, text, quality) in [
        ("42\nConfidence: 0.8\n".into(), "42", 0.8),
        ("42\n\n**confidence:** 90%".into(), "42", 0.9),
        ("42\nConfidence: 7".into(), "42\nConfidence: 7", 0.5),
        ("Confidence: 1".into(), "", 0.0),
        (truncated("4"), "4", 0.25),
    ] {
        let output = Ask::default().run(&Host::default().with_replies::<Reply>([reply]), &input(&[])).unwrap();
        assert_eq!((&*output.text, output.quality), (text, Some(quality)));
    }
}

#[test]
fn a_node_reads_feedback_only_if_a_template_holds_it() {
    let reads = |system: &str, prompt: &str| {
        Ask { system: system.into(), prompt: prompt.into(), ..Ask::default() }.configure().unwrap().reads_feedback
    };
    assert_eq!([reads("", "{instruction}"), reads("{feedback}", "x"), reads("", "{feedback}")], [false, true, true]);
}

#[test]
fn settings_that_allow_no_work_are_refused_by_name() {
    assert!(Agent { max_steps: 0, ..Agent::default() }.configure().unwrap_err().contains("`max_steps`"));
    assert!(Ask { max_tokens: Some(0), ..Ask::default() }.configure().unwrap_err().contains("`max_tokens`"));
    assert!(Ask { stop: vec![String::new()], ..Ask::default() }.configure().unwrap_err().contains("`stop`"));
}

#[test]
fn the_agent_shows_the_model_each_result_until_it_is_done() {
    let host = bash("").with_replies(["Look:\n```bash\necho a; exit 2\n```\nIt prints b.", "```bash\necho c", "DONE"]);
    let output = Agent::default().run(&host, &input(&[])).unwrap();
    assert_eq!(
        turns(&host),
        ["Look:\n```bash\necho a; exit 2\n```", "Exit code 2.\na", "```bash\necho c\n```", "Exit code 0.\nc"]
    );
    assert_eq!(output.text, "$ echo a; exit 2\na\nExit code 2.\n$ echo c\nc");
    assert_eq!(ending(&output), (2, "done", 0.75));
}

#[test]
fn only_a_first_reply_without_a_fence_is_taken_as_a_command() {
    let run = |replies: &[&str]| Agent::default().run(&bash("").with_replies(replies.to_vec()), &input(&[])).unwrap();
    assert_eq!(run(&["`echo a`", "That worked."]).text, "$ echo a\na");
    assert_eq!(ending(&run(&["DONE"])), (0, "done", 0.0));
}

#[test]
fn the_agent_makes_no_call_after_its_last_step() {
    for (agent, replies, expected) in [
        (Agent { max_steps: 1, ..Agent::default() }, vec!["```\nfalse"], (1, "max-steps", 0.25)),
        (Agent { finish: Finish::Success, ..Agent::default() }, vec!["```\nfalse", "```\ntrue"], (2, "success", 0.75)),
        (Agent { max_calls: Some(2), ..Agent::default() }, vec!["```\nfalse", ""], (1, "max-calls", 0.25)),
    ] {
        assert_eq!(ending(&agent.run(&bash("").with_replies(replies), &input(&[])).unwrap()), expected);
    }
}

#[test]
fn a_reused_result_is_shortened_only_if_the_model_has_seen_it() {
    let host = Host::default().on_exec(|command| Executed { reused: true, ..Executed::new(0, &command.repeat(6)) });
    let host = host.with_replies(["```\na", "```\nb", "```\na", "DONE"]);
    Agent { max_output: 4, ..Agent::default() }.run(&host, &input(&[])).unwrap();
    let turns = turns(&host);
    assert_eq!([&turns[1], &turns[5]], ["Exit code 0.\naa\n[2 characters cut]\naa", "Exit code 0.\nSame as step 1."]);
}

#[test]
fn the_default_system_message_says_how_the_shell_behaves() {
    for tools in [false, true] {
        let agent = Agent { tools, timeout_sec: Some(45.0), max_output: 1234, ..Agent::default() };
        let (host, _) = run(agent, [block("cd src"), "DONE".into()]);
        let system = &host.chats()[0].messages[0].content;
        for fact in ["new shell", "`cd` and `export` do not last", "no input", "45 seconds", "Background", "1234"] {
            assert!(system.contains(fact), "{fact}");
        }
        assert_eq!(turns(&host)[1], "Exit code 0.");
    }
}

#[test]
fn a_specs_own_system_message_is_sent_as_written_and_the_shell_is_explained_once_it_matters() {
    for trigger in ["mkdir a && cd a", "export N=7", ". venv/bin/activate", "hang"] {
        let agent = Agent { system: "Be brief.".into(), ..Agent::default() };
        let (host, _) = run(agent, [block("echo cd"), block(trigger), block("cd b"), "DONE".into()]);
        assert_eq!(host.chats()[0].messages[0].content, "Be brief.");
        let told: Vec<_> = turns(&host).iter().skip(1).step_by(2).map(|turn| turn.contains("new shell")).collect();
        assert_eq!(told, [false, true, false], "{trigger}");
    }
    let (host, _) = run(Agent { system: "Be brief. {shell}".into(), ..Agent::default() }, ["DONE".into()]);
    assert!(host.chats()[0].messages[0].content.starts_with("Be brief. Each command runs in a new shell"));
}
