//! Each provider's own API: a conversation with a tool call, its counts of tokens, and its errors. The replies have
//! the shapes that the providers' references give.

use super::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub(super) fn models_at(server: &MockServer, provider: &str, name: &str, more: &str) -> Models {
    let mut setup = setup(&server.uri(), &format!("provider = '{provider}'\napi_key_env = 'MY_KEY'\n{more}"));
    setup.configs.get_mut("default").unwrap().name = name.into();
    start(setup)
}

/// A server's reply that calls `bash`, and the request that then brought it the result.
struct Exchange {
    reply: Reply,
    sent: wiremock::Request,
    body: Value,
}

async fn exchange(provider: &str, name: &str, body: Value) -> Exchange {
    let server = serve(json_reply(200, body)).await;
    let models = models_at(&server, provider, name, "");
    let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}});
    let mut request = Request {
        messages: vec![Message::new(Role::System, "Be brief."), Message::new(Role::User, "List the files.")],
        tools: vec![Tool { name: "bash".into(), description: "Runs a command".into(), parameters, strict: false }],
        reasoning: Some(Effort::Low),
        max_tokens: Some(4000),
        ..Request::default()
    };
    let reply = models.call("default", &request, 7).await.unwrap().reply;
    let [call] = &reply.tool_calls[..] else { panic!("not one call: {reply:?}") };
    assert_eq!((call.name.as_str(), &call.arguments), ("bash", &json!({"command": "ls"})));
    assert_eq!((reply.truncated, reply.ignored.len()), (false, 0));
    request.messages.push(Message { tool_calls: vec![call.clone()], ..Message::new(Role::Assistant, &reply.text) });
    request.messages.push(Message { tool_call_id: Some(call.id.clone()), ..Message::new(Role::Tool, "a.txt") });
    models.call("default", &request, 7).await.unwrap();
    let sent = requests(&server).await.remove(1);
    Exchange { reply, body: sent.body_json().unwrap(), sent }
}

impl Exchange {
    #[track_caller]
    fn went_to(&self, path: &str, header: &str, value: &str) {
        assert_eq!((self.sent.url.path(), self.sent.headers[header].to_str().unwrap()), (path, value));
    }

    #[track_caller]
    fn has<const N: usize>(&self, expected: [(&str, Value); N]) {
        for (pointer, value) in expected {
            assert_eq!(self.body.pointer(pointer), Some(&value), "{pointer} in {:#}", self.body);
        }
    }
}

fn completion(mut message: Value, usage: Value) -> Value {
    let function = json!({"name": "bash", "arguments": "{\"command\": \"ls\"}"});
    message["role"] = json!("assistant");
    message["tool_calls"] = json!([{"id": "call_1", "type": "function", "function": function}]);
    json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m", "usage": usage,
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": "tool_calls"}],
    })
}

