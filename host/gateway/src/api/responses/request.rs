//! A Responses request, read from an agent or written for a server.

use super::reply::{client_call, flat_name, read_items};
use super::tools::offered;
use crate::api::json::{append, items, only_set, result_text, unversioned, word};
use crate::api::reading::Reading;
use crate::api::style::Target;
use crate::chat::{Message, Request, Role, Thought, Tool, ToolCall, ToolChoice};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const CARRIED: &str =
    "model input instructions max_output_tokens temperature top_p reasoning text tools tool_choice parallel_tool_calls";
/// These do not change what a model says.
const HARMLESS: &str = "stream stream_options store include user metadata client_metadata service_tier \
                        safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention";
/// The tools that the agent runs, or that only search its own list of tools.
const CLIENT_TOOLS: [&str; 9] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "computer",
    "computer_use",
    "tool_search",
    "clock",
];
/// OpenAI takes no lower limit.
const LEAST_OUTPUT: u32 = 16;

pub fn read_request(body: &Value) -> Reading {
    let mut reading = Reading::default();
    reading.expect_only(body, &format!("{CARRIED} {HARMLESS}"));
    reading.lost.retain(|name| name != "truncation" || body[name] != "disabled");
    reading.expect_only(&body["reasoning"], "effort summary generate_summary context");
    reading.read_sampling(body, &body["max_output_tokens"]);
    reading.read_effort(&body["reasoning"]["effort"]);
    reading.read_format(&body["text"]["format"]);
    let opening = [(Role::System, &body["instructions"]), (Role::User, &body["input"])];
    let opening = opening.into_iter().filter(|(_, text)| !word(text).is_empty());
    reading.request.messages.extend(opening.map(|(role, text)| Message::new(role, word(text))));
    items(&body["input"]).for_each(|item| read_item(item, &mut reading));
    for (namespace, tool) in offered(&body["tools"], &body["input"]) {
        let name = flat_name(namespace, word(&tool["name"]));
        match word(&tool["type"]) {
            "function" => reading.request.tools.push(Tool { name, ..Tool::read(tool, &tool["parameters"]) }),
            "custom" => reading.lose(&format!("custom tool {name}")),
            other => reading.lose(other),
        }
    }
    reading.read_tool_choice(&body["tool_choice"]);
    reading.request.one_tool_call = body["parallel_tool_calls"] == false;
    reading.request.verbosity = body["text"]["verbosity"].as_str().map(String::from);
    reading
}

fn read_item(item: &Value, reading: &mut Reading) {
    let message = match (word(&item["type"]), word(&item["role"])) {
        ("message" | "", "system" | "developer") => read_content(Role::System, &item["content"], reading),
        ("message" | "", "assistant") => read_content(Role::Assistant, &item["content"], reading),
        ("message" | "", _) => read_content(Role::User, &item["content"], reading),
        // Only the model that had it can read the reasoning.
        ("reasoning" | "additional_tools", _) => return,
        (kind, _) if kind.ends_with("_call_output") => {
            let result = read_content(Role::Tool, &item["output"], reading);
            Message { tool_call_id: Some(word(item.get("call_id").unwrap_or(&item["id"])).into()), ..result }
        }
        (kind, _) => match client_call(item) {
            Some(call) => Message { tool_calls: vec![call], ..Message::new(Role::Assistant, "") },
            None => return reading.lose(kind),
        },
    };
    // One turn of the assistant's is several items.
    match reading.request.messages.last_mut() {
        Some(last) if (last.role, message.role) == (Role::Assistant, Role::Assistant) => {
            last.content += &message.content;
            last.tool_calls.extend(message.tool_calls);
        }
        _ => reading.request.messages.push(message),
    }
}

fn read_content(role: Role, content: &Value, reading: &mut Reading) -> Message {
    let mut message = Message::new(role, word(content));
    for part in items(content) {
        match word(&part["type"]) {
            "input_text" | "output_text" | "text" => append(&mut message, word(&part["text"])),
            "refusal" => append(&mut message, word(&part["refusal"])),
            "input_image" if part["image_url"].is_string() => message.images.push(word(&part["image_url"]).into()),
            // What the tool `shell` printed.
            "" if part["stdout"].is_string() => {
                append(&mut message, &format!("{}{}", word(&part["stdout"]), word(&part["stderr"])))
            }
            other => reading.lose(other),
        }
    }
    message
}

