//! A chat completion, read from a server or written for an agent.

use crate::api::json::{count, items, tool_call, word};
use crate::api::raw::{End, RawReply};
use crate::chat::{Failure, Reply, Thought, Thoughts, ToolCall, Usage};
use serde_json::{Map, Value, json};

/// A message's `tool_calls`.
pub fn tool_calls(message: &Value) -> Vec<ToolCall> {
    let read = |call: &Value| {
        let tool = call.get("function").or(call.get("custom")).unwrap_or(call);
        tool_call(&call["id"], word(&tool["name"]), tool.get("arguments").unwrap_or(&tool["input"]))
    };
    items(&message["tool_calls"]).map(read).collect()
}

pub fn read_reply(body: &Value) -> Option<RawReply> {
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    let message = choice.get("message").filter(|message| message.is_object())?;
    let first_text = |keys: [&str; 2]| keys.iter().find_map(|key| message[key].as_str()).map(str::to_owned);
    let parts = || items(&message["content"]).filter_map(|part| part["text"].as_str()).collect();
    let thinking = first_text(["reasoning_content", "reasoning"]);
    let mut tool_calls = tool_calls(message);
    for (call, given) in tool_calls.iter_mut().zip(items(&message["tool_calls"])) {
        let parts = Vec::from_iter(fields(given, &["extra_content"]).map(Thought::CallFields));
        call.thoughts = Some(Thoughts { model: String::new(), parts });
    }
    let mut reply = RawReply::ended_by(choice["finish_reason"].as_str());
    if !word(&message["refusal"]).is_empty() {
        (reply.end, reply.stop) = (End::Blocked, Some("refusal".into()));
    } else if message["content"].is_null() && tool_calls.is_empty() && thinking.is_none() && usage.is_null() {
        reply.end = if reply.end == End::Done { End::Outage } else { reply.end };
    }
    Some(RawReply {
        text: first_text(["content", "refusal"]).unwrap_or_else(parts),
        cannot_reason: thinking.is_none() && usage["completion_tokens_details"]["reasoning_tokens"].is_null(),
        thinking: thinking.unwrap_or_default(),
        tool_calls,
        thoughts: thoughts(message),
        usage: read_usage(usage),
        total_tokens: count(&usage["total_tokens"]),
        ..reply
    })
}

fn thoughts(message: &Value) -> Vec<Thought> {
    let mut thoughts: Vec<_> = items(&message["reasoning_details"]).cloned().map(Thought::Block).collect();
    thoughts.extend(message["reasoning_content"].as_str().map(|text| Thought::Text(text.into())));
    // Where a server gives one of the others, `reasoning` only repeats it.
    let names: &[&str] = if thoughts.is_empty() { &["extra_content", "reasoning"] } else { &["extra_content"] };
    thoughts.extend(fields(message, names).map(Thought::Fields));
    thoughts
}

fn fields(object: &Value, names: &[&str]) -> Option<Map<String, Value>> {
    let set = names.iter().filter(|name| !object[name].is_null());
    Some(Map::from_iter(set.map(|name| (name.to_string(), object[name].clone())))).filter(|fields| !fields.is_empty())
}

fn read_usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    let largest = |counts: &[&Value]| counts.iter().map(|value| count(value)).max().unwrap_or(0);
    Usage {
        input: count(&usage["prompt_tokens"]),
        output: count(&usage["completion_tokens"]),
        cache_read: largest(&[
            &details["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cached_tokens"],
            &usage["cache_read_input_tokens"],
        ]),
        cache_write: largest(&[&details["cache_write_tokens"], &usage["cache_creation_input_tokens"]]),
        reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
        ..Usage::default()
    }
}

pub fn write_reply(reply: &Reply, id: &str, asked: &Value) -> Value {
    let call = |call: &ToolCall| json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": call.argument_text() } });
    let mut message = json!({ "role": "assistant", "content": reply.text });
    if !reply.tool_calls.is_empty() {
        message["tool_calls"] = reply.tool_calls.iter().map(call).collect();
    }
    let finish = match reply {
        Reply { failure: Some(Failure::Policy), .. } => "content_filter",
        Reply { truncated: true, .. } => "length",
        _ if reply.malformed || !reply.tool_calls.is_empty() => "tool_calls",
        _ => "stop",
    };
    let Usage { input, output, cache_read, reasoning, .. } = reply.usage;
    json!({
        "id": format!("chatcmpl-{id}"), "object": "chat.completion", "created": 0, "model": word(&asked["model"]),
        "choices": [{ "index": 0, "message": message, "finish_reason": finish }],
        "usage": {
            "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
            "prompt_tokens_details": { "cached_tokens": cache_read },
            "completion_tokens_details": { "reasoning_tokens": reasoning },
        },
    })
}
