//! Small readers and writers of JSON that the APIs share.

use super::reading::Reading;
use crate::chat::{Effort, Message, Role, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

/// Stands for an empty message, which Anthropic and Gemini refuse.
const EMPTY: &str = "(empty)";

/// The items of an array; of anything else, none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string; of anything else, an empty one.
pub fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// `object` without its nulls, empty lists and empty objects.
pub fn only_set(mut object: Value) -> Value {
    let is_set = |value: &Value| !value.is_null() && *value != json!([]) && *value != json!({});
    object.as_object_mut().expect("written as an object").retain(|_, value| is_set(value));
    object
}

pub fn not_empty(text: &str) -> &str {
    if text.trim().is_empty() { EMPTY } else { text }
}

/// A tool's result for an API that has no place to say that it failed.
pub fn result_text(message: &Message) -> String {
    format!("{}{}", if message.failed { "Error: " } else { "" }, message.content)
}

/// The media type and the Base64 of a `data:` URL.
pub fn inline(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}

/// Arguments that are not JSON, as after a cut, are kept as text.
pub fn tool_call(id: &Value, name: &str, arguments: &Value) -> ToolCall {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    ToolCall { id: word(id).into(), name: name.into(), arguments: parsed.unwrap_or(arguments.clone()), thoughts: None }
}

/// The system text that opens a conversation, and the messages after it.
pub fn opening(messages: &[Message]) -> (Option<String>, &[Message]) {
    let (system, rest) = messages.split_at(messages.iter().take_while(|each| each.role == Role::System).count());
    let texts: Vec<&str> = system.iter().map(|each| each.content.as_str()).collect();
    (Some(texts.join("\n\n")).filter(|text| !text.trim().is_empty()), rest)
}

/// Adds a turn, or adds its parts to the last one if that has the same role. `key` holds a turn's parts.
pub fn push_turn(turns: &mut Vec<Value>, role: &str, key: &str, parts: Vec<Value>) {
    match turns.last_mut().filter(|last| last["role"] == role).and_then(|last| last[key].as_array_mut()) {
        Some(earlier) => earlier.extend(parts),
        None => turns.push(json!({ "role": role, key: parts })),
    }
}

/// `web_search_20250305` and `web_search_preview` are both `web_search`.
pub fn unversioned(tool: &str) -> String {
    let words =
        tool.split('_').take_while(|word| *word != "preview" && !word.starts_with(|c: char| c.is_ascii_digit()));
    words.collect::<Vec<_>>().join("_")
}

impl Reading {
    /// Notes each field of `object` that is set and is not among `known`, which are words with spaces between.
    pub(super) fn expect_only(&mut self, object: &Value, known: &str) {
        let is_set =
            |value: &Value| !(value.is_null() || *value == false || *value == json!([]) || *value == json!({}));
        for (name, value) in object.as_object().into_iter().flatten() {
            if is_set(value) && !known.split_whitespace().any(|known| known == name) {
                self.lose(name);
            }
        }
    }

    pub(super) fn lose(&mut self, name: &str) {
        self.lost.insert(if name.is_empty() { "a part with no type" } else { name }.into());
    }

    pub(super) fn read_effort(&mut self, level: &Value) {
        match Option::<Effort>::deserialize(level) {
            Ok(effort) => self.request.reasoning = effort.or(self.request.reasoning),
            Err(_) => self.lose("effort"),
        }
    }

    /// What all three APIs name alike, and the limit on the reply's tokens.
    pub(super) fn read_sampling(&mut self, body: &Value, max_tokens: &Value) {
        self.request.temperature = body["temperature"].as_f64();
        self.request.top_p = body["top_p"].as_f64();
        self.request.max_tokens = max_tokens.as_u64().and_then(|most| most.try_into().ok());
    }

    /// OpenAI's `response_format` or `text.format`, or Anthropic's `output_config.format`.
    pub(super) fn read_format(&mut self, format: &Value) {
        match word(&format["type"]) {
            "json_schema" => self.request.schema = Some(format.get("json_schema").unwrap_or(format)["schema"].clone()),
            "json_object" => self.request.schema = Some(json!({})),
            "text" | "" => {}
            other => self.lose(other),
        }
    }
}

/// Adds a block of text to a message.
pub fn append(message: &mut Message, text: &str) {
    if !message.content.is_empty() {
        message.content.push('\n');
    }
    message.content += text;
}
