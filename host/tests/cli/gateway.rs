//! An agent's calls on their way: what arrives, what is refused, whose time and fault it is, and what it costs.
//! The checks in `checks/` do the same with real agents and the providers' own clients.

use crate::common::{Project, eventually};
use crate::wire::{Provider, Sent, agent};
use serde_json::{Value, json};
use std::sync::{Arc, Barrier};
use std::thread::sleep;
use std::time::Duration;

const PRICE: &str = "usd_per_million = { input = 1e4, output = 1e4 }\n";
const RUN: &str = "run harness.toml";

/// The one trial of an agent that runs `script`, and what the agent printed.
fn trial(project: &Project, script: &str) -> (Value, String) {
    project.write("harness.toml", agent(script, "")).sh("rm -rf out");
    project.output("run harness.toml --out out");
    let shown = project.json("show out run");
    (shown["trial"].clone(), shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap_or_default().into())
}

fn result(trial: &Value) -> Value {
    json!([trial["status"], trial["reward"], trial["cost"]["tokens"]])
}

fn started() -> Sent {
    Sent::stream()
        .event(json!({ "type": "message_start", "message": { "id": "msg_own", "usage": { "input_tokens": 80 } } }))
}

fn ended(sent: Sent) -> Sent {
    let end =
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 20 } });
    sent.event(end).event(json!({ "type": "message_stop" }))
}

#[test]
fn in_the_providers_own_api_only_the_key_and_the_models_name_differ_and_the_reply_streams() {
    let both = Arc::new(Barrier::new(2));
    // The stream ends only once the agent has read its start, and has said so by counting tokens.
    let provider = Provider::new(move |request, _| {
        let both = both.clone();
        let meet = move || _ = both.wait();
        match request.head.contains("count_tokens") {
            true => Sent::json(200, json!({ "input_tokens": 4242 })).wait(meet),
            false => ended(started().wait(meet)),
        }
    });
    let project = provider.project("provider = 'anthropic'\napi_key_env = 'CARGO_MANIFEST_DIR'");
    let body =
        r#"{"new": {"z": 1.50, "a": []},  "model": "any", "stream": true, "system": [{"text": "a"}, {"text": "b"}]}"#;
    let headers = r"anthropic-beta: one,two\r\nx-api-key: mine\r\ncookie: mine\r\n";
    let script = format!(
        "send 'messages?beta=true' '{body}' '{headers}'; grep -m1 msg_own <&3 && (post messages/count_tokens {{}}) && cat <&3 && solve"
    );
    let (trial, printed) = trial(&project, &script);
    assert_eq!(result(&trial), json!(["done", 1.0, 100]));
    assert!(printed.contains("4242") && printed.contains("message_stop"), "{printed}");
    let sent = &provider.requests()[0];
    assert_eq!(sent.body, body.replace("\"any\"", "\"m\""));
    assert!(sent.head.starts_with("POST /v1/messages?beta=true ") && sent.head.contains("anthropic-beta: one,two"));
    assert!(sent.head.contains(concat!("x-api-key: ", env!("CARGO_MANIFEST_DIR"))) && !sent.head.contains("mine"));
}

