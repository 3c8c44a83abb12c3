//! A Messages reply, read from Anthropic or written for an agent.

use crate::api::json::{count, items, tool_call, word};
use crate::api::raw::RawReply;
use crate::chat::{Failure, Reply, Thought, ToolCall, Usage};
use serde_json::{Value, json};

pub fn read_reply(body: &Value) -> Option<RawReply> {
    let content = body["content"].as_array()?;
    let RawReply { end, stop, .. } = RawReply::ended_by(body["stop_reason"].as_str());
    let mut reply = RawReply { end, stop, usage: read_usage(&body["usage"]), ..read_blocks(content) };
    for (name, uses) in body["usage"]["server_tool_use"].as_object().into_iter().flatten() {
        // Where it counts a tool's uses itself, that is what it bills.
        reply.tool_uses.insert(name.trim_end_matches("_requests").into(), count(uses));
    }
    reply.tool_uses.retain(|_, uses| *uses > 0);
    if content.iter().any(|block| !matches!(word(&block["type"]), "text" | "tool_use")) {
        reply.thoughts.push(Thought::Turn(content.clone()));
    }
    Some(reply)
}

pub(super) fn read_blocks(blocks: &[Value]) -> RawReply {
    let mut reply = RawReply::default();
    for block in blocks {
        let name = word(&block["name"]);
        match word(&block["type"]) {
            "text" => reply.text += word(&block["text"]),
            "thinking" => reply.thinking += word(&block["thinking"]),
            "tool_use" => reply.tool_calls.push(tool_call(&block["id"], name, &block["input"])),
            "server_tool_use" if name.ends_with("code_execution") => {
                *reply.tool_uses.entry("code_execution".into()).or_default() += 1
            }
            "server_tool_use" => *reply.tool_uses.entry(name.into()).or_default() += 1,
            "mcp_tool_use" => *reply.tool_uses.entry("mcp".into()).or_default() += 1,
            _ => {}
        }
    }
    reply
}

/// What it spent on compacting the conversation is billed too, and is not in its totals.
fn read_usage(usage: &Value) -> Usage {
    let parts = || items(&usage["iterations"]).filter(|part| part["type"] == "compaction").chain([usage]);
    let total = |at: &str| parts().filter_map(|part| part.pointer(at)).map(count).fold(0, u64::saturating_add);
    let (cache_read, cache_write) = (total("/cache_read_input_tokens"), total("/cache_creation_input_tokens"));
    Usage {
        input: total("/input_tokens").saturating_add(cache_read).saturating_add(cache_write),
        output: total("/output_tokens"),
        cache_read,
        cache_write,
        cache_write_long: total("/cache_creation/ephemeral_1h_input_tokens"),
        reasoning: total("/output_tokens_details/thinking_tokens"),
    }
}

pub(super) fn tool_use(call: &ToolCall) -> Value {
    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.argument_object() })
}

pub fn write_reply(reply: &Reply, id: &str, asked: &Value) -> Value {
    let text = (!reply.text.is_empty()).then(|| json!({ "type": "text", "text": reply.text }));
    let stop = match reply {
        Reply { failure: Some(Failure::Policy), .. } => "refusal",
        Reply { truncated: true, .. } => "max_tokens",
        _ if reply.malformed || !reply.tool_calls.is_empty() => "tool_use",
        _ => "end_turn",
    };
    let Usage { input, output, cache_read, cache_write, .. } = reply.usage;
    json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": word(&asked["model"]),
        "content": Vec::from_iter(text.into_iter().chain(reply.tool_calls.iter().map(tool_use))),
        "stop_reason": stop, "stop_sequence": null,
        "usage": {
            "input_tokens": input.saturating_sub(cache_read + cache_write), "output_tokens": output,
            "cache_read_input_tokens": cache_read, "cache_creation_input_tokens": cache_write,
        },
    })
}
