//! What `agent` does with tools and with a retry policy's overrides, and the stalls that it reports.

use harnest_plugin::{Host, Input, Node, Reasoning, Reply, ToolCall, Value, json};

use super::{bash, block, input, run, truncated};
use crate::agent::Agent;

fn steered(feedback: &str, overrides: Value) -> Input {
    let mut input = input(&[]);
    (input.trial.feedback, input.trial.overrides) = (feedback.into(), serde_json::from_value(overrides).unwrap());
    input
}

#[test]
fn every_tool_call_gets_its_result() {
    let call = |id: &str, name: &str| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: json!({ "command": "echo hi" }),
        ..ToolCall::default()
    };
    let calls = Reply { tool_calls: vec![call("a", "bash"), call("b", "python")], ..Reply::default() };
    let host = bash("").with_replies([calls, "All is well.".into()]);
    let output = Agent { tools: true, ..Agent::default() }.run(&host, &input(&[])).unwrap();
    let last = host.chats().pop().unwrap();
    let results: Vec<_> =
        last.messages[3..].iter().map(|it| (it.tool_call_id.as_deref().unwrap(), &*it.content)).collect();
    assert_eq!(
        results,
        [
            ("a", "Exit code 0.\nhi"),
            ("b", r#"Not run: there is no tool `python`. Call the tool `bash` with {"command": "your command"}."#)
        ]
    );
    assert_eq!((&last.tools[0].name[..], &output.data["ended"]), ("bash", &json!("done")));
}

#[test]
fn where_the_provider_has_no_tools_it_is_asked_again_for_blocks() {
    let ignored = Reply { ignored: vec!["tools".into()], .."I would list the files.".into() };
    let (host, _) = run(Agent { tools: true, ..Agent::default() }, vec![ignored, block("ls"), "DONE".into()]);
    let second = &host.chats()[1];
    assert!(second.tools.is_empty() && second.messages[0].content.contains("```bash"));
    assert_eq!(host.commands(), ["ls"]);
}

#[test]
fn a_conversation_goes_on_only_when_the_policy_asks() {
    let (host, output) = run(Agent::default(), vec![block("touch a"), "DONE".into(), "DONE".into(), "DONE".into()]);
    assert_eq!(output.data["remembers"], true);
    for wanted in ["continue", "fresh"] {
        Agent::default().run(&host, &steered("Still wrong.", json!({ "conversation": wanted }))).unwrap();
    }
    let turns = |call: usize| host.chats()[call].messages[1..].iter().map(|it| it.content.clone()).collect::<Vec<_>>();
    assert_eq!(turns(2), ["Do it.", "```bash\ntouch a\n```", "Exit code 0.", "DONE", "Still wrong."]);
    assert_eq!(turns(3), ["Do it.\n\nStill wrong."]);
}

#[test]
fn a_perturbation_holds_for_one_call_and_says_what_the_model_took() {
    let first = Reply { ignored: vec!["reasoning".into()], ..block("touch a") };
    let host = bash("").with_replies([first, "DONE".into()]);
    let input = steered("", json!({ "first_call": { "temperature": 1.0, "reasoning": "high" } }));
    let output = Agent { temperature: Some(0.2), ..Agent::default() }.run(&host, &input).unwrap();
    let settings: Vec<_> = host.chats().iter().map(|chat| (chat.temperature, chat.reasoning.is_some())).collect();
    assert_eq!(settings, [(Some(1.0), true), (Some(0.2), false)]);
    assert_eq!(output.data["first_call"], json!(["temperature"]));
}

