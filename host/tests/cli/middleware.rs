//! Middleware in a trial, for built-in nodes and for wrapped agents, against a scripted provider.
//! The checks in `checks/` do the same with real agents.

use crate::common::Project;
use crate::wire::{Provider, Received, Sent, agent};
use serde_json::{Value, json};
use std::thread::sleep;
use std::time::Duration;

/// `spec` has one node, whose table of settings comes last.
fn with_middleware(spec: &str, middleware: &str) -> String {
    spec.replacen("[nodes.with]", &format!("middleware = [{middleware}]\n[nodes.with]"), 1)
}

/// The one trial of `spec`, with its runs.
fn trial(project: &Project, spec: &str) -> Value {
    project.write("harness.toml", spec).sh("rm -rf out");
    project.output("run harness.toml --out out");
    project.json("show out run")
}

fn messages(request: &Received) -> Vec<Value> {
    serde_json::from_str::<Value>(&request.body).unwrap()["messages"].as_array().unwrap().clone()
}

/// A model that reads twelve long outputs, solves the task and is done. It takes no request over 30,000 bytes.
fn short_of_room(request: &Received, _: usize) -> Sent {
    let steps = request.body.split("# step ").skip(1).filter_map(|rest| rest[..2].trim().parse::<usize>().ok()).max();
    match steps.map_or(0, |step| step + 1) {
        _ if request.body.len() > 30_000 => Sent::refuses("This model's maximum context length is 7500 tokens."),
        step if request.body.contains("Write a summary") => Sent::says(&format!("It came to # step {:2}", step - 1)),
        step @ ..12 => Sent::says(&format!("```bash\nseq {step} 1000 # step {step:2}\n```")),
        12 => Sent::says("```bash\necho word-0 > out.txt # step 12\n```"),
        _ => Sent::says("Done."),
    }
}

#[test]
fn with_mask_or_summarize_an_overflow_does_not_end_the_built_in_agents_trial() {
    let provider = Provider::new(short_of_room);
    let (project, spec) = (provider.project(""), "[[nodes]]\nid = 'agent'\nuses = 'agent'\n[nodes.with]\n");
    assert_eq!(trial(&project, spec)["trial"]["reward"], 0.0);
    for name in ["mask", "summarize"] {
        let before = provider.requests().len();
        let shown = trial(&project, &with_middleware(spec, &format!("{{ uses = '{name}' }}")));
        assert_eq!(shown["trial"]["reward"], 1.0, "{shown}");
        assert_eq!(shown["runs"][0]["trace"][0]["edits"][0]["middleware"], name);
        let answered = provider.requests()[before..].iter().filter(|request| request.body.len() <= 30_000).count();
        assert_eq!(shown["trial"]["cost"]["tokens"], 100 * answered, "its own calls count too");
    }
}

#[test]
fn confirm_keeps_the_first_done_from_the_agent_and_its_connection_alive() {
    let provider = Provider::new(|request, number| {
        let block = json!({ "type": "text", "text": format!("Reply {number}") });
        let message = json!({ "id": format!("msg_{number}"), "usage": { "input_tokens": 80 } });
        let end = json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 20 } });
        let slow = messages(request).len() == 1;
        Sent::stream()
            .event(json!({ "type": "message_start", "message": message }))
            .wait(move || sleep(Duration::from_millis(if slow { 1_100 } else { 0 })))
            .event(json!({ "type": "content_block_start", "index": 0, "content_block": block }))
            .event(end)
            .event(json!({ "type": "message_stop" }))
    });
    let project = provider.project("provider = 'anthropic'");
    let script = r#"start='{"stream": true, "tools": [{"name": "sh"}], "messages": [{"role": "user", "content": "Go."}'
        post messages "$start]}"
        post messages "$start"', {"role": "assistant", "content": "Reply 2"}, {"role": "user", "content": "More."}]}'"#;
    let shown =
        trial(&project, &with_middleware(&agent(script, ""), "{ uses = 'confirm', with = { text = 'Sure?' } }"));
    let heard = shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap();
    assert!(heard.contains("event: ping") && heard.contains("Reply 2") && !heard.contains("Reply 1"), "{heard}");
    assert_eq!((heard.matches("message_start").count(), &shown["trial"]["cost"]["tokens"]), (2, &json!(300)));
    let text =
        |message: &Value| message["content"].as_str().or(message["content"][0]["text"].as_str()).map(String::from);
    let last = Vec::from_iter(messages(&provider.requests()[2]).iter().filter_map(text));
    assert_eq!(last, ["Go.", "Reply 1", "Sure?", "Reply 2", "More."]);
}

