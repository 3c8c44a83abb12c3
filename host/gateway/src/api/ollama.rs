//! Ollama's own API. Only there does `truncate: false` keep it from silently dropping the start of a conversation
//! that overflows.

use super::chat::{tool_calls, tool_json};
use super::json::{count, inline, only_set, result_text, word};
use super::raw::RawReply;
use super::style::Target;
use crate::chat::{Effort, Message, Request, Thought, ToolChoice, Usage};
use serde_json::{Value, json};

pub fn write_request(request: &Request, Target { config, seed, .. }: &Target) -> Value {
    let calls = || request.messages.iter().flat_map(|message| &message.tool_calls);
    let names: std::collections::HashMap<_, _> = calls().map(|call| (&call.id, &call.name)).collect();
    let model = config.identity();
    let message = |message: &Message| {
        let calls = message.tool_calls.iter().map(
            |call| json!({ "id": call.id, "function": { "name": call.name, "arguments": call.argument_object() } }),
        );
        let text = |thought: &Thought| if let Thought::Text(text) = thought { Some(text.clone()) } else { None };
        only_set(json!({
            "role": message.role, "content": result_text(message), "thinking": message.thoughts_of(&model).find_map(text),
            "images": Vec::from_iter(message.images.iter().filter_map(|url| Some(inline(url)?.1))),
            "tool_calls": Vec::from_iter(calls), "tool_call_id": message.tool_call_id,
            "tool_name": message.tool_call_id.as_ref().and_then(|id| names.get(id)),
        }))
    };
    let think = request.reasoning.map(|effort| match effort {
        Effort::None => json!(false),
        Effort::Minimal => json!(Effort::Low),
        Effort::XHigh => json!(Effort::Max),
        level => json!(level),
    });
    let tools = request.tools.iter().filter(|_| request.tool_choice != Some(ToolChoice::None));
    let options = json!({
        "temperature": request.temperature, "top_p": request.top_p, "num_predict": request.max_tokens, "seed": seed,
        "stop": Vec::from_iter(request.stops()),
    });
    json!({
        "model": config.name, "stream": false, "truncate": false, "shift": false, "think": think,
        "messages": Vec::from_iter(request.messages.iter().map(message)),
        "tools": Vec::from_iter(tools.map(tool_json)),
        "format": request.schema.as_ref().map(|schema| if *schema == json!({}) { json!("json") } else { schema.clone() }),
        "options": only_set(options),
    })
}

pub fn read_reply(body: &Value) -> Option<RawReply> {
    let message = body.get("message").filter(|message| message.is_object() && body["done"] != false)?;
    let count = |key: &str| count(&body[key]);
    let (input, output) = (count("prompt_eval_count"), count("eval_count"));
    let nanoseconds = count("prompt_eval_duration").saturating_add(count("eval_duration"));
    let thinking = word(&message["thinking"]);
    Some(RawReply {
        text: word(&message["content"]).into(),
        thinking: thinking.into(),
        thoughts: Vec::from_iter((!thinking.is_empty()).then(|| Thought::Text(thinking.into()))),
        tool_calls: tool_calls(message),
        usage: Usage { input, output, cache_read: count("prompt_eval_cached_count"), ..Usage::default() },
        seconds: (nanoseconds > 0).then_some(nanoseconds as f64 / 1e9),
        ..RawReply::ended_by(body["done_reason"].as_str())
    })
}
