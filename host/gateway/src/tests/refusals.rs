//! Why a reply ended, and the other ways to ask that a refusal leads to.

use super::providers::models_at;
use super::*;

fn tools() -> Vec<Tool> {
    vec![Tool { name: "bash".into(), description: String::new(), parameters: json!({"type": "object"}), strict: false }]
}

fn claude(stop: &str) -> Value {
    json!({"content": [{"type": "text", "text": "So"}], "stop_reason": stop, "usage": {"input_tokens": 9, "output_tokens": 1}})
}

fn gemini(stop: &str) -> Value {
    json!({"candidates": [{"finishReason": stop}], "usageMetadata": {"promptTokenCount": 10}})
}

fn chat(stop: &str) -> Value {
    json!({"choices": [{"message": {"content": ""}, "finish_reason": stop}], "usage": {"prompt_tokens": 9, "completion_tokens": 1}})
}

#[tokio::test]
async fn a_reply_that_was_blocked_cut_or_garbled_says_so_and_is_paid_for() {
    let filtered = json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": [], "usage": {"input_tokens": 10}});
    let (blocked, cut, garbled) = ((true, false, false), (false, true, false), (false, false, true));
    for (provider, body, stop, expected) in [
        ("anthropic", claude("refusal"), "refusal", blocked),
        ("anthropic", claude("model_context_window_exceeded"), "model_context_window_exceeded", cut),
        ("anthropic", claude("schema_enforcement_failed"), "schema_enforcement_failed", garbled),
        ("gemini", gemini("SAFETY"), "SAFETY", blocked),
        ("gemini", gemini("MALFORMED_FUNCTION_CALL"), "MALFORMED_FUNCTION_CALL", garbled),
        (
            "gemini",
            json!({"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {"promptTokenCount": 10}}),
            "OTHER",
            blocked,
        ),
        ("openai", chat("content_filter"), "content_filter", blocked),
        ("openai'\napi = 'responses", filtered, "content_filter", blocked),
    ] {
        let server = serve(json_reply(200, body)).await;
        let models = models_at(&server, provider, "m", "");
        let reply = models.ask(&History::default(), "default", &ask("hi"), 1).await.unwrap().reply;
        assert_eq!((reply.objection().is_some(), reply.truncated, reply.malformed), expected, "{stop}");
        assert_eq!((reply.stop.as_deref(), models.spent().tokens), (Some(stop), 10));
    }
}

#[tokio::test]
async fn a_failure_under_the_status_200_is_sent_again_and_the_budget_pays_what_it_used() {
    let failed = json!({"status": "failed", "error": {"code": "server_error", "message": "oops"}, "output": []});
    for (provider, body, tokens) in [
        ("openai", chat("error"), 20),
        ("openai", chat("insufficient_system_resource"), 20),
        ("openai", json!({"choices": [{"message": {"content": null}, "finish_reason": "stop"}]}), 0),
        ("openai'\napi = 'responses", failed, 0),
        ("gemini", gemini("MISSING_THOUGHT_SIGNATURE"), 20),
    ] {
        let server = serve(json_reply(200, body)).await;
        let models = models_at(&server, provider, "m", "retries = 1");
        let result = models.call("default", &ask("hi"), 1).await;
        assert!(matches!(result, Err(ModelError::Unavailable(_))), "{result:?}");
        assert_eq!((requests(&server).await.len(), models.spent().tokens), (2, tokens));
    }
}

#[tokio::test]
async fn a_refusal_that_names_another_way_to_ask_is_followed_once_and_nothing_is_left_out() {
    let responses = json!({"status": "completed", "output": [], "usage": {"input_tokens": 9, "output_tokens": 1}});
    let late_system =
        Request { messages: [Role::User, Role::System].map(|role| Message::new(role, "hi")).into(), ..ask("") };
    let thinking = Request { reasoning: Some(Effort::High), ..ask("hi") };
    for (provider, request, refusal, (pointer, value), reply) in [
        (
            "openai",
            Request { max_tokens: Some(9), ..ask("hi") },
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            ("/max_completion_tokens", json!(9)),
            chat("stop"),
        ),
        (
            "openai",
            Request { tools: tools(), ..thinking.clone() },
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.",
            ("/reasoning/effort", json!("high")),
            responses,
        ),
        (
            "vllm",
            late_system,
            "System message must be at the beginning.",
            ("/messages/1/role", json!("user")),
            chat("stop"),
        ),
        (
            "anthropic",
            thinking,
            "adaptive thinking is not supported on this model",
            ("/thinking/type", json!("enabled")),
            claude("end_turn"),
        ),
        (
            "anthropic",
            ask("hi"),
            "max_tokens: 64000 > 32000, which is the maximum",
            ("/max_tokens", json!(32000)),
            claude("end_turn"),
        ),
    ] {
        let server = serve(move |sent: &wiremock::Request| {
            match sent.body_json::<Value>().unwrap().pointer(pointer) == Some(&value) {
                true => json_reply(200, reply.clone()),
                false => json_reply(400, json!({"error": {"message": refusal}})),
            }
        })
        .await;
        let models = models_at(&server, provider, "team-deployment", "retries = 0");
        for seed in 0..2 {
            assert_eq!(models.call("default", &request, seed).await.unwrap().reply.ignored, [""; 0], "{refusal}");
        }
        assert_eq!(requests(&server).await.len(), 3, "{refusal}");
    }
}

#[tokio::test]
async fn tools_that_a_server_refuses_in_unknown_words_stop_the_command() {
    let server = serve(|sent: &wiremock::Request| match sent.body_json::<Value>().unwrap().get("tools") {
        Some(_) => json_reply(400, json!({"error": {"message": "code 7731"}})),
        None => says("OK"),
    })
    .await;
    let result =
        models_at(&server, "openai", "m", "").call("default", &Request { tools: tools(), ..ask("hi") }, 1).await;
    assert_has(&fatal(result), "code 7731; it refuses even a plain request with these tools");
}

#[tokio::test]
async fn no_reasoning_is_asked_for_and_a_model_that_reasons_all_the_same_is_reported() {
    let thought = json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 8, "thoughtsTokenCount": 900}});
    for (provider, reply, pointer, value, ignored) in [
        ("anthropic", claude("end_turn"), "/thinking/type", json!("disabled"), 0),
        ("gemini", thought, "/generationConfig/thinkingConfig/thinkingBudget", json!(0), 1),
    ] {
        let server = serve(json_reply(200, reply)).await;
        let request = Request { reasoning: Some(Effort::None), ..ask("hi") };
        let reply = models_at(&server, provider, "m", "").call("default", &request, 1).await.unwrap().reply;
        assert_eq!(requests(&server).await[0].body_json::<Value>().unwrap().pointer(pointer), Some(&value));
        assert_eq!(reply.ignored.len(), ignored);
    }
}