#[tokio::test]
async fn openai() {
    let usage = json!({
        "prompt_tokens": 2006, "completion_tokens": 300, "total_tokens": 2306,
        "prompt_tokens_details": {"cached_tokens": 1920, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 256, "audio_tokens": 0},
    });
    let done = exchange("openai", "gpt-5", completion(json!({"content": null, "refusal": null}), usage)).await;
    assert_eq!(
        done.reply.usage,
        Usage { input: 2006, output: 300, cache_read: 1920, cache_write: 0, cache_write_long: 0, reasoning: 256 }
    );
    done.went_to("/chat/completions", "authorization", &format!("Bearer {KEY}"));
    done.has([
        ("/reasoning_effort", json!("low")),
        ("/max_completion_tokens", json!(4000)),
        ("/tools/0/function/name", json!("bash")),
        ("/messages/2/tool_calls/0/function/arguments", json!(r#"{"command":"ls"}"#)),
        ("/messages/3", json!({"role": "tool", "tool_call_id": "call_1", "content": "a.txt"})),
    ]);
}

#[tokio::test]
async fn openai_responses() {
    let output = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"},
        {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": "Listing."}]},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "bash", "arguments": "{\"command\": \"ls\"}"},
    ]);
    let usage = json!({
        "input_tokens": 2006, "output_tokens": 300, "total_tokens": 2306, "output_tokens_details": {"reasoning_tokens": 256},
        "input_tokens_details": {"cached_tokens": 1920, "cache_write_tokens": 50},
    });
    let done = exchange(
        "openai'\napi = 'responses",
        "gpt-6-astra",
        json!({"status": "completed", "output": output, "usage": usage}),
    )
    .await;
    assert_eq!(
        done.reply.usage,
        Usage { input: 2006, output: 300, cache_read: 1920, cache_write: 50, cache_write_long: 0, reasoning: 256 }
    );
    done.went_to("/responses", "authorization", &format!("Bearer {KEY}"));
    done.has([
        ("/store", json!(false)),
        ("/reasoning/effort", json!("low")),
        ("/tools/0/strict", json!(false)),
        ("/input/2", output[0].clone()),
        ("/input/3", output[1].clone()),
        ("/input/4", output[2].clone()),
        ("/input/5", json!({"type": "function_call_output", "call_id": "call_1", "output": "a.txt"})),
    ]);
    assert_eq!(config("name = 'gpt-6-astra'").best_api(), Api::Responses, "at OpenAI's own URL");
}

#[tokio::test]
async fn openrouter() {
    let details = json!([{"type": "reasoning.text", "text": "Look.", "signature": "c2ln", "format": "anthropic-claude-v1", "index": 0}]);
    let usage = json!({
        "prompt_tokens": 194, "completion_tokens": 30, "total_tokens": 224, "cost": 0.001,
        "prompt_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 100},
        "completion_tokens_details": {"reasoning_tokens": 12},
    });
    let message = json!({"content": "", "reasoning": "Look.", "reasoning_details": details});
    let done = exchange("openrouter", "anthropic/claude-sonnet-4.5", completion(message, usage)).await;
    assert_eq!(
        done.reply.usage,
        Usage { input: 194, output: 30, cache_read: 50, cache_write: 100, cache_write_long: 0, reasoning: 12 }
    );
    done.went_to("/chat/completions", "authorization", &format!("Bearer {KEY}"));
    done.has([
        ("/model", json!("anthropic/claude-sonnet-4.5")),
        ("/reasoning", json!({"effort": "low"})),
        ("/messages/2/reasoning_details", details),
        ("/messages/3/content/0/cache_control/type", json!("ephemeral")),
    ]);
}

#[tokio::test]
async fn vllm() {
    let usage =
        json!({"prompt_tokens": 40, "total_tokens": 65, "completion_tokens": 25, "prompt_tokens_details": null});
    let done =
        exchange("vllm", "Qwen/Qwen3-8B", completion(json!({"content": null, "reasoning": "Look."}), usage)).await;
    assert_eq!(done.reply.usage, Usage { input: 40, output: 25, ..Usage::default() });
    done.has([("/model", json!("Qwen/Qwen3-8B")), ("/seed", json!(7)), ("/messages/3/tool_call_id", json!("call_1"))]);
    done.has([("/messages/2/reasoning", json!("Look."))]);
}

#[tokio::test]
async fn other_compatible_servers() {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10, "prompt_cache_hit_tokens": 400});
    let mut body = completion(json!({"content": null, "reasoning_content": "Look."}), usage);
    let signed = json!({"google": {"thought_signature": "c2ln"}});
    body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signed.clone();
    let done = exchange("openai", "m", body).await;
    assert_eq!(done.reply.usage.cache_read, 400);
    done.has([("/messages/2/reasoning_content", json!("Look.")), ("/messages/2/tool_calls/0/extra_content", signed)]);
}

#[tokio::test]
async fn anthropic() {
    let thinking = json!({"type": "thinking", "thinking": "Look.", "signature": "c2ln"});
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "ls"}});
    let content = json!([thinking, {"type": "text", "text": "Listing."}, call]);
    let body = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": content,
        "stop_reason": "tool_use", "stop_sequence": null,
        "usage": {"input_tokens": 21, "cache_creation_input_tokens": 200, "cache_read_input_tokens": 1800, "output_tokens": 90},
    });
    let done = exchange("anthropic", "claude-sonnet-4-5", body).await;
    assert_eq!(
        done.reply.usage,
        Usage { input: 2021, output: 90, cache_read: 1800, cache_write: 200, cache_write_long: 0, reasoning: 0 }
    );
    done.went_to("/messages", "x-api-key", KEY);
    done.went_to("/messages", "anthropic-version", "2023-06-01");
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": "a.txt", "cache_control": {"type": "ephemeral"}});
    done.has([
        ("/system", json!("Be brief.")),
        ("/thinking/type", json!("enabled")),
        ("/tools/0/input_schema/type", json!("object")),
        ("/messages/1/content", content),
        ("/messages/2", json!({"role": "user", "content": [result]})),
    ]);
}

