//! What goes over the wire to an OpenAI-compatible server, and what is made of its answers.

use super::*;
use std::time::Duration;
use tokio::io::AsyncReadExt;

async fn call_once(reply: ResponseTemplate, request: &Request) -> Result<Answer, ModelError> {
    let server = serve(reply).await;
    start(setup(&server.uri(), "api_key_env = 'MY_KEY'\nretries = 0")).call("default", request, 1).await
}

#[tokio::test]
async fn the_request_is_sent_as_written_whatever_the_name_looks_like() {
    let messages = [(Role::System, " be brief\n"), (Role::User, ""), (Role::Assistant, "\tls\n"), (Role::User, "é ")];
    let messages = messages.map(|(role, content)| Message::new(role, content)).to_vec();
    let request =
        Request { messages, temperature: Some(0.7), max_tokens: Some(9), stop: vec!["END".into()], ..ask("") };
    for (name, path) in [("claude-3", "/v1"), ("qwen-max", "/v1/"), ("ollama::x", "/v1?v=2"), ("gpt-6", "/v1")] {
        let server = serve(says("  yes\n")).await;
        let mut setup = setup(&format!("{}{path}", server.uri()), "");
        setup.configs.get_mut("default").unwrap().name = name.into();
        assert_eq!(start(setup).call("default", &request, u64::MAX).await.unwrap().reply.text, "  yes\n");

        let sent = requests(&server).await.remove(0);
        assert_eq!((sent.url.path(), sent.url.query()), ("/v1/chat/completions", path.split('?').nth(1)));
        assert_eq!(sent.headers.get("authorization"), None, "OPENAI_API_KEY is for OpenAI alone");
        let limit = if name == "gpt-6" { "max_completion_tokens" } else { "max_tokens" };
        let expected = json!({
            "model": name, "messages": request.messages, "temperature": 0.7, limit: 9, "stop": ["END"],
            "seed": i32::MAX, "stream": false,
        });
        assert_eq!(sent.body_json::<Value>().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_reply_is_read_in_every_shape_and_is_never_free() {
    let request = Request { stop: vec![String::new(), "END".into()], ..ask("12345678") };
    let counted = |prompt, completion, total| json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total});
    for (content, finish, usage, expected) in [
        (json!("123456789"), "stop", Value::Null, ("123456789", false, 6, 3)),
        (json!("1234"), "length", counted(0, -1, 0), ("1234", true, 6, 1)),
        (json!(""), "stop", Value::Null, ("", false, 6, 0)),
        (Value::Null, "length", counted(5, 9, 14), ("", true, 5, 9)),
        (json!("a END b"), "length", counted(5, 3, 50), ("a ", false, 5, 45)),
        (json!([{"type": "text", "text": "part"}]), "stop", counted(5, 1, 6), ("part", false, 5, 1)),
    ] {
        let body = json!({"choices": [{"message": {"content": content}, "finish_reason": finish}], "usage": usage});
        let reply = call_once(json_reply(200, body), &request).await.unwrap().reply;
        assert_eq!((reply.text.as_str(), reply.truncated, reply.usage.input, reply.usage.output), expected);
    }
}

#[tokio::test]
async fn a_passing_fault_is_retried_and_costs_nothing() {
    let faults = [
        ResponseTemplate::new(429).insert_header("retry-after", "0"),
        ResponseTemplate::new(503),
        json_reply(400, json!({"error": {"message": "Provider returned error"}})),
        ResponseTemplate::new(200).set_body_raw(r#"{"choices": [{"mess"#, "application/json"),
        ResponseTemplate::new(200).set_body_raw("<html>", "text/html"),
        json_reply(200, json!({"error": {"code": 502, "message": "upstream"}})),
        json_reply(200, json!({"choices": []})),
    ];
    futures::future::join_all(faults.map(|fault| async {
        let server = serve(says("yes")).await;
        Mock::given(matchers::any()).respond_with(fault).up_to_n_times(1).with_priority(1).mount(&server).await;
        let models = start(setup(&server.uri(), "retries = 1"));
        assert_eq!(models.call("default", &ask("hi"), 1).await.unwrap().reply.text, "yes");
        assert_eq!((requests(&server).await.len(), models.spent().tokens), (2, 110));
    }))
    .await;
}

#[tokio::test]
async fn a_server_that_stays_down_is_unavailable_and_is_asked_again_later() {
    for (reply, settings, cause, tries) in [
        (ResponseTemplate::new(500), "retries = 1", "HTTP 500; gave up at try 2", 2),
        (ResponseTemplate::new(429).insert_header("retry-after", "9000"), "", "asked to wait 9000 s", 1),
    ] {
        let server = serve(reply).await;
        let models = start(setup(&server.uri(), settings));
        for round in 1..=2 {
            let result = models.call("default", &ask("hi"), 1).await;
            assert!(matches!(&result, Err(ModelError::Unavailable(why)) if why.contains(cause)), "{result:?}");
            assert_eq!(requests(&server).await.len(), round * tries);
        }
    }
}

#[tokio::test]
async fn a_server_that_hangs_is_given_up_on() {
    let server = serve(says("late").set_delay(Duration::from_secs(3600))).await;
    let result = start(setup(&server.uri(), "timeout_sec = 0.05\nretries = 1")).call("default", &ask("hi"), 1).await;
    assert!(matches!(&result, Err(ModelError::Unavailable(why)) if why.contains("gave up at try 2")), "{result:?}");
}

#[tokio::test]
async fn a_server_that_hangs_up_is_unreachable_and_its_calls_are_retried() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.read_u8().await.ok();
        }
    });
    let models = start(setup(&format!("{url}?key=SECRET"), "retries = 1"));
    let problem = bad_input(models.check_reachable("default").await);
    assert_has(&problem, &format!("cannot reach {url}: "));
    let Err(ModelError::Unavailable(why)) = models.call("default", &ask("hi"), 1).await else {
        panic!("not unavailable")
    };
    assert_has(&why, "gave up at try 2");
    assert!(!format!("{problem}{why}").contains("SECRET"), "{problem}\n{why}");
}