#[test]
fn with_nudge_after_twelve_reads_bring_a_nudge_two_nudges_are_allowed_and_an_edit_resets_them() {
    let reads = |count: usize| (0..count).map(|file| block(&format!("cat {file} | grep x 2>&1")));
    let nudged = |host: &Host| {
        let turns = host.chats().pop().unwrap().messages.into_iter().filter(|it| it.role == "user").skip(1);
        (1..)
            .zip(turns)
            .filter(|(_, turn)| turn.content.contains("only been reading"))
            .map(|(step, _)| step)
            .collect::<Vec<usize>>()
    };
    let agent = || Agent { nudge_after: Some(12), ..Agent::default() };
    let (host, output) = run(agent(), reads(50));
    assert_eq!(
        (nudged(&host), &output.data["steps"], &output.data["stall"]["kind"]),
        (vec![12, 24], &json!(36), &json!("reading"))
    );
    let (host, output) =
        run(agent(), reads(35).chain([block("sed -i s/a/b/ x")]).chain(reads(12)).chain(["DONE".into()]));
    assert_eq!((nudged(&host), output.data.get("stall")), (vec![12, 24, 48], None));
}

#[test]
fn each_way_of_getting_nowhere_is_reported_however_few_steps_are_allowed() {
    for max_steps in [2, 500] {
        let stall = |replies: Vec<Reply>| {
            let output = run(Agent { max_steps, ..Agent::default() }, replies.into_iter().cycle().take(20)).1;
            output.data.get("stall").map(|stall| stall["kind"].clone())
        };
        assert_eq!(stall(vec![block("hang"), "DONE".into()]).unwrap(), "timeout");
        assert_eq!(stall(vec![block("ls")]).unwrap(), "repetition");
        assert_eq!(stall(vec![truncated(&"and so\n".repeat(9))]).unwrap(), "repetition");
        assert_eq!(stall(vec![truncated("```bash\necho")]).unwrap(), "malformed");
        assert_eq!(stall(vec!["".into()]).unwrap(), "malformed");
        assert_eq!(stall(vec![block("touch a")]), None);
        assert_eq!(stall(vec!["".into(), block("touch a"), "DONE".into()]), None);
    }
}

#[test]
fn a_conversation_that_the_first_release_kept_goes_on() {
    let host = bash("").with_replies([block("cd /"), "DONE".into()]);
    let kept = r#"[{"content":"You work in a Linux shell.","role":"system"},{"content":"Do it.","role":"user"},
        {"content":"```bash\nls\n```","role":"assistant"},{"content":"Exit code 0.","role":"user"}]"#;
    host.remember("conversation", kept);
    Agent::default().run(&host, &steered("Still wrong.", json!({ "conversation": "continue" }))).unwrap();
    let messages = host.chats().pop().unwrap().messages;
    assert_eq!(messages[3].content, "Exit code 0.\n\nStill wrong.");
    assert!(messages[5].content.contains("new shell"), "its system message never said so");
}

#[test]
fn a_perturbation_neither_lowers_reasoning_nor_raises_it_past_what_the_policy_names() {
    for (own, sent) in
        [(None, Reasoning::High), (Some(Reasoning::High), Reasoning::High), (Some(Reasoning::Max), Reasoning::Max)]
    {
        let host = Host::default().with_replies(["DONE"]);
        let input = steered("", json!({ "first_call": { "reasoning": "high" } }));
        Agent { reasoning: own, ..Agent::default() }.run(&host, &input).unwrap();
        assert_eq!(host.chats()[0].reasoning, Some(sent));
    }
}

#[test]
fn thoughts_go_back_with_each_turn_and_the_last_stop_is_reported() {
    let thought =
        |number: u32, reply: Reply| Reply { thoughts: json!(number), stop: Some(format!("s{number}")), ..reply };
    let (host, output) =
        run(Agent::default(), [thought(1, "".into()), thought(2, block("ls")), thought(3, "DONE".into())]);
    assert_eq!(output.data["stop"], "s3");
    let host = host.with_replies(["DONE"]);
    Agent::default().run(&host, &steered("Again.", json!({ "conversation": "continue" }))).unwrap();
    let thoughts: Vec<_> = host.chats().pop().unwrap().messages.into_iter().map(|it| it.thoughts).collect();
    assert_eq!(json!(thoughts), json!([null, null, 1, null, 2, null, 3, null]));
}