#[tokio::test]
async fn gemini() {
    let part = json!({"functionCall": {"name": "bash", "args": {"command": "ls"}}, "thoughtSignature": "c2ln"});
    let body = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": 1500, "cachedContentTokenCount": 1024, "candidatesTokenCount": 20,
            "thoughtsTokenCount": 80, "totalTokenCount": 1600,
        },
        "modelVersion": "gemini-2.5-flash",
    });
    let done = exchange("gemini", "gemini-2.5-flash", body).await;
    assert_eq!(
        done.reply.usage,
        Usage { input: 1500, output: 100, cache_read: 1024, cache_write: 0, cache_write_long: 0, reasoning: 80 }
    );
    done.went_to("/models/gemini-2.5-flash:generateContent", "x-goog-api-key", KEY);
    done.has([
        ("/systemInstruction/parts/0/text", json!("Be brief.")),
        ("/generationConfig/thinkingConfig/thinkingBudget", json!(1024)),
        ("/tools/0/functionDeclarations/0/name", json!("bash")),
        ("/contents/1/parts/0/thoughtSignature", json!("c2ln")),
        ("/contents/2/parts/0/functionResponse/name", json!("bash")),
    ]);
}

#[tokio::test]
async fn ollama() {
    let calls = json!([{"function": {"name": "bash", "arguments": {"command": "ls"}}}]);
    let body = json!({
        "model": "qwen3", "created_at": "2025-07-07T20:32:53Z", "done": true, "done_reason": "stop",
        "message": {"role": "assistant", "content": "", "thinking": "Look.", "tool_calls": calls},
        "total_duration": 9_000_000_000u64, "load_duration": 7_000_000_000u64,
        "prompt_eval_count": 169, "prompt_eval_duration": 500_000_000, "eval_count": 18, "eval_duration": 1_000_000_000,
    });
    let done = exchange("ollama", "qwen3:8b", body).await;
    assert_eq!((done.reply.usage, done.reply.seconds), (Usage { input: 169, output: 18, ..Usage::default() }, 1.5));
    done.went_to("/api/chat", "authorization", &format!("Bearer {KEY}"));
    done.has([
        ("/truncate", json!(false)),
        ("/think", json!("low")),
        ("/options", json!({"num_predict": 4000, "seed": 7})),
        ("/messages/2/tool_calls/0/function", calls[0]["function"].clone()),
        ("/messages/2/thinking", json!("Look.")),
        ("/messages/3/tool_name", json!("bash")),
    ]);
}

