//! A Messages request, read from an agent or written for Anthropic.

use super::reply::{read_blocks, tool_use};
use crate::api::json::{append, inline, items, not_empty, only_set, opening, push_turn, tool_call, unversioned, word};
use crate::api::reading::Reading;
use crate::api::style::Target;
use crate::chat::{Effort, Message, Request, Role, Thought, Tool, ToolChoice};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const CARRIED: &str =
    "model messages system max_tokens temperature top_p stop_sequences thinking output_config tools tool_choice";
/// These do not change what a model says.
const HARMLESS: &str = "stream metadata cache_control service_tier diagnostics inference_geo speed context_management";
/// The line by which Claude Code names itself to Anthropic, which shows it to no model.
pub const ATTRIBUTION: &str = "x-anthropic-billing-header:";
/// The tools with a type of their own that the agent runs, or that only search its own list of tools.
const CLIENT_TOOLS: [&str; 9] =
    ["custom", "bash", "text_editor", "computer", "memory", "wait", "browser_toolset", "tool_search", "function"];
const LEAST_BUDGET: u32 = 1_024;

pub fn read_request(body: &Value) -> Reading {
    let mut reading = Reading::default();
    reading.expect_only(body, &format!("{CARRIED} {HARMLESS}"));
    // Clearing reasoning is Anthropic's own affair; any other edit changes what the model reads.
    if items(&body["context_management"]["edits"]).any(|edit| !word(&edit["type"]).starts_with("clear_thinking")) {
        reading.lose("context_management");
    }
    reading.read_sampling(body, &body["max_tokens"]);
    reading.request.reasoning = match (word(&body["thinking"]["type"]), body["thinking"]["budget_tokens"].as_u64()) {
        ("", _) => None,
        ("disabled", _) => Some(Effort::None),
        (_, Some(..4_000)) => Some(Effort::Low),
        (_, Some(..16_000)) => Some(Effort::Medium),
        _ => Some(Effort::High),
    };
    read_output_config(&body["output_config"], &mut reading);
    read_message(Role::System, &body["system"], &mut reading);
    let last_of_user = items(&body["messages"]).enumerate().filter(|(_, each)| each["role"] == "user").last();
    for (index, message) in items(&body["messages"]).enumerate() {
        read_output_config(&message["output_config"], &mut reading);
        let is_cleared = message["clear_at"] == "next_user_message" && last_of_user.is_some_and(|(at, _)| at > index);
        match word(&message["role"]) {
            "system" if is_cleared => {}
            "system" => read_message(Role::System, &message["content"], &mut reading),
            "assistant" => read_message(Role::Assistant, &message["content"], &mut reading),
            _ => read_message(Role::User, &message["content"], &mut reading),
        }
    }
    for tool in items(&body["tools"]) {
        match word(&tool["type"]) {
            "" | "custom" => reading.request.tools.push(Tool::read(tool, &tool["input_schema"])),
            other => reading.lose(other),
        }
    }
    reading.read_tool_choice(&body["tool_choice"]);
    reading.request.one_tool_call = body["tool_choice"]["disable_parallel_tool_use"] == true;
    reading.request.stop = items(&body["stop_sequences"]).map(|stop| word(stop).into()).collect();
    reading
}

fn read_output_config(config: &Value, reading: &mut Reading) {
    reading.expect_only(config, "effort format");
    reading.read_format(&config["format"]);
    if reading.request.reasoning != Some(Effort::None) {
        reading.read_effort(&config["effort"]);
    }
}

/// The results of tools, which a user's message holds here, become messages of their own.
fn read_message(role: Role, content: &Value, reading: &mut Reading) {
    let message = read_content(role, content, reading);
    let has_results = items(content).any(|block| block["type"] == "tool_result");
    let is_empty = message.content.is_empty() && message.images.is_empty();
    if !(is_empty && (has_results || role == Role::System)) {
        reading.request.messages.push(message);
    }
}

fn read_content(role: Role, content: &Value, reading: &mut Reading) -> Message {
    let mut message = Message::new(role, word(content));
    for block in items(content) {
        let source = &block["source"];
        match (word(&block["type"]), word(&source["type"])) {
            ("text", _) if role == Role::System && word(&block["text"]).starts_with(ATTRIBUTION) => {}
            ("text", _) => append(&mut message, word(&block["text"])),
            ("document", "text") => append(&mut message, word(&source["data"])),
            ("tool_reference", _) => {
                append(&mut message, &format!("The tool {} is now available.", block["tool_name"]))
            }
            ("image", "url") => message.images.push(word(&source["url"]).into()),
            ("image", "base64") => {
                message.images.push(format!("data:{};base64,{}", word(&source["media_type"]), word(&source["data"])));
            }
            ("tool_use", _) => message.tool_calls.push(tool_call(&block["id"], word(&block["name"]), &block["input"])),
            ("tool_result", _) => {
                let result = read_content(Role::Tool, &block["content"], reading);
                let (tool_call_id, failed) = (Some(word(&block["tool_use_id"]).into()), block["is_error"] == true);
                reading.request.messages.push(Message { tool_call_id, failed, ..result });
            }
            // Only the model that signed them can read them.
            ("thinking" | "redacted_thinking", _) => {}
            (other, _) => reading.lose(other),
        }
    }
    message
}