#[tokio::test]
async fn a_bad_key_address_or_quota_is_fatal_and_no_later_call_is_sent() {
    for (status, code, fix) in
        [(401, "", "`api_key_env`"), (404, "", "`base_url`"), (429, "insufficient_quota", "quota")]
    {
        let server = serve(json_reply(status, json!({"error": {"message": "no", "code": code}}))).await;
        let models = start(setup(&server.uri(), ""));
        for seed in 0..2 {
            assert_has(&fatal(models.call("default", &ask("hi"), seed).await), fix);
        }
        assert_eq!(requests(&server).await.len(), 1);
    }
}

#[tokio::test]
async fn a_context_overflow_is_the_fault_of_the_request() {
    let overflow = json_reply(400, json!({"error": {"message": "too long", "code": "context_length_exceeded"}}));
    let result = call_once(overflow, &ask("hi")).await;
    assert!(matches!(&result, Err(ModelError::Refused(why)) if why.contains("HTTP 400, too long; ")), "{result:?}");
}

#[tokio::test]
async fn a_refusal_in_unknown_words_is_the_fault_of_the_request_only_if_a_plain_one_passes() {
    let no = || json_reply(400, json!({"error": {"message": "code 7731"}}));
    let picky = serve(move |request: &wiremock::Request| {
        match request.body_json::<Value>().unwrap()["messages"][0]["content"] == "hi" {
            true => no(),
            false => says("OK"),
        }
    })
    .await;
    let models = start(setup(&picky.uri(), ""));
    for _ in 0..2 {
        let result = models.call("default", &ask("hi"), 1).await;
        assert!(matches!(&result, Err(ModelError::Refused(why)) if why.contains("code 7731")), "{result:?}");
        assert_eq!((requests(&picky).await.len(), models.spent().tokens), (3, 110), "the plain one is paid for, once");
    }
    assert_has(&fatal(call_once(no(), &ask("hi")).await), "code 7731; it refuses even a plain request");
}

#[tokio::test]
async fn a_server_that_takes_no_seed_is_sent_one_only_once() {
    let server = serve(|request: &wiremock::Request| match request.body_json::<Value>().unwrap().get("seed") {
        Some(_) => json_reply(400, json!({"error": "unknown name \"seed\""})),
        None => says("yes"),
    })
    .await;
    let models = start(setup(&server.uri(), "retries = 0"));
    for seed in 0..2 {
        assert_eq!(models.call("default", &ask("hi"), seed).await.unwrap().reply.text, "yes");
    }
    assert_eq!(requests(&server).await.len(), 3);
}

#[tokio::test]
async fn a_key_that_the_server_echoes_is_hidden() {
    let escaped = format!(r#"{{"got": "{}"}}"#, KEY.replace('/', "\\/"));
    for echo in [
        says(&format!("your key is {KEY}")),
        json_reply(401, json!({"error": {"message": format!("\u{1b}[2J bad key {KEY}")}})),
        ResponseTemplate::new(400).set_body_raw(escaped, "application/json"),
        ResponseTemplate::new(500).set_body_string(format!("{}{KEY}{}", "a".repeat(185), "b".repeat(999))),
    ] {
        let shown =
            call_once(echo, &ask("hi")).await.map_or_else(|error| error.to_string(), |answer| answer.reply.text);
        assert_has(&shown, "[API key]");
        assert!(!shown.contains("sk-test") && !shown.contains('\u{1b}'), "{shown}");
    }
}

#[tokio::test]
async fn any_answer_but_a_refused_key_counts_as_reachable() {
    for (status, reachable) in [(200, true), (404, true), (500, true), (401, false), (403, false)] {
        let server = serve(ResponseTemplate::new(status).set_body_string(KEY)).await;
        let models = start(setup(&format!("{}/v1", server.uri()), "api_key_env = 'MY_KEY'"));
        let result = models.check_reachable("default").await;
        assert_eq!(result.is_ok(), reachable, "{status}");
        if !reachable {
            assert_has(&bad_input(result), "[API key]; check the key in the environment variable MY_KEY");
        }
        let sent = requests(&server).await.remove(0);
        assert_eq!((sent.method.as_str(), sent.url.path()), ("GET", "/v1/models"));
        assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    }
}

#[tokio::test]
async fn a_reply_past_the_limit_is_a_fault_of_the_provider_whole_or_streamed() {
    for kind in ["application/json", "text/event-stream"] {
        let server = serve(ResponseTemplate::new(200).set_body_raw(vec![b' '; (64 << 20) + 1], kind)).await;
        let failed = start(setup(&server.uri(), "retries = 0")).call("default", &ask("Hi."), 1).await;
        assert!(
            matches!(&failed, Err(ModelError::Unavailable(why)) if why.contains("longer than the limit")),
            "{kind}"
        );
    }
}

#[tokio::test]
async fn a_key_in_the_urls_query_that_the_server_echoes_is_hidden() {
    let server = serve(says("?api-version=2026-01-01&code=0123456789")).await;
    let models = start(setup(&format!("{}?api-version=2026-01-01&code=0123456789", server.uri()), ""));
    let answer = models.call("default", &ask("Hi."), 1).await.unwrap();
    assert_eq!(answer.reply.text, "?api-version=2026-01-01&code=[API key]");
}
