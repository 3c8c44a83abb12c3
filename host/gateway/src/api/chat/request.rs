//! A Chat request, read from an agent or written for a server.

use super::reply::tool_calls;
use crate::api::json::{append, items, only_set, opening, result_text, unversioned, word};
use crate::api::reading::Reading;
use crate::api::style::Target;
use crate::chat::{Message, Request, Role, Thought, Tool, ToolCall, ToolChoice};
use crate::provider::Provider;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

/// OpenAI takes no more; the others are applied to the reply.
const MAX_STOPS_SENT: usize = 4;

const CARRIED: &str = "model messages temperature top_p max_tokens max_completion_tokens stop reasoning_effort tools \
                       tool_choice parallel_tool_calls response_format verbosity";
/// These do not change what a model says. A seed is only a hint, and each call gets one of ours.
const HARMLESS: &str = "stream stream_options user metadata store seed service_tier safety_identifier cache_control \
                        prompt_cache_key prompt_cache_options prompt_cache_retention prediction usage";
const DEFAULTS: [(&str, f64); 3] = [("n", 1.0), ("frequency_penalty", 0.0), ("presence_penalty", 0.0)];

pub fn read_request(body: &Value) -> Reading {
    let mut reading = Reading::default();
    reading.expect_only(body, &format!("{CARRIED} {HARMLESS}"));
    reading.lost.retain(|name| !DEFAULTS.iter().any(|(own, usual)| own == name && body[own].as_f64() == Some(*usual)));
    let limit = &body["max_completion_tokens"];
    reading.read_sampling(body, if limit.is_null() { &body["max_tokens"] } else { limit });
    reading.read_effort(&body["reasoning_effort"]);
    reading.read_format(&body["response_format"]);
    for message in items(&body["messages"]) {
        let message = read_message(message, &mut reading);
        reading.request.messages.push(message);
    }
    for tool in items(&body["tools"]) {
        match tool.get("function") {
            Some(function) => reading.request.tools.push(Tool::read(function, &function["parameters"])),
            None => reading.lose(word(&tool["type"])),
        }
    }
    reading.read_tool_choice(&body["tool_choice"]);
    let request = &mut reading.request;
    request.stop = items(&body["stop"]).chain([&body["stop"]]).filter_map(Value::as_str).map(String::from).collect();
    request.one_tool_call = body["parallel_tool_calls"] == false;
    request.verbosity = body["verbosity"].as_str().map(String::from);
    reading
}

fn read_message(given: &Value, reading: &mut Reading) -> Message {
    let role = match word(&given["role"]) {
        "system" | "developer" => Role::System,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => Role::User,
    };
    let mut message = Message::new(role, word(&given["content"]));
    for part in items(&given["content"]) {
        match word(&part["type"]) {
            kind @ ("text" | "refusal") => append(&mut message, word(&part[kind])),
            "image_url" => message.images.push(word(part["image_url"].get("url").unwrap_or(&part["image_url"])).into()),
            other => reading.lose(other),
        }
    }
    message.tool_calls = tool_calls(given);
    message.tool_call_id = (role == Role::Tool).then(|| word(&given["tool_call_id"]).into());
    message
}

impl Tool {
    pub(in crate::api) fn read(tool: &Value, schema: &Value) -> Self {
        Self {
            name: word(&tool["name"]).into(),
            description: word(&tool["description"]).into(),
            parameters: if schema.is_null() { json!({ "type": "object", "properties": {} }) } else { schema.clone() },
            strict: tool["strict"] == true,
        }
    }
}

impl Reading {
    /// As any of the three APIs writes it.
    pub(in crate::api) fn read_tool_choice(&mut self, choice: &Value) {
        let name = choice.get("function").unwrap_or(choice)["name"].as_str();
        self.request.tool_choice = match (choice.as_str().or(choice["type"].as_str()), name) {
            (_, Some(name)) => Some(ToolChoice::Tool(name.into())),
            (Some("none"), _) => Some(ToolChoice::None),
            (Some("required" | "any"), _) => Some(ToolChoice::Required),
            (Some("auto") | None, _) => None,
            _ => return self.lose("tool_choice"),
        };
    }
}

pub fn provider_tools(body: &Map<String, Value>) -> BTreeSet<String> {
    let field = |name: &str| body.get(name).unwrap_or(&Value::Null);
    let typed = items(field("tools")).map(|tool| word(&tool["type"]));
    let named = typed.filter(|kind| !matches!(*kind, "function" | "custom" | "")).map(unversioned);
    let searches =
        !field("web_search_options").is_null() || items(field("plugins")).any(|plugin| plugin["id"] == "web");
    named.chain(searches.then(|| "web_search".into())).collect()
}