pub fn provider_tools(body: &Map<String, Value>) -> BTreeSet<String> {
    let field = |name: &str| body.get(name).unwrap_or(&Value::Null);
    let is_local = |tool: &Value| tool["type"] == "shell" && matches!(word(&tool["environment"]["type"]), "" | "local");
    let tools = offered(field("tools"), field("input")).filter(|(_, tool)| !is_local(tool));
    tools
        .map(|(_, tool)| unversioned(word(&tool["type"])))
        .filter(|kind| !CLIENT_TOOLS.contains(&kind.as_str()))
        .collect()
}

pub fn write_request(request: &Request, Target { config, style, .. }: &Target) -> Value {
    let model = config.identity();
    let write = |message: &Message| match message.role {
        Role::Assistant => write_assistant(message, &model),
        Role::Tool => {
            let output = write_content(&result_text(message), &message.images);
            vec![json!({ "type": "function_call_output", "call_id": message.tool_call_id, "output": output })]
        }
        role => vec![json!({ "role": role, "content": write_content(&message.content, &message.images) })],
    };
    // Left out, `strict` would be on, and make every argument a required one.
    let tool = |Tool { name, description, parameters, strict }: &Tool| json!({ "type": "function", "name": name, "description": description, "parameters": parameters, "strict": strict });
    let tool_choice = request.tool_choice.as_ref().map(|choice| match choice {
        ToolChoice::Tool(name) => json!({ "type": "function", "name": name }),
        named => json!(named),
    });
    let format = request.schema.as_ref().map(|schema| match *schema == json!({}) {
        true => json!({ "type": "json_object" }),
        false => json!({ "type": "json_schema", "name": "reply", "schema": schema, "strict": false }),
    });
    json!({
        "model": config.name, "input": Vec::from_iter(request.messages.iter().flat_map(write)), "store": false,
        "include": style.encrypted_reasoning.then_some(["reasoning.encrypted_content"]),
        "temperature": request.temperature, "top_p": request.top_p,
        "max_output_tokens": request.max_tokens.map(|most| most.max(LEAST_OUTPUT)),
        "reasoning": request.reasoning.map(|effort| json!({ "effort": effort })),
        "tools": Vec::from_iter(request.tools.iter().map(tool)), "tool_choice": tool_choice,
        "parallel_tool_calls": request.one_tool_call.then_some(false),
        "text": only_set(json!({ "format": format, "verbosity": request.verbosity })),
    })
}

fn write_content(text: &str, images: &[String]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let images = images.iter().map(|url| json!({ "type": "input_image", "image_url": url, "detail": "auto" }));
    [json!({ "type": "input_text", "text": text })].into_iter().chain(images).collect()
}

fn write_assistant(message: &Message, model: &str) -> Vec<Value> {
    let mut written = Vec::new();
    for thought in message.thoughts_of(model) {
        let Thought::Turn(turn) = thought else { continue };
        let is_thought = |item: &&Value| item["type"] == "reasoning";
        // Nothing is stored at the provider, so an item that is only an id would not be found there.
        let is_whole = |item: &&Value| {
            !is_thought(item) || item["encrypted_content"].is_string() || items(&item["content"]).next().is_some()
        };
        if read_items(turn).matches(message)
            && turn.last().filter(is_thought).is_none()
            && turn.iter().all(|item| is_whole(&item))
        {
            return turn.clone();
        }
        written.extend(turn.iter().filter(is_thought).filter(is_whole).cloned());
    }
    let call = |call: &ToolCall| {
        let arguments = call.argument_object().to_string();
        json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments })
    };
    let has_text = !message.content.is_empty() || message.tool_calls.is_empty();
    written.extend(has_text.then(|| json!({ "role": "assistant", "content": message.content })));
    written.into_iter().chain(message.tool_calls.iter().map(call)).collect()
}