#[tokio::test]
async fn a_long_context_a_long_lived_cache_and_the_providers_own_tools_have_their_prices() {
    let prices = "usd_per_use = { web_search = 7 }\n[usd_per_million]\ninput = 1e6\noutput = 2e6\ncache_write = 3e6\n\
                  cache_write_long = 5e6\n[usd_per_million.long]\nabove = 100\ninput = 1e7\noutput = 2e7\n\
                  cache_write = 3e7\ncache_write_long = 5e7";
    let written = json!({"cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 10}});
    let compacted = json!({"iterations": [{"type": "compaction", "input_tokens": 5, "output_tokens": 5}, {"type": "message", "input_tokens": 9}]});
    for (input, mut usage, usd) in [
        (100, json!({}), 102.0),
        (101, json!({}), 1030.0),
        (10, written.clone(), 10.0 + 2.0 + 60.0 + 50.0),
        (80, written, 800.0 + 20.0 + 600.0 + 500.0),
        (10, json!({"server_tool_use": {"web_search_requests": 2}}), 26.0),
        (10, compacted, 27.0),
    ] {
        (usage["input_tokens"], usage["output_tokens"]) = (json!(input), json!(1));
        let server = serve(json_reply(200, json!({"content": [], "stop_reason": "end_turn", "usage": usage}))).await;
        let models = models_at(&server, "anthropic", "m", prices);
        models.call("default", &ask("hi"), 1).await.unwrap();
        assert_eq!(models.spent().usd, usd);
    }
}
