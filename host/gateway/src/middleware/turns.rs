//! Writes the entries that middleware adds to a conversation, in the agent's own dialect.

use super::items::CHAT_REASONING;
use super::source::{CHAT, Dialect, MESSAGES, RESPONSES};
use crate::api::json::{items, not_empty, word};
use crate::chat::{Message, Reply, Role, Wire};
use serde_json::{Value, json};

/// The result of each tool call in a reply that is answered.
const NOT_RUN: &str = "This call was not run.";

pub fn message(dialect: Dialect, role: Role, text: &str) -> Value {
    let text = not_empty(text);
    match (dialect, role) {
        (RESPONSES, _) => {
            let role = if role == Role::System { "developer" } else { "user" };
            json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] })
        }
        _ => json!({ "role": role, "content": text }),
    }
}

/// `reply` as its agent would have sent it back, a result for each of its calls, and `answer`.
pub fn detour(dialect: Dialect, reply: &Reply, answer: &str) -> Vec<Value> {
    let said = Reply { text: not_empty(&reply.text).into(), wire: None, ..reply.clone() };
    let is_silent = reply.text.trim().is_empty() && reply.tool_calls.is_empty();
    let whole = |api: crate::protocol::Api| match &reply.wire {
        Some(Wire::Whole(whole)) if !is_silent => whole.clone(),
        _ => {
            let id = harnest_base::text::digest(&reply.text);
            api.write_reply(if is_silent { &said } else { reply }, &id[..24], &Value::Null)
        }
    };
    let ids = || reply.tool_calls.iter().map(|call| &call.id);
    let answer = message(dialect, Role::User, answer);
    let mut entries = match dialect {
        Dialect::Api(api) if dialect == MESSAGES => {
            let whole = whole(api);
            let blocks = items(&whole["content"])
                .filter(|block| block["type"] != "text" || !word(&block["text"]).trim().is_empty());
            let results = ids().map(|id| json!({ "type": "tool_result", "tool_use_id": id, "content": NOT_RUN }));
            let content = Vec::from_iter(results.chain([json!({ "type": "text", "text": answer["content"] })]));
            return vec![
                json!({ "role": "assistant", "content": Vec::from_iter(blocks) }),
                json!({ "role": "user", "content": content }),
            ];
        }
        Dialect::Api(api) if dialect == CHAT => vec![chat_turn(&whole(api)["choices"][0]["message"])],
        Dialect::Api(api) => response_turn(&whole(api)["output"], reply.wire.is_some() && !is_silent),
        Dialect::Own => {
            let (tool_calls, thoughts) = (reply.tool_calls.clone(), reply.thoughts.clone());
            vec![json!(Message { tool_calls, thoughts, ..Message::new(Role::Assistant, &reply.text) })]
        }
    };
    if dialect != RESPONSES {
        entries.extend(ids().map(|id| json!({ "role": "tool", "tool_call_id": id, "content": NOT_RUN })));
    }
    entries.push(answer);
    entries
}

/// Servers refuse some of the fields that they write.
fn chat_turn(message: &Value) -> Value {
    let mut turn = json!({ "role": "assistant", "content": message["content"] });
    for name in CHAT_REASONING.into_iter().chain(["tool_calls", "extra_content"]) {
        if !message[name].is_null() && message[name] != json!([]) {
            turn[name] = message[name].clone();
        }
    }
    let calls = turn.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    calls.filter_map(Value::as_object_mut).for_each(|call| drop(call.shift_remove("index")));
    turn
}

/// `is_providers` is whether the provider gave these items their ids.
fn response_turn(output: &Value, is_providers: bool) -> Vec<Value> {
    // Reasoning that is only an id would not be found, unless the provider stores it.
    let is_hollow = |item: &&Value| {
        item["type"] == "reasoning" && item["encrypted_content"].is_null() && item["content"][0].is_null()
    };
    let mut turn: Vec<Value> = items(output).filter(|item| !is_hollow(item)).cloned().collect();
    if !is_providers || turn.len() < items(output).count() {
        turn.iter_mut().for_each(without_id);
    }
    let result = |call: &Value| {
        let output = match word(&call["type"]) {
            "shell_call" => json!([{ "stdout": "", "stderr": NOT_RUN, "outcome": { "type": "exit", "exit_code": 1 } }]),
            _ => json!(NOT_RUN),
        };
        let mut result =
            json!({ "type": format!("{}_output", word(&call["type"])), "call_id": call["call_id"], "output": output });
        if call["type"] == "apply_patch_call" {
            result["status"] = "failed".into();
        }
        result
    };
    let results = Vec::from_iter(turn.iter().filter(|item| item["call_id"].is_string()).map(result));
    [turn, results].concat()
}

/// OpenAI refuses an item with an id, if the reasoning that it had before it is missing.
pub fn without_id(item: &mut Value) {
    if let Some(fields) = item
        .as_object_mut()
        .filter(|fields| fields.get("type").is_none_or(|kind| kind == "message") || fields.contains_key("call_id"))
    {
        fields.shift_remove("id");
    }
}