pub fn write_request(request: &Request, Target { config, style, seed }: &Target) -> Value {
    let mut messages = write_messages(request, &config.identity(), style.one_system);
    // A server that hands out this field may refuse a call of a tool that lacks it.
    let has_blanks = style.blank_reasoning || messages.iter().any(|message| message["reasoning_content"].is_string());
    let calling = messages.iter_mut().filter(|message| has_blanks && !message["tool_calls"].is_null());
    calling
        .filter(|message| message["reasoning_content"].is_null())
        .for_each(|it| it["reasoning_content"] = " ".into());
    let is_router = config.provider() == Provider::OpenRouter;
    if let Some(last) = messages.last_mut().filter(|_| is_router && config.name.contains("claude") && request.goes_on())
    {
        mark_cache(last);
    }
    let tool_choice = request.tool_choice.as_ref().map(|choice| match choice {
        ToolChoice::Tool(name) => json!({ "type": "function", "function": { "name": name } }),
        named => json!(named),
    });
    let format = request.schema.as_ref().map(|schema| match *schema == json!({}) {
        true => json!({ "type": "json_object" }),
        false => json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } }),
    });
    let limit = if style.completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    json!({
        "model": config.name, "messages": messages, "stream": false, "seed": seed,
        "temperature": request.temperature, "top_p": request.top_p, limit: request.max_tokens,
        "stop": Vec::from_iter(request.stops().take(MAX_STOPS_SENT)),
        "reasoning_effort": request.reasoning.filter(|_| !is_router),
        "reasoning": request.reasoning.filter(|_| is_router).map(|effort| json!({ "effort": effort })),
        "tools": Vec::from_iter(request.tools.iter().map(tool_json)), "tool_choice": tool_choice,
        "parallel_tool_calls": request.one_tool_call.then_some(false),
        "response_format": format, "verbosity": request.verbosity,
    })
}

fn write_messages(request: &Request, model: &str, one_system: bool) -> Vec<Value> {
    let (system, rest) = if one_system { opening(&request.messages) } else { (None, &request.messages[..]) };
    let mut written = Vec::from_iter(system.map(|text| json!({ "role": "system", "content": text })));
    let image = |url: &String| json!({ "type": "image_url", "image_url": { "url": url } });
    for turn in rest.chunk_by(|a, b| (a.role, b.role) == (Role::Tool, Role::Tool)) {
        for message in turn {
            written.push(match message.role {
                Role::Assistant => write_assistant(message, model),
                Role::Tool => {
                    json!({ "role": "tool", "tool_call_id": message.tool_call_id, "content": result_text(message) })
                }
                Role::System if !one_system => json!({ "role": "system", "content": message.content }),
                _ if message.images.is_empty() => json!({ "role": "user", "content": message.content }),
                _ => {
                    let text = [json!({ "type": "text", "text": message.content })];
                    json!({ "role": "user", "content": Vec::from_iter(text.into_iter().chain(message.images.iter().map(image))) })
                }
            });
        }
        // A tool's message takes only text, so its images follow the results.
        let results = turn.iter().filter(|message| message.role == Role::Tool);
        let images: Vec<Value> = results.flat_map(|message| &message.images).map(image).collect();
        written.extend((!images.is_empty()).then(|| json!({ "role": "user", "content": images })));
    }
    written
}

fn write_assistant(message: &Message, model: &str) -> Value {
    let call = |call: &ToolCall| {
        let function = json!({ "name": call.name, "arguments": call.argument_object().to_string() });
        let mut written = json!({ "id": call.id, "type": "function", "function": function });
        for thought in call.thoughts.iter().filter(|thoughts| thoughts.model == model).flat_map(|own| &own.parts) {
            if let Thought::CallFields(fields) = thought {
                fields.iter().for_each(|(name, value)| written[name] = value.clone());
            }
        }
        written
    };
    let calls = Vec::from_iter(message.tool_calls.iter().map(call));
    let mut written = json!({ "role": "assistant", "content": message.content, "tool_calls": calls });
    let mut details = Vec::new();
    for thought in message.thoughts_of(model) {
        match thought {
            Thought::Text(text) => written["reasoning_content"] = json!(text),
            Thought::Block(block) => details.push(block),
            Thought::Fields(fields) => fields.iter().for_each(|(name, value)| written[name] = value.clone()),
            _ => {}
        }
    }
    written["reasoning_details"] = json!(details);
    only_set(written)
}

/// Claude caches only on request, through OpenRouter as elsewhere.
fn mark_cache(message: &mut Value) {
    if let Some(text) = message["content"].as_str().filter(|text| !text.is_empty()) {
        message["content"] = json!([{ "type": "text", "text": text }]);
    }
    if let Some(part) = message["content"].as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = json!({ "type": "ephemeral" });
    }
}

pub fn tool_json(Tool { name, description, parameters, strict }: &Tool) -> Value {
    let mut function = json!({ "name": name, "description": description, "parameters": parameters });
    if *strict {
        function["strict"] = true.into();
    }
    json!({ "type": "function", "function": function })
}
