//! `harnest serve`, between a scripted client and a scripted provider. The checks in `checks/` use real agents.

use crate::common::Project;
use crate::wire::{Provider, Received, Sent};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

const SUMMARIZE: &str = "{ uses = 'summarize', with = { keep = 1, above = 1 } }";
const SUMMARY: &str = "The gist of the secret work.";

struct Server {
    child: Child,
    address: String,
    key: String,
}

impl Server {
    fn start(project: &Project, flags: &str) -> Self {
        let mut command = project.command(format!("serve harness.toml --json --state state {flags}").trim());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("it starts").unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let text = |name: &str| said[name].as_str().unwrap().to_owned();
        Self { child, address: text("url").replace("http://", ""), key: text("key") }
    }

    /// The status and the body.
    fn request(&self, line: &str, header: &str, body: &str) -> (u16, Value) {
        let reply = self.raw(line, header, body);
        (reply[9..12].parse().unwrap(), serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    fn raw(&self, line: &str, header: &str, body: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{line} HTTP/1.0\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        drop(stream.read_to_string(&mut reply));
        reply
    }

    fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.request(&format!("POST /v1/{path}"), &format!("authorization: Bearer {}", self.key), &body.to_string())
    }

    /// Adds the model's reply to `messages`, and then a long result.
    fn step(&self, messages: &mut Vec<Value>) {
        let tools = json!([{ "type": "function", "function": { "name": "sh" } }]);
        let (status, reply) =
            self.post("chat/completions", &json!({ "model": "m", "tools": tools, "messages": messages }));
        assert_eq!(status, 200, "{reply}");
        let said = &reply["choices"][0]["message"];
        let result = match &said["tool_calls"][0]["id"] {
            Value::Null => json!({ "role": "user", "content": "Go on." }),
            id => json!({ "role": "tool", "tool_call_id": id, "content": "secret output ".repeat(100) }),
        };
        messages.extend([said.clone(), result]);
    }

    fn work(&self, task: &str, steps: usize) -> Vec<Value> {
        let mut messages = vec![json!({ "role": "user", "content": task })];
        (0..steps).for_each(|_| self.step(&mut messages));
        messages
    }

    /// What it said on stderr.
    fn stop(mut self) -> String {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), nix::sys::signal::SIGINT).unwrap();
        let said = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        assert!(self.child.wait().unwrap().success(), "{said}");
        said
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

/// It calls a tool, with the request's number for an id. It counts a token for each four bytes.
fn worker(request: &Received, number: usize) -> Sent {
    if request.body.contains("Write a summary") {
        return Sent::says(SUMMARY);
    }
    let call =
        json!({ "id": format!("call_{number}"), "type": "function", "function": { "name": "sh", "arguments": "{}" } });
    let choices = json!([{ "message": { "role": "assistant", "content": "", "tool_calls": [call] } }]);
    let usage = json!({ "prompt_tokens": request.body.len() / 4, "completion_tokens": 1 });
    Sent::json(200, json!({ "id": "c", "choices": choices, "usage": usage }))
}

fn project(provider: &Provider, middleware: &str, config: &str) -> Project {
    let project = provider.project(config);
    let node = format!("id = 'agent', uses = 'cli', with = {{ command = 'mine' }}, middleware = [{middleware}]");
    project.write("harness.toml", format!("nodes = [{{ {node} }}]"));
    project
}

fn summaries(provider: &Provider) -> usize {
    provider.requests().iter().filter(|request| request.body.contains("Write a summary")).count()
}

fn last_body(provider: &Provider) -> String {
    provider.requests().pop().unwrap().body
}

#[test]
fn a_caller_without_the_key_gets_nothing_and_the_key_goes_no_further() {
    let provider = Provider::new(worker);
    let project = project(&provider, "", "api_key_env = 'CARGO_MANIFEST_DIR'");
    let server = Server::start(&project, "");
    for line in ["POST /v1/chat/completions", "POST /v1/messages/count_tokens", "GET /v1/models", "GET /spent", "GET /"]
    {
        for header in ["x: y", "authorization: Bearer ", "x-api-key: harnest-", &format!("x-api-key: {}0", server.key)]
        {
            let (status, body) = server.request(line, header, "{}");
            assert!(status == 401 && !body.to_string().contains("\"m\""), "{line} with {header}: {body}");
        }
    }
    assert!(provider.requests().is_empty() && server.address.starts_with("127.0.0.1:"));
    let body = r#"{ "model" : "m", "new": 1.50, "messages": [] }"#;
    assert_eq!(server.request("POST /v1/chat/completions", &format!("x-api-key: {}", server.key), body).0, 200);
    let sent = &provider.requests()[0];
    assert!(sent.body == body && sent.head.contains(env!("CARGO_MANIFEST_DIR")) && !sent.head.contains(&server.key));
}

#[test]
fn after_a_restart_its_address_and_key_and_edits_are_the_same_and_it_has_stored_no_prompt() {
    let provider = Provider::new(worker);
    let project = project(&provider, &format!("{{ uses = 'clip', with = {{ max = 1000 }} }}, {SUMMARIZE}"), "");
    let first = Server::start(&project, "");
    let (mut messages, before) = (first.work("The secret task.", 8), (first.address.clone(), first.key.clone()));
    let earlier = last_body(&provider);
    assert!(earlier.contains(SUMMARY) && summaries(&provider) == 1);
    drop(first);
    assert_eq!(project.sh("grep -rlai secret state || true; stat -c %a state state/serve.db"), "700\n600\n");

    let second = Server::start(&project, "");
    second.step(&mut messages);
    assert_eq!(((second.address.clone(), second.key.clone()), summaries(&provider)), (before, 1));
    assert!(last_body(&provider).starts_with(earlier.trim_end_matches("]}")));
}

#[test]
fn a_rewound_conversation_has_the_edits_up_to_that_point_and_a_compacted_one_starts_afresh() {
    let provider = Provider::new(worker);
    let project = project(&provider, SUMMARIZE, "");
    let server = Server::start(&project, "");
    let messages = server.work("Go.", 9);
    for (steps, has_summary) in [(7, true), (3, false)] {
        let mut rewound = messages[..1 + 2 * steps].to_vec();
        rewound.push(json!({ "role": "user", "content": "No, the other way." }));
        server.step(&mut rewound);
        let sent = last_body(&provider);
        assert!(sent.contains(SUMMARY) == has_summary && sent.contains("the other way"), "{sent}");
    }
    let mut compacted = [&[json!({ "role": "user", "content": "My own summary." })], &messages[15..]].concat();
    let own = json!(compacted).to_string();
    server.step(&mut compacted);
    assert!(last_body(&provider).contains(&own) && summaries(&provider) == 1);
}

#[test]
fn two_conversations_with_the_same_opening_each_keep_their_own_added_turns() {
    // The first and the third reply are "done", and are answered.
    let provider = Provider::new(|request, number| match number {
        1 | 3 => Sent::says(&format!("Done {number}.")),
        _ => worker(request, number),
    });
    let project = project(&provider, "{ uses = 'confirm' }, { uses = 'brief', with = { text = 'Be brief.' } }", "");
    project.fails("serve harness.toml", 2, &["harness.toml", "`confirm`", "--unattended"]);
    let server = Server::start(&project, "--unattended");
    let mut all = [(); 3].map(|()| server.work("Go.", 1));
    for (messages, expected) in all.iter_mut().zip([[true, false], [false, true], [false, false]]) {
        server.step(messages);
        let sent = last_body(&provider);
        assert_eq!(
            (["Done 1.", "Done 3."].map(|held| sent.contains(held)), sent.matches("Be brief.").count()),
            (expected, 1)
        );
    }
}

#[test]
fn a_full_store_forgets_the_oldest_conversation_which_then_goes_on_without_the_reasoning_that_it_broke() {
    // As Claude does, it refuses reasoning that was made after turns which are no longer there.
    let provider = Provider::new(|request, _| {
        let noise = String::from_iter((0..6_000).map(|_| format!("{:016x}", rand::random::<u64>())));
        let content = match (request.body.contains("Sure?"), request.body.contains("signed")) {
            (false, true) => return Sent::refuses("Invalid `signature` in `thinking` block."),
            (false, false) => json!([{ "type": "text", "text": noise }]),
            (true, _) => {
                json!([{ "type": "thinking", "thinking": "", "signature": "signed" }, { "type": "text", "text": "Yes." }])
            }
        };
        Sent::json(200, json!({ "id": "m", "content": content, "stop_reason": "end_turn" }))
    });
    let project = project(&provider, "{ uses = 'confirm', with = { text = 'Sure?' } }", "provider = 'anthropic'");
    let server = Server::start(&project, "--unattended --state-mb 1");
    let ask = |messages: Value| {
        server.post("messages", &json!({ "model": "m", "tools": [{ "name": "sh" }], "messages": messages }))
    };
    let opening = |number: usize| json!({ "role": "user", "content": format!("Task {number}.") });
    let said = Vec::from_iter((0..30).map(|number| ask(json!([opening(number)])).1["content"].clone()));
    let go_on = |number: usize| {
        let before = provider.requests().len();
        let messages = json!([opening(number), { "role": "assistant", "content": said[number] }, { "role": "user", "content": "More." }]);
        assert_eq!(ask(messages).0, 200);
        Vec::from_iter(
            provider.requests()[before..].iter().map(|it| (it.body.contains("Sure?"), it.body.contains("signed"))),
        )
    };
    assert_eq!(go_on(29), [(true, true)]);
    assert_eq!(go_on(0)[..2], [(false, true), (false, false)]);
    server.stop();
    assert!(std::fs::metadata(project.path("state/serve.db")).unwrap().len() < 3 << 19);
}

#[test]
fn the_specs_model_answers_in_place_of_the_default_and_any_other_name_passes_unchanged() {
    let provider = Provider::new(worker);
    let price = "usd_per_million = { input = 1e3, output = 0 }\n";
    let config = format!("{price}{}{price}{}", provider.table("cheap", "c"), provider.table("small", "s"));
    let project = provider.project(&config);
    let with = "{ command = 'mine', model = 'cheap', models = { 'haiku-*' = 'small' } }";
    project.write("harness.toml", format!("nodes = [{{ id = 'a', uses = 'cli', with = {with} }}]"));
    let server = Server::start(&project, "");
    for (asked, sent) in [("c", "c"), ("m", "c"), ("haiku-9", "s"), ("s", "s"), ("unheard-of", "unheard-of")] {
        assert_eq!(server.post("chat/completions", &json!({ "model": asked })).0, 200);
        assert_eq!(last_body(&provider), json!({ "model": sent }).to_string());
    }
    let said = server.stop();
    for part in [
        "also answers calls for `m`",
        "`unheard-of`, which the spec does not map",
        "5 calls",
        "$0.006000",
        "no price for 3",
    ] {
        assert!(said.contains(part), "no `{part}` in: {said}");
    }
}

#[test]
fn it_says_what_was_spent_and_about_what_the_edits_saved() {
    let provider = Provider::new(worker);
    let totals = ["", "{ uses = 'clip', with = { max = 100 } }"].map(|middleware| {
        let project = project(&provider, middleware, "");
        let server = Server::start(&project, "");
        server.work("Go. ".repeat(2_000).trim(), 6);
        let (_, served) = server.request("GET /spent", &format!("x-api-key: {}", server.key), "");
        ["spent", "estimated_unedited"].map(|name| served[name]["tokens"].as_f64().unwrap())
    });
    let [[plain, same], [spent, estimate]] = totals;
    assert!(plain == same && spent < 0.8 * plain && (estimate / plain - 1.0).abs() < 0.05, "{totals:?}");
}

#[test]
fn a_fault_of_the_provider_fails_one_call_and_not_the_next_even_in_middlewares_own() {
    let provider = Provider::new(|request, number| match number == 1 || request.body.contains("Write a summary") {
        true => Sent::json(401, json!({ "error": { "message": "Try later." } })),
        false => worker(request, number),
    });
    let project = project(&provider, SUMMARIZE, "");
    let server = Server::start(&project, "");
    assert_eq!(server.post("chat/completions", &json!({ "model": "m" })).0, 401);
    server.work("Go.", 12);
    assert!(summaries(&provider) == 1 && server.stop().contains("plugin `summarize`"));
}

#[test]
fn the_agent_gets_the_providers_own_status_and_error_without_the_key_until_the_provider_recovers() {
    let error = |code: &str, key: &str| json!({ "error": { "code": code, "message": format!("Not for {key}.") } });
    // It fails as the request tells it to.
    let provider = Provider::new(move |request, _| match request.body.split('~').collect::<Vec<_>>()[..] {
        [_, status, code, _] => Sent::json(status.parse().unwrap(), error(code, env!("CARGO_MANIFEST_DIR"))),
        _ => Sent::says("Fine."),
    });
    for middleware in ["", "{ uses = 'brief', with = { text = 'Be brief.' } }"] {
        let project = project(&provider, middleware, "api_key_env = 'CARGO_MANIFEST_DIR'\nretries = 0");
        let server = Server::start(&project, "");
        let ask = |path, text: &str| {
            server.post(path, &json!({ "model": "m", "messages": [{ "role": "user", "content": text }] }))
        };
        for (status, code, kind) in [
            (401, "invalid_api_key", "authentication_error"),
            (402, "no_credit", "billing_error"),
            (404, "model_not_found", "not_found_error"),
            (429, "insufficient_quota", "rate_limit_error"),
            (503, "busy", "api_error"),
        ] {
            let text = format!("~{status}~{code}~");
            assert_eq!(ask("chat/completions", &text), (status, error(code, "[API key]")));
            let (translated, body) = ask("messages", &text);
            assert_eq!(
                json!([translated, body["error"]["type"], body["error"]["message"]]),
                json!([status, kind, "Not for [API key]."])
            );
            assert_eq!([ask("chat/completions", "Go.").0, ask("messages", "Go.").0], [200, 200]);
        }
    }
}

#[test]
fn the_agent_is_told_how_long_to_wait_and_of_a_quota_that_ends_a_stream() {
    let provider = Provider::new(|_, number| match number {
        1 => Sent::retry_after(900),
        _ => Sent::stream()
            .event(json!({ "id": "c", "choices": [{ "index": 0, "delta": { "content": "Well" } }] }))
            .event(json!({ "error": { "code": "insufficient_quota", "message": "Spent." } })),
    });
    let project = project(&provider, "", "");
    let server = Server::start(&project, "");
    let key = format!("x-api-key: {}", server.key);
    let [limited, broken] = [(); 2].map(|()| server.raw("POST /v1/chat/completions", &key, r#"{"stream": true}"#));
    assert!(&limited[9..12] == "429" && limited.contains("retry-after: 900"), "{limited}");
    assert!(broken.contains("Well") && broken.contains(r#"data: {"error":{"code":"insufficient_quota""#), "{broken}");
}

#[test]
fn a_404_in_an_outage_does_not_turn_later_calls_to_another_api() {
    let provider = Provider::new(|request, _| match request.body.contains("Early") {
        true => Sent::json(404, json!({ "error": { "message": "Not found." } })),
        false => {
            let said = json!({ "type": "message", "content": [{ "type": "output_text", "text": "Fine." }] });
            Sent::json(200, json!({ "id": "r", "status": "completed", "output": [said] }))
        }
    });
    let project = project(&provider, "", "retries = 0");
    let server = Server::start(&project, "");
    let statuses = ["Early", "Late"].map(|input| server.post("responses", &json!({ "model": "m", "input": input })).0);
    assert_eq!(statuses, [404, 200]);
    assert!(provider.requests().pop().unwrap().head.starts_with("POST /v1/responses"));
}

#[test]
fn a_spec_that_does_more_than_its_one_node_is_refused_with_the_command_that_runs_it() {
    let project = Provider::new(worker).project("");
    for (spec, why) in [
        ("nodes = [{ id = 'a', uses = 'agent' }]\n[retry]", "[retry]"),
        ("nodes = [{ id = 'a', uses = 'agent' }, { id = 'b', uses = 'check' }]", "2 nodes"),
        ("nodes = [{ id = 'b', uses = 'check' }]", "calls no model"),
    ] {
        project.write("harness.toml", spec).fails(
            "serve harness.toml",
            2,
            &[why, "harnest run harness.toml --workspace"],
        );
    }
}

#[test]
fn middleware_cannot_read_a_key_that_the_conversation_quotes() {
    let provider = Provider::new(worker);
    let project = project(&provider, SUMMARIZE, "api_key_env = 'CARGO_MANIFEST_DIR'");
    let server = Server::start(&project, "");
    server.work(&format!("Use {} and {}.", server.key, env!("CARGO_MANIFEST_DIR")), 8);
    let asked = provider.requests().into_iter().find(|request| request.body.contains("Write a summary")).unwrap();
    assert!(
        asked.body.contains("Use ${API_KEY} and ${CARGO_MANIFEST_DIR}.") && last_body(&provider).contains(&server.key)
    );
}

#[test]
fn confirm_asks_once_though_the_agent_changes_its_system_text_its_old_results_or_its_whole_history() {
    // It is done at once, and verifies with two calls whenever it is asked to.
    let provider = Provider::new(|request, number| {
        let messages = serde_json::from_str::<Value>(&request.body).unwrap()["messages"].clone();
        let last = messages.as_array().unwrap().last().unwrap()["content"].clone();
        if last == "Sure?" || last == "1" { worker(request, number) } else { Sent::says("Done.") }
    });
    let changes: [fn(&mut Vec<Value>, usize); 3] = [
        |messages, turn| messages[0]["content"] = format!("Turn {turn}.").into(),
        |messages, turn| messages.iter_mut().skip(3).take(turn / 2).for_each(|old| old["content"] = "left out".into()),
        |messages, turn| messages[1]["content"] = format!("Go. It is turn {turn}.").into(),
    ];
    for (change, sticks) in changes.into_iter().zip([true, true, false]) {
        let project = project(&provider, "{ uses = 'confirm', with = { text = 'Sure?' } }", "");
        let (server, before) = (Server::start(&project, "--unattended"), provider.requests().len());
        let mut messages =
            vec![json!({ "role": "system", "content": "Work." }), json!({ "role": "user", "content": "Go." })];
        for turn in 0..3 {
            change(&mut messages, turn);
            server.step(&mut messages);
            messages.last_mut().unwrap()["content"] = (turn + 1).to_string().into();
        }
        assert_eq!((provider.requests().len() - before, &messages[6]["content"]), (4, &json!("Done.")));
        assert_eq!((last_body(&provider).contains("Sure?"), server.stop().contains("do not stick")), (sticks, !sticks));
    }
}