#[tokio::test]
async fn a_reply_that_ran_out_of_tokens_before_any_text_is_empty_truncated_and_paid_for() {
    let chat = json!({
        "choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "length"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 50},
    });
    let counts = json!({"promptTokenCount": 9, "thoughtsTokenCount": 50, "totalTokenCount": 59});
    for (provider, body) in [
        ("openai", chat),
        (
            "anthropic",
            json!({"content": [], "stop_reason": "max_tokens", "usage": {"input_tokens": 9, "output_tokens": 50}}),
        ),
        (
            "gemini",
            json!({"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}], "usageMetadata": counts}),
        ),
        (
            "ollama",
            json!({"message": {"content": ""}, "done": true, "done_reason": "length", "prompt_eval_count": 9, "eval_count": 50}),
        ),
    ] {
        let server = serve(json_reply(200, body)).await;
        let reply = models_at(&server, provider, "m", "").call("default", &ask("hi"), 1).await.unwrap().reply;
        assert_eq!(
            (reply.text.as_str(), reply.truncated, reply.usage.input, reply.usage.output),
            ("", true, 9, 50),
            "{provider}"
        );
    }
}

#[tokio::test]
async fn each_providers_errors_are_laid_at_the_right_door() {
    let anthropic = |kind, message| json!({"type": "error", "error": {"type": kind, "message": message}});
    let coded = |code: u16, message| json!({"error": {"code": code, "message": message}});
    let quota = |id| json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota", "details": [{"violations": [{"quotaId": id}]}, {"retryDelay": "900s"}]}});
    let (overflow, key, spent, down) =
        ("Refused: context window", "Fatal: MY_KEY", "Fatal: quota is spent", "Unavailable: gave up");
    for (provider, status, body, expected) in [
        (
            "anthropic",
            400,
            anthropic("invalid_request_error", "prompt is too long: 200251 tokens > 200000 maximum"),
            overflow,
        ),
        (
            "anthropic",
            400,
            anthropic("invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
            spent,
        ),
        ("anthropic", 401, anthropic("authentication_error", "invalid x-api-key"), key),
        ("anthropic", 529, anthropic("overloaded_error", "Overloaded"), down),
        (
            "gemini",
            400,
            coded(400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
            overflow,
        ),
        ("gemini", 400, coded(400, "API key not valid. Please pass a valid API key."), key),
        ("gemini", 400, coded(400, "User location is not supported for the API use."), "Fatal: even a plain request"),
        ("gemini", 429, quota("GenerateRequestsPerDayPerProjectPerModel"), spent),
        ("gemini", 429, quota("GenerateRequestsPerMinutePerProjectPerModel"), "Unavailable: asked to wait 900 s"),
        ("openrouter", 402, coded(402, "Insufficient credits"), spent),
        ("openrouter", 200, coded(502, "Provider returned error"), down),
        ("openrouter", 400, coded(400, "This endpoint's maximum context length is 8192 tokens."), overflow),
        (
            "vllm",
            400,
            coded(400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
            overflow,
        ),
        ("vllm", 404, coded(404, "The model `m` does not exist."), "Fatal: check `name`"),
        ("ollama", 400, json!({"error": "the input length exceeds the context length"}), overflow),
        ("ollama", 404, json!({"error": "model 'm' not found"}), "Fatal: check `name`"),
    ] {
        let server = serve(json_reply(status, body)).await;
        let error = models_at(&server, provider, "m", "retries = 0").call("default", &ask("hi"), 1).await.unwrap_err();
        let (kind, words) = expected.split_once(": ").unwrap();
        assert!(format!("{error:?}").starts_with(kind) && error.to_string().contains(words), "{provider}: {error:?}");
    }
}

#[tokio::test]
async fn a_setting_that_a_model_refuses_is_left_out_and_the_reply_says_so() {
    let server = serve(|request: &wiremock::Request| {
        let body: Value = request.body_json().unwrap();
        let refusal = match (body.get("temperature"), body.get("tools")) {
            (Some(_), _) => "Unsupported value: 'temperature' does not support 0.7 with this model.",
            (_, Some(_)) => "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set",
            _ => return says("yes"),
        };
        json_reply(400, json!({"error": {"message": refusal}}))
    })
    .await;
    let tools = vec![Tool {
        name: "bash".into(),
        description: String::new(),
        parameters: json!({"type": "object"}),
        strict: false,
    }];
    let request = Request { temperature: Some(0.7), tools, ..ask("hi") };
    let models = models_at(&server, "vllm", "m", "retries = 0");
    for (seed, sent) in [(1, 3), (2, 4)] {
        assert_eq!(models.call("default", &request, seed).await.unwrap().reply.ignored, ["temperature", "tools"]);
        assert_eq!(requests(&server).await.len(), sent);
    }
}

#[tokio::test]
async fn retry_after_is_waited_for_and_is_no_part_of_the_calls_time() {
    let seen = AtomicUsize::new(0);
    let server = serve(move |_: &wiremock::Request| match seen.fetch_add(1, Ordering::Relaxed) {
        0 => ResponseTemplate::new(429).insert_header("retry-after", "1"),
        _ => says("yes"),
    })
    .await;
    let started = Instant::now();
    let reply = models_at(&server, "openai", "m", "").call("default", &ask("hi"), 1).await.unwrap().reply;
    assert!(started.elapsed().as_secs_f64() - reply.seconds >= 1.0);
}

#[tokio::test]
async fn no_more_requests_are_in_flight_than_the_limit() {
    const DELAY: Duration = Duration::from_millis(100);
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    let server = serve(move |_: &wiremock::Request| {
        lock(&noted).push(Instant::now());
        says("yes").set_delay(DELAY)
    })
    .await;
    let (models, request) = (models_at(&server, "openai", "m", "max_in_flight = 2"), ask("hi"));
    futures::future::try_join_all((0..6).map(|seed| models.call("default", &request, seed))).await.unwrap();
    assert!(lock(&arrivals).windows(3).all(|three| three[2] - three[0] >= DELAY));
}
