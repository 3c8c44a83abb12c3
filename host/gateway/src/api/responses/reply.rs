//! A response, read from a server or written for an agent.

use super::tools::offered;
use crate::api::json::{count, items, only_set, tool_call, word};
use crate::api::raw::{End, RawReply};
use crate::chat::{Failure, Reply, Thought, ToolCall, Usage};
use serde_json::{Value, json};

/// A tool's name for the APIs that have no namespaces.
pub fn flat_name(namespace: &str, name: &str) -> String {
    if matches!(namespace, "" | "functions") { name.into() } else { format!("{namespace}__{name}") }
}

/// The call of a tool that the agent runs, if `item` is one.
pub fn client_call(item: &Value) -> Option<ToolCall> {
    let (kind, id) = (word(&item["type"]).strip_suffix("_call")?, item.get("call_id")?);
    let name = item["name"].as_str().map_or(kind.into(), |name| flat_name(word(&item["namespace"]), name));
    let arguments = ["arguments", "input", "action", "operation"].into_iter().find_map(|key| item.get(key));
    Some(tool_call(id, &name, arguments.unwrap_or(&Value::Null)))
}

pub fn read_reply(body: &Value) -> Option<RawReply> {
    let (output, usage) = (body["output"].as_array()?, &body["usage"]);
    let mut reply = read_items(output);
    if reply.end == End::Done {
        let stop = body["incomplete_details"]["reason"].as_str().or(body["status"].as_str());
        RawReply { end: reply.end, stop: reply.stop, .. } = RawReply::ended_by(stop);
    }
    if body["status"] == "incomplete" && reply.end == End::Done {
        reply.end = End::Cut;
    }
    if output.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
        reply.thoughts.push(Thought::Turn(output.clone()));
    }
    let cached = &usage["input_tokens_details"];
    reply.usage = Usage {
        input: count(&usage["input_tokens"]),
        output: count(&usage["output_tokens"]),
        cache_read: count(&cached["cached_tokens"]),
        cache_write: count(&cached["cache_write_tokens"]),
        cache_write_long: count(&cached["cache_write_tokens_details"]["ttl_12h_tokens"]),
        reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
    };
    Some(RawReply { total_tokens: count(&usage["total_tokens"]), ..reply })
}

pub(super) fn read_items(output: &[Value]) -> RawReply {
    let mut reply = RawReply::default();
    for item in output {
        let texts = |key: &str| String::from_iter(items(&item[key]).map(|part| word(&part["text"])));
        match (word(&item["type"]), client_call(item)) {
            (_, Some(call)) => reply.tool_calls.push(call),
            ("message", _) => reply.text += &texts("content"),
            ("reasoning", _) => reply.thinking += &(texts("summary") + &texts("content")),
            (kind, _) => kind
                .strip_suffix("_call")
                .into_iter()
                .for_each(|tool| *reply.tool_uses.entry(tool.into()).or_default() += 1),
        }
        if let Some(refusal) = items(&item["content"]).find_map(|part| part["refusal"].as_str()) {
            reply.text += refusal;
            (reply.end, reply.stop) = (End::Blocked, Some("refusal".into()));
        }
    }
    reply
}

pub fn write_reply(reply: &Reply, id: &str, asked: &Value) -> Value {
    let text = (!reply.text.is_empty()).then(|| {
        let content = json!([{ "type": "output_text", "text": reply.text, "annotations": [] }]);
        json!({ "type": "message", "id": format!("msg_{id}"), "status": "completed", "role": "assistant", "content": content })
    });
    let call = |(index, call): (usize, &ToolCall)| {
        let mut tools = offered(&asked["tools"], &asked["input"]).map(|(space, tool)| (space, word(&tool["name"])));
        let (namespace, name) =
            tools.find(|(space, name)| flat_name(space, name) == call.name).unwrap_or(("", &call.name));
        only_set(json!({
            "type": "function_call", "id": format!("fc_{id}_{index}"), "status": "completed", "call_id": call.id,
            "namespace": Some(namespace).filter(|name| !name.is_empty()), "name": name, "arguments": call.argument_text(),
        }))
    };
    let reason = match reply {
        Reply { failure: Some(Failure::Policy), .. } => Some("content_filter"),
        // This API has no word for a garbled call. As after a cut, the agent knows that the turn is not whole.
        _ => (reply.truncated || reply.malformed).then_some("max_output_tokens"),
    };
    let Usage { input, output, cache_read, cache_write, reasoning, .. } = reply.usage;
    json!({
        "id": format!("resp_{id}"), "object": "response", "created_at": 0, "model": word(&asked["model"]),
        "status": if reason.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": reason.map(|reason| json!({ "reason": reason })), "error": null,
        "output": Vec::from_iter(text.into_iter().chain(reply.tool_calls.iter().enumerate().map(call))),
        "parallel_tool_calls": asked["parallel_tool_calls"] != false, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
            "input_tokens_details": { "cached_tokens": cache_read, "cache_write_tokens": cache_write },
            "output_tokens_details": { "reasoning_tokens": reasoning },
        },
    })
}