/// An agent without tools that makes `steps` calls. Each result is long, and differs from run to run.
fn talker(steps: usize) -> String {
    let script = r#"said='{"role": "user", "content": "Go."}'
        for step in $(seq STEPS); do
            post chat/completions "{\"messages\": [$said]}" > /dev/null
            said+=', {"role": "assistant", "content": "On."}, {"role": "user", "content": "'$(date +%N; seq 300 | tr -d '\n')'"}'
            said=${said//$'\n'/}
        done; solve"#;
    agent(&script.replace("STEPS", &steps.to_string()), "")
}

#[test]
fn a_summary_of_a_conversation_whose_text_varies_replays_from_its_bundle() {
    let provider = Provider::new(|_, _| Sent::says("On."));
    let project = provider.project("[search]\nmoves = []\n[holdout]\nshare = 0.7");
    let middleware = "{ uses = 'summarize', with = { keep = 1, above = 1 } }";
    project.tasks(1..7).write("harness.toml", with_middleware(&talker(8), middleware));
    project.sh("$HARNEST optimize --out study && $HARNEST export study --out bundle");
    let calls = provider.requests();
    assert_eq!((calls.len(), calls.iter().filter(|call| call.body.contains("Write a summary")).count()), (18, 2));
    assert_eq!((&project.json("replay bundle")["same"], provider.requests().len()), (&json!(true), 18));
}

#[test]
fn a_failure_of_middleware_leaves_its_earlier_edits_in_place_and_is_reported() {
    let provider = Provider::new(|request, _| match request.body.contains("Write a summary") {
        true => Sent::says(if request.body.contains("The gist.") { " " } else { "The gist." }),
        false => Sent::says("On."),
    });
    let middleware = "{ uses = 'summarize', with = { keep = 1, above = 1 } }";
    let shown = trial(&provider.project(""), &with_middleware(&talker(13), middleware));
    assert_eq!(shown["trial"]["reward"], 1.0);
    assert!(shown["runs"][0]["trace"][0]["notices"][0].as_str().unwrap().contains("wrote no summary"), "{shown}");
    let last = messages(provider.requests().last().unwrap());
    assert!(last[0]["content"].as_str().unwrap().ends_with("The gist.") && last.len() == 1 + 2 * 7, "{last:?}");
}

#[test]
fn an_effort_that_the_provider_refuses_is_left_out_and_reported() {
    let provider = Provider::new(|request, _| match request.body.contains("reasoning_effort") {
        true => Sent::refuses("Unrecognized request argument supplied: reasoning_effort"),
        false => Sent::says("On."),
    });
    let shown =
        trial(&provider.project(""), &with_middleware(&talker(1), "{ uses = 'route', with = { effort = 'low' } }"));
    assert_eq!(shown["trial"]["reward"], 1.0);
    assert!(shown["runs"][0]["trace"][0]["notices"][0].as_str().unwrap().contains("refuses the effort"), "{shown}");
}

#[test]
fn a_history_at_the_provider_stops_the_command_only_where_middleware_needs_it() {
    let provider = Provider::new(|_, _| Sent::json(200, json!({ "id": "r", "output": [], "status": "completed" })));
    let project = provider.project("");
    let spec = agent(r#"post responses '{"previous_response_id": "r", "input": "Go."}'; solve"#, "");
    project.write("harness.toml", with_middleware(&spec, "{ uses = 'mask' }"));
    project.fails("run harness.toml", 1, &["`previous_response_id`", "`mask`", "whole conversation"]);
    let shown = trial(&project, &with_middleware(&spec, "{ uses = 'brief', with = { text = 'Be brief.' } }"));
    assert_eq!((&shown["trial"]["reward"], provider.requests().len()), (&json!(1.0), 1));
    assert!(provider.requests()[0].body.contains(r#""instructions":"Be brief.""#));
}

#[test]
fn a_wrong_list_of_middleware_is_refused_with_its_place_and_the_fix() {
    let project = Provider::new(|_, _| Sent::says("")).project("");
    for (node, middleware, parts) in [
        ("agent", "{ uses = 'clip' }, { uses = 'msk' }", ["middleware 2", "did you mean `mask`"]),
        ("agent", "{ uses = 'mask', with = { keep = 0 } }", ["middleware 1", "`keep` must be at least 1"]),
        ("agent", "{ uses = 'mask', tune = { keep = [0] } }", ["`tune.keep`", "at least 1"]),
        ("agent", "{ uses = 'brief' }", ["node `it`", "needs the setting `text`"]),
        ("agent", "{ uses = 'route', with = { model = 'small' } }", ["middleware 1", "no [models.small]"]),
        ("agent", "{ uses = 'check' }", ["of kind node", "not middleware"]),
        ("check", "{ uses = 'mask' }", ["`check` calls no model", "move it"]),
    ] {
        project
            .write("harness.toml", format!("nodes = [{{ id = 'it', uses = '{node}', middleware = [{middleware}] }}]"));
        project.fails("run harness.toml", 2, &[&["harness.toml"][..], &parts].concat());
    }
}

#[test]
fn a_studys_best_spec_names_its_models_and_never_gets_another_in_silence() {
    let provider = Provider::new(|_, _| Sent::says("On."));
    let project = provider.project("[search]\nmoves = []\n[holdout]\nshare = 0.7");
    project.tasks(1..7).write("harness.toml", with_middleware(&talker(1), "{ uses = 'confirm' }"));
    let summary = project.text("optimize --out study");
    assert!(
        summary.trim_end().ends_with("harnest serve study/best.toml --config ./harnest.toml --unattended"),
        "{summary}"
    );
    assert!(project.read("study/report.md").contains("harnest serve best.toml --unattended"));
    assert!(project.read("study/best.toml").contains("# Measured with models.default = \"m\"\n"));

    let said = project.sh("cd study; $HARNEST run best.toml --tasks ../tasks/task-0 2>&1");
    assert!(said.contains("Using the config") && !said.contains("was measured"), "{said}");
    assert!(project.sh("$HARNEST run study/best.toml --model other 2>&1").contains("measured with `m`"));
    project.write("other.toml", provider.table("default", "other"));
    project.fails(
        "serve study/best.toml --config other.toml --unattended",
        2,
        &["measured with `m`", "`other`", "--config"],
    );
    let elsewhere = Project::new();
    elsewhere.write("best.toml", project.read("study/best.toml")).tasks(0..1);
    elsewhere.fails("run best.toml --tasks tasks", 2, &["best.toml", "measured with `m`"]);
}

#[test]
fn a_server_that_wants_reasoning_on_each_tool_call_gets_a_blank_where_another_model_made_the_call() {
    let provider = Provider::new(|request, number| {
        let lacks = |message: &Value| !message["tool_calls"].is_null() && message["reasoning_content"].is_null();
        let call =
            json!({ "id": format!("c{number}"), "function": { "name": "bash", "arguments": "{\"command\": \"ls\"}" } });
        match messages(request) {
            sent if sent.iter().any(lacks) => {
                Sent::refuses("The `reasoning_content` in the thinking mode must be passed back.")
            }
            sent if sent.iter().any(|message| message["role"] == "tool") => Sent::says("Done."),
            _ => Sent::json(
                200,
                json!({ "id": "c", "choices": [{ "message": { "role": "assistant", "tool_calls": [call] } }] }),
            ),
        }
    });
    let price = "usd_per_million = { input = 1, output = 1 }\n";
    let project = provider.project(&format!("{price}{}{price}[budget]\nusd = 1", provider.table("first", "f")));
    let script = r#"start='{"messages": [{"role": "user", "content": "Go."}'
        id=$(post chat/completions "$start]}" | grep -o '"c[0-9]\+"')
        post chat/completions "$start"', {"role": "assistant", "tool_calls": [{"id": '$id'}]}, {"role": "tool", "content": ""}]}'"#;
    for spec in [agent(script, ""), "[[nodes]]\nid = 'agent'\nuses = 'agent'\n[nodes.with]\ntools = true".into()] {
        let shown =
            trial(&project, &with_middleware(&spec, "{ uses = 'route', with = { first = 1, first_model = 'first' } }"));
        let last = provider.requests().pop().unwrap().body;
        assert!(shown["runs"][0]["accepted"] == true && last.contains(r#""reasoning_content":" ""#), "{last} {shown}");
    }
}