#[test]
fn a_chat_stream_is_asked_for_its_usage_which_an_agent_gets_only_if_it_asked() {
    let provider = Provider::new(|_, _| {
        Sent::stream()
            .event(json!({ "choices": [{ "index": 0, "delta": { "content": "Hi" }, "finish_reason": "stop" }] }))
            .event(json!({ "choices": [], "usage": { "prompt_tokens": 80, "completion_tokens": 20 } }))
            .then("data: [DONE]\n\n".into())
    });
    for (options, hears) in [("", false), (r#", \"stream_options\": {\"include_usage\": true}"#, true)] {
        let (trial, printed) =
            trial(&provider.project(""), &format!(r#"post chat/completions "{{$talk, \"stream\": true{options}}}""#));
        assert_eq!(
            json!([trial["cost"]["tokens"], printed.contains("usage"), printed.contains("[DONE]")]),
            json!([100, hears, true])
        );
    }
    assert!(provider.requests().iter().all(|request| request.body.contains("include_usage")));
}

#[test]
fn a_stream_that_breaks_is_an_error_that_the_agent_may_retry_and_if_it_gives_up_the_trial_is_missing() {
    let ask = r#"post messages "{$talk, \"stream\": true}""#;
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    for (own_error, word) in [(None, "api_error"), (Some(overloaded), "overloaded_error")] {
        let provider = Provider::new(move |_, number| match number {
            2 => ended(started()),
            _ => own_error.clone().into_iter().fold(started(), Sent::event),
        });
        let project = provider.project("provider = 'anthropic'");
        let (retried, _) = trial(&project, &format!("{ask} | grep {word} && {ask} | grep message_stop && solve"));
        assert_eq!(result(&retried), json!(["done", 1.0, 180]));
        assert_eq!(trial(&project, ask).0["status"], "missing");
    }
}

#[test]
fn a_rate_limit_and_a_queue_take_none_of_an_agents_time_and_the_models_own_time_does() {
    let provider = Provider::new(|request, number| match number {
        1 => Sent::retry_after(4),
        _ => {
            sleep(Duration::from_secs(if request.body.contains("slow") { 4 } else { 0 }));
            Sent::says("")
        }
    });
    let project = provider.project("max_in_flight = 1");
    project.write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 3");
    let waits = r#"post chat/completions "{$talk}" & post chat/completions "{$talk, \"n\": 1}"; wait; solve"#;
    assert_eq!(result(&trial(&project, waits).0), json!(["done", 1.0, 200]));
    let slow = r#"post chat/completions "{$talk, \"slow\": 1}" | grep -q 200 && solve"#;
    assert_eq!(result(&trial(&project, slow).0), json!(["timeout", 0.0, 100]));
}

#[test]
fn nothing_reaches_an_agent_after_its_time_and_a_stream_of_keep_alives_is_an_outage() {
    let second = || sleep(Duration::from_secs(1));
    let provider = Provider::new(move |request, _| {
        let pings = if request.body.contains("stalls") { 600 } else { 3 };
        let late = (0..pings).fold(started(), |sent, _| sent.wait(second).event(json!({ "type": "ping" })));
        ended(
            late.event(json!({ "type": "content_block_start", "content_block": { "type": "tool_use" } })).wait(second),
        )
    });
    for (word, timeout, status) in [("late", 60, "timeout"), ("stalls", 2, "missing")] {
        let project = provider.project(&format!("provider = 'anthropic'\ntimeout_sec = {timeout}"));
        project.write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 2");
        let script = format!(r#"send messages '{{"stream": true, "{word}": 1}}'; grep -m1 tool_use <&3 && solve"#);
        let (trial, _) = trial(&project, &script);
        assert!(trial["status"] == status && trial["reward"] != 1.0, "{trial}");
    }
}

#[test]
fn a_helpers_call_that_still_waits_when_the_agent_is_done_costs_it_no_reward() {
    let provider =
        Provider::new(|request, _| if request.body.contains("tools") { Sent::retry_after(99) } else { Sent::says("") });
    let script = r#"post chat/completions '{"tools": [{}]}' & sleep 0.5; post chat/completions "{$talk}" && solve"#;
    assert_eq!(result(&trial(&provider.project(""), script).0), json!(["done", 1.0, 100]));
}

#[test]
fn a_replay_gives_the_replies_in_their_recorded_order_since_an_agent_may_act_on_it() {
    let provider = Provider::new(|request, _| {
        sleep(Duration::from_millis(if request.body.contains("slow") { 1500 } else { 100 }));
        Sent::says("")
    });
    let project = provider.project("[search]\nmoves = []\n[holdout]\nshare = 0.7");
    let script = r#"
        ask() { post chat/completions "{\"messages\": [{\"role\": \"user\", \"content\": \"$1\"}]}" > /dev/null; }
        (sleep 0.3; ask helper; touch helped) & ask slow; [ -e helped ] && ask 'take it in' && solve"#;
    project
        .tasks(0..7)
        .write("harness.toml", agent(script, ""))
        .sh("$HARNEST optimize --out study; $HARNEST export study --out bundle");
    assert!(project.read("bundle/trials.csv").contains(",1,300,"));
    assert_eq!(project.json("replay bundle")["same"], true);
}

#[test]
fn a_refusal_by_policy_of_the_first_call_is_no_score_and_a_later_one_is_named() {
    let provider = Provider::new(|request, _| match request.body.contains("Go.") {
        true => Sent::says(""),
        false => Sent::refuses("flagged as against our usage policy"),
    });
    let (project, refused) = (provider.project(""), "post chat/completions {}");
    let (first, _) = trial(&project, refused);
    assert!(first["status"] == "missing" && first["note"].as_str().unwrap().contains("usage policy"), "{first}");
    let (later, _) = trial(&project, &format!(r#"post chat/completions "{{$talk}}"; {refused}"#));
    assert!(later["reward"] == 0.0 && later["notices"][0].as_str().unwrap().contains("usage policy"), "{later}");
    assert!(project.text("show out --failures").contains("usage policy"));
}

#[test]
fn a_stopped_process_takes_none_of_an_agents_time() {
    let provider = Provider::new(|_, _| Sent::says(""));
    let project = provider.project("");
    project.write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 3");
    project.write(
        "harness.toml",
        agent(r#"post chat/completions "{$talk}"; sleep 1; post chat/completions "{$talk}" && solve"#, ""),
    );
    let running = project.command("run harness.toml --json").stdout(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the agent made a call", || !provider.requests().is_empty());
    sleep(Duration::from_millis(500));
    project.sh(&format!("kill -STOP {0}; sleep 4; kill -CONT {0}", running.id()));
    let done: Value = serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(json!([done["trials"][0]["status"], done["quality"]]), json!(["done", 1.0]));
}

#[test]
fn abandoned_calls_side_conversations_and_timeouts_cost_the_same_in_a_replay_whatever_their_order_and_text() {
    let provider =
        Provider::new(|request, _| match ["title", "slow"].into_iter().find(|word| request.body.contains(word)) {
            Some("slow") => Sent::says("late").wait(|| sleep(Duration::from_secs(1))),
            Some(_) => Sent::says("a title"),
            None => Sent::says("the work"),
        });
    let project = provider.project("[search]\nmoves = []\n[holdout]\nshare = 0.6");
    project.tasks(0..9).sh("for task in tasks/*; do printf '[agent]\\ntimeout_sec = 5' >> $task/task.toml; done");
    let script = r#"
        ask() { post chat/completions "{\"messages\": [{\"role\": \"user\", \"content\": \"$1 at $(date +%N)\"}]}"; }
        (send chat/completions '{"messages": [{"role": "assistant", "content": "slow"}]}'; sleep 0.3)
        (send chat/completions '{"messages": [{"role": "user", "content": "slow, twice"}]}'; sleep 0.1)
        post chat/completions '{"messages": [{"role": "user", "content": "slow, twice"}]}' | grep -q late || exit
        (sleep 0.$((RANDOM % 3)); ask 'Give a title' > title) & sleep 0.$((RANDOM % 3)); ask 'Do the task' > work; wait
        grep -q 'a title' title && grep -q 'the work' work && solve
        [[ $HARNEST_PROMPT = *word-[02468]* ]] || sleep 99"#;
    let study = project.write("harness.toml", agent(script, "")).json("optimize --out study");
    assert_eq!(json!([study["candidates"][0]["quality"], study["candidates"][0]["cost"]]), json!([1.0, 500.0]));
    let (calls, trials) = (provider.requests().len(), study["split"]["search"].as_array().unwrap().len());
    project.text("export study --out bundle");
    assert!(project.read("bundle/trials.csv").contains("timeout"));
    let replayed = project.json("replay bundle");
    assert_eq!(
        json!([replayed["same"], replayed["changed_calls"], provider.requests().len()]),
        json!([true, 2 * trials, calls])
    );
    assert!(replayed["changes"][0].as_str().unwrap().contains("` is now `"));
}

#[test]
fn what_a_translation_cannot_carry_stops_the_command_by_name_unless_it_is_to_be_ignored() {
    let provider = Provider::new(|request, _| match request.body.contains("reasoning_effort") {
        true => Sent::refuses("Unrecognized request argument supplied: reasoning_effort"),
        false => Sent::says("fine"),
    });
    let project = provider.project("");
    for (asked, name, sent) in [
        (r#"\"top_k\": 5"#, "top_k", 0),
        (r#"\"tools\": [{\"type\": \"bash_20250124\", \"name\": \"bash\"}]"#, "bash_20250124", 0),
        (r#"\"output_config\": {\"effort\": \"high\"}"#, "reasoning", 1),
    ] {
        let before = provider.requests().len();
        provider.configure(
            project.write(
                "harness.toml",
                agent(&format!(r#"post messages "{{$talk, {asked}}}" | grep fine && solve"#), ""),
            ),
            "",
        );
        project.fails(RUN, 1, &[&format!("`{name}` cannot be carried"), "`ignore`"]);
        assert_eq!(provider.requests().len() - before, sent);
        provider.configure(&project, &format!("ignore = ['{name}']"));
        project.fails(RUN, 0, &[&format!("does not take `{name}`")]);
    }
}

#[test]
fn a_server_with_only_one_of_openais_apis_gets_that_one_and_each_reply_has_an_id_of_its_own() {
    let response = json!({ "status": "completed", "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "fine" }] }] });
    let only_responses = Provider::new(move |request, _| match request.head.contains("/responses") {
        true => Sent::json(200, response.clone()),
        false => Sent::refuses("To use function tools, use /v1/responses."),
    });
    let only_chat = Provider::new(|request, _| match request.head.contains("/responses") {
        true => Sent::json(404, json!({ "detail": "Not Found" })),
        false => Sent::says("fine"),
    });
    for (provider, ask) in
        [(only_responses, r#"chat/completions "{$talk}""#), (only_chat, r#"responses '{"input": "Go."}'"#)]
    {
        let ids = format!(
            r#"for twice in 1 2; do post {ask} | grep fine | grep -o '^{{"id":"[^"]*'; done | sort -u | wc -l"#
        );
        assert_eq!((trial(&provider.project(""), &ids).1.lines().next(), provider.requests().len()), (Some("2"), 3));
    }
}

#[test]
fn a_wrong_set_up_stops_the_command_and_a_later_overflow_or_block_is_the_agents_own() {
    let provider = Provider::new(|request, _| {
        match ["tools", "long", "bad"].into_iter().find(|word| request.body.contains(word)) {
            Some("tools") => Sent::refuses("auto tool choice requires --enable-auto-tool-choice"),
            Some("long") => Sent::refuses("This model's maximum context length is 9 tokens"),
            Some(_) => Sent::json(
                200,
                json!({ "choices": [{ "message": { "content": "" }, "finish_reason": "content_filter" }] }),
            ),
            None => Sent::says(""),
        }
    });
    let project = provider.project("");
    let fine = r#"post chat/completions "{$talk}" > /dev/null"#;
    for (script, named) in [
        ("no-such-agent".into(), "no-such-agent: command not found"),
        ("post embeddings {}".into(), "POST /v1/embeddings"),
        (format!(r#"{fine}; post chat/completions "{{$talk, \"tools\": [{{}}]}}""#), "--enable-auto-tool-choice"),
        (r#"post responses '{"input": "Go.", "background": true}'"#.into(), "`background`"),
        (r#"post responses '{"input": "Go.", "tools": [{"type": "web_search_preview"}]}'"#.into(), "`web_search`"),
        (r#"post messages "{$talk, \"mcp_servers\": [{}]}""#.into(), "`mcp`"),
    ] {
        project.write("harness.toml", agent(&script, "")).fails(RUN, 1, &["task `task-0`, node `agent`", named]);
    }
    for (script, accepted) in [
        (format!(r#"{fine}; post chat/completions '{{"long": 1}}' | grep 'maximum context length'"#), true),
        (format!(r#"{fine}; post chat/completions '{{"bad": 1}}'"#), false),
        (format!("{fine}; exit 3"), false),
    ] {
        let (trial, _) = trial(&project, &format!("solve; {script}"));
        assert_eq!(
            json!([trial["status"], trial["reward"], trial["accepted"]]),
            json!(["done", 1.0, accepted]),
            "{script}"
        );
    }
}

#[test]
fn a_side_model_goes_where_it_is_mapped_and_one_that_is_not_is_reported() {
    let provider = Provider::new(|_, _| Sent::says(""));
    let cheap = format!("{}usd_per_million = {{ input = 1e3, output = 1e3 }}\n", provider.table("cheap", "little"));
    let project = provider.project(&format!("{PRICE}{cheap}[budget]\nusd = 99"));
    let script =
        r#"for name in m claude-haiku-5-5 other; do post chat/completions "{$talk, \"model\": \"$name\"}"; done"#;
    let result = project
        .write("harness.toml", agent(script, "models = { 'claude-haiku-*' = 'cheap', 'o*' = ['absent'] }"))
        .json(RUN);
    let names =
        provider.requests().into_iter().map(|sent| serde_json::from_str::<Value>(&sent.body).unwrap()["model"].take());
    assert_eq!(json!([Value::from_iter(names), result["cost"]]), json!([["m", "little", "m"], 2.1]));
    let [notice] = &result["trials"][0]["notices"].as_array().unwrap()[..] else { panic!("not one notice: {result}") };
    assert!(notice.as_str().unwrap().contains("also asked for the model `other`"));
    project.write("harness.toml", agent(script, "models = { 'a[' = 'cheap' }")).fails(RUN, 2, &["a["]);
}

#[test]
fn an_agents_tool_calls_are_steps_for_show_atif_and_extractors() {
    let call = json!({ "id": "c1", "type": "function", "function": { "name": "bash", "arguments": "{\"command\": \"make\"}" } });
    let message = json!({ "role": "assistant", "content": "Building.", "tool_calls": [call] });
    let reply = json!({ "id": "c", "choices": [{ "message": message, "finish_reason": "tool_calls" }] });
    let provider =
        Provider::new(move |_, number| if number == 1 { Sent::json(200, reply.clone()) } else { Sent::says("Done.") });
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": "Exit code 2\nno rule" });
    let later = json!({ "messages": [{ "role": "user", "content": "Go." }, message, result] });
    let project = provider.project("");
    trial(
        &project,
        &format!(r#"post chat/completions "{{$talk}}" > /dev/null; post chat/completions '{later}' > /dev/null"#),
    );
    assert!(
        project
            .text("show out run")
            .contains("reply: Building.\n    ran: make\n    exit 2: Exit code 2\n      | no rule\n    reply: Done.")
    );
    assert_eq!(project.json("show out run")["runs"][0]["signals"]["failed-commands"], 1.0);
    let steps = serde_json::from_str::<Value>(&project.text("show out run --atif")).unwrap()["steps"].take();
    assert_eq!(
        json!([steps[0]["source"], steps[1]["tool_calls"][0]["function_name"], steps[2]["message"]]),
        json!(["user", "bash", "Done."])
    );
    assert_eq!(
        steps[1]["observation"]["results"],
        json!([{ "source_call_id": "c1", "content": "Exit code 2\nno rule" }])
    );
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_with_the_network_a_tool_of_the_providers_needs_a_price_where_cost_is_dollars() {
    let usage = json!({ "input_tokens": 80, "output_tokens": 20 });
    let reply = json!({ "id": "r", "status": "completed", "output": [{ "type": "web_search_call" }], "usage": usage });
    let provider = Provider::new(move |_, _| Sent::json(200, reply.clone()));
    let tables = "[search]\ncost = 'usd'\n[budget]\nusd = 99";
    let project = provider.project(&format!("{PRICE}{tables}"));
    project.write("tasks/task-0/environment/Dockerfile", "FROM debian:bookworm-slim\n");
    project.write("harness.toml", agent(r#"post responses '{"input": "Go.", "tools": [{"type": "web_search"}]}'"#, ""));
    project.fails(RUN, 1, &["usd_per_use = { web_search"]);
    provider.configure(&project, &format!("{PRICE}usd_per_use = {{ web_search = 5 }}\n{tables}"));
    assert_eq!((&project.json(RUN)["cost"], provider.requests().len()), (&json!(6.0), 1));
}