pub fn provider_tools(body: &Map<String, Value>) -> BTreeSet<String> {
    let field = |name: &str| body.get(name).unwrap_or(&Value::Null);
    let kinds = items(field("tools")).filter_map(|tool| tool["type"].as_str());
    let kinds = kinds.filter(|kind| !CLIENT_TOOLS.iter().any(|own| kind.starts_with(own)));
    let named = kinds.map(|kind| unversioned(kind.trim_end_matches("_toolset")));
    named.chain(items(field("mcp_servers")).map(|_| "mcp".into())).collect()
}

pub fn write_request(request: &Request, Target { config, style, .. }: &Target) -> Value {
    let (system, rest) = opening(&request.messages);
    let mut turns = Vec::new();
    for message in rest {
        match message.role {
            Role::Assistant => {
                push_turn(&mut turns, "assistant", "content", write_assistant(message, &config.identity()))
            }
            Role::Tool => push_turn(&mut turns, "user", "content", vec![write_result(message)]),
            // Not every model takes a system message on the way, and to add it to the first would break the cache.
            Role::User | Role::System => push_turn(&mut turns, "user", "content", write_content(message)),
        }
    }
    // Anthropic caches only on request, and charges for it: that pays once a conversation goes on.
    if let Some(block) = turns.last_mut().and_then(|last| last["content"].as_array_mut()?.last_mut())
        && request.goes_on()
    {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }
    let max_tokens = request.max_tokens.unwrap_or(style.output_limit);
    let (thinking, effort) = match request.reasoning {
        None => (None, None),
        Some(Effort::None) => (Some(json!({ "type": "disabled" })), None),
        Some(effort) if style.thinking_budget => {
            let budget = effort.tokens().min(max_tokens / 2).max(LEAST_BUDGET);
            (Some(json!({ "type": "enabled", "budget_tokens": budget })), None)
        }
        Some(Effort::Minimal) => (Some(json!({ "type": "adaptive" })), Some(Effort::Low)),
        effort => (Some(json!({ "type": "adaptive" })), effort),
    };
    let schema = request.schema.as_ref().filter(|schema| **schema != json!({}));
    let format = schema.map(|schema| json!({ "type": "json_schema", "schema": schema }));
    let tool = |Tool { name, description, parameters, strict }: &Tool| {
        only_set(
            json!({ "name": name, "description": description, "input_schema": parameters, "strict": strict.then_some(true) }),
        )
    };
    json!({
        "model": config.name, "system": system, "messages": turns, "max_tokens": max_tokens,
        "temperature": request.temperature, "top_p": request.top_p,
        // It refuses one that is all white space. Those too are applied to the reply.
        "stop_sequences": Vec::from_iter(request.stops().filter(|stop| !stop.trim().is_empty())),
        "thinking": thinking, "output_config": only_set(json!({ "effort": effort, "format": format })),
        "tools": Vec::from_iter(request.tools.iter().map(tool)), "tool_choice": write_tool_choice(request),
    })
}

fn write_tool_choice(request: &Request) -> Value {
    let mut choice = match &request.tool_choice {
        Some(ToolChoice::None) => return json!({ "type": "none" }),
        Some(ToolChoice::Required) => json!({ "type": "any" }),
        Some(ToolChoice::Tool(name)) => json!({ "type": "tool", "name": name }),
        None if request.one_tool_call => json!({ "type": "auto" }),
        None => return Value::Null,
    };
    if request.one_tool_call {
        choice["disable_parallel_tool_use"] = true.into();
    }
    choice
}

fn write_content(message: &Message) -> Vec<Value> {
    let image = |url: &String| match inline(url) {
        Some((kind, data)) => {
            json!({ "type": "image", "source": { "type": "base64", "media_type": kind, "data": data } })
        }
        None => json!({ "type": "image", "source": { "type": "url", "url": url } }),
    };
    let has_text = !message.content.trim().is_empty() || (message.images.is_empty() && message.tool_calls.is_empty());
    let text = has_text.then(|| json!({ "type": "text", "text": not_empty(&message.content) }));
    text.into_iter().chain(message.images.iter().map(image)).collect()
}

fn write_result(message: &Message) -> Value {
    let content =
        if message.images.is_empty() { json!(not_empty(&message.content)) } else { json!(write_content(message)) };
    let is_error = message.failed.then_some(true);
    only_set(
        json!({ "type": "tool_result", "tool_use_id": message.tool_call_id, "content": content, "is_error": is_error }),
    )
}

fn write_assistant(message: &Message, model: &str) -> Vec<Value> {
    let (mut blocks, mut thinking) = (Vec::new(), "");
    let is_thought = |block: &&Value| word(&block["type"]).ends_with("thinking");
    for thought in message.thoughts_of(model) {
        match thought {
            // A turn may not end on its reasoning.
            Thought::Turn(turn) if read_blocks(turn).matches(message) && turn.last().filter(is_thought).is_none() => {
                return turn.clone();
            }
            Thought::Turn(turn) => {
                blocks.extend(turn.iter().filter(is_thought).filter(|block| block["signature"] != "").cloned())
            }
            Thought::Block(block) => blocks.push(block.clone()),
            Thought::Text(text) => thinking = text,
            Thought::Signature(signature) => {
                blocks.push(
                    json!({ "type": "thinking", "thinking": std::mem::take(&mut thinking), "signature": signature }),
                );
            }
            _ => {}
        }
    }
    blocks.into_iter().chain(write_content(message)).chain(message.tool_calls.iter().map(tool_use)).collect()
}
