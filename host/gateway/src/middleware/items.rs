//! Reads one entry of a conversation, in any dialect, as items: messages, reasoning, tool calls and their results.

use super::source::{CHAT, Dialect, MESSAGES, RESPONSES};
use crate::api::json::{items, tool_call, word};
use crate::api::{ATTRIBUTION, client_call, flat_name};
use crate::chat::Role;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::sync::{Arc, LazyLock};

/// The fields of a Chat message in which servers hand reasoning out, and take it back.
pub const CHAT_REASONING: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"];
/// The fields of a part that hold its text.
pub const TEXT_FIELDS: [&str; 3] = ["text", "stdout", "stderr"];
const MEDIA: [&str; 7] = ["image", "image_url", "input_image", "document", "file", "input_file", "input_audio"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Message,
    Reasoning,
    Call,
    Result,
    /// What only the provider understands, such as a search that it ran.
    Other,
}

#[derive(Debug, Clone)]
pub struct Item {
    pub role: Role,
    pub kind: Kind,
    /// For one block of a Messages turn, its index. Any other item stands for all of its entry's content.
    pub block: Option<usize>,
    pub text: Arc<str>,
    /// In characters. Reasoning that is sealed has more than its text.
    pub size: usize,
    /// Images and files.
    pub media: usize,
    /// Of a call, or of the call that a result answers.
    pub call_id: String,
    pub tool: String,
    pub failed: bool,
    pub digest: [u8; 32],
}

impl Item {
    pub fn new(role: Role, kind: Kind, text: &str) -> Self {
        Self {
            role,
            kind,
            block: None,
            text: text.into(),
            size: text.chars().count(),
            media: 0,
            call_id: String::new(),
            tool: String::new(),
            failed: false,
            digest: Sha256::digest(text.trim()).into(),
        }
    }

    /// `content` is a string, or a list of parts.
    fn of_content(role: Role, kind: Kind, content: &Value) -> Self {
        let media = items(content).filter(|part| is_media(part)).count();
        if let Some(text) = content.as_str() {
            return Self::new(role, kind, text);
        }
        let texts = items(content).flat_map(|part| TEXT_FIELDS.iter().filter_map(|name| part[name].as_str()));
        Self { media, ..Self::new(role, kind, &Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n")) }
    }

    fn call(id: &Value, tool: &str, arguments: &Value) -> Self {
        let text = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        Self { call_id: word(id).into(), tool: tool.into(), ..Self::new(Role::Assistant, Kind::Call, &text) }
    }

    fn result(id: &Value, content: &Value, says_failed: bool) -> Self {
        let item = Self::of_content(Role::Tool, Kind::Result, content);
        Self { call_id: word(id).into(), failed: exit_code(&item.text, says_failed) != 0, ..item }
    }

    /// `sealed` is the length of its encrypted form, which is Base64 and holds all that `text` may only sum up.
    fn reasoning(text: &str, sealed: usize) -> Self {
        let item = Self::new(Role::Assistant, Kind::Reasoning, text);
        Self { size: item.size.max(sealed / 4 * 3), ..item }
    }

    fn other(role: Role, json: &Value) -> Self {
        Self { text: "".into(), ..Self::new(role, Kind::Other, &json.to_string()) }
    }
}

pub fn tool_name(namespace: &str, tool: &Value) -> Option<String> {
    let name = word(&tool.get("function").or(tool.get("custom")).unwrap_or(tool)["name"]);
    (!name.is_empty()).then(|| flat_name(namespace, name))
}

pub fn is_media(part: &Value) -> bool {
    MEDIA.contains(&word(&part["type"]))
}

/// A command's exit code, as Claude Code, Codex, mini-swe-agent and their like give it near the start of its result.
pub fn exit_code(result: &str, says_failed: bool) -> i32 {
    const HEAD_BYTES: usize = 200;
    static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| {
        let labels = r#"^[Ee]xit code:? |\nProcess exited with code |"returncode": ?|<returncode>|"exit_code": ?"#;
        Regex::new(&format!("(?:{labels})(-?[0-9]+)")).expect("it is a valid pattern")
    });
    let head = &result[..result.floor_char_boundary(HEAD_BYTES)];
    let found = (head.contains("xit") || head.contains("returncode")).then(|| EXIT_CODE.captures(head)).flatten();
    found.and_then(|found| found[1].parse().ok()).unwrap_or(says_failed.into())
}

/// The system text that a request holds beside its conversation: one string, or blocks.
pub fn read_system<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<Item> {
    let read = |(index, value): (usize, &Value)| {
        let text = value.as_str().or(value["text"].as_str()).filter(|text| !text.starts_with(ATTRIBUTION))?;
        Some(Item { block: value.is_object().then_some(index), ..Item::new(Role::System, Kind::Message, text) })
    };
    values.enumerate().filter_map(read).collect()
}

/// Who speaks in an entry, and its items.
pub fn read_entry(dialect: Dialect, entry: &Value) -> (Role, Vec<Item>) {
    let role = match word(&entry["role"]) {
        "system" | "developer" => Role::System,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => Role::User,
    };
    match dialect {
        MESSAGES => (role, read_blocks(role, &entry["content"])),
        RESPONSES => read_response_item(role, entry),
        CHAT | Dialect::Own => (role, read_message(role, entry)),
    }
}

fn read_blocks(role: Role, content: &Value) -> Vec<Item> {
    if content.is_string() {
        return vec![Item::of_content(role, Kind::Message, content)];
    }
    let read = |(index, block): (usize, &Value)| {
        let item = match word(&block["type"]) {
            "text" => Item::new(role, Kind::Message, word(&block["text"])),
            "thinking" => Item::reasoning(word(&block["thinking"]), word(&block["signature"]).len()),
            "redacted_thinking" => Item::reasoning("", word(&block["data"]).len()),
            "tool_use" => Item::call(&block["id"], word(&block["name"]), &block["input"]),
            "tool_result" => Item::result(&block["tool_use_id"], &block["content"], block["is_error"] == true),
            _ if is_media(block) => Item { media: 1, size: 0, ..Item::other(role, block) },
            _ => Item::other(role, block),
        };
        Item { block: Some(index), ..item }
    };
    items(content).enumerate().map(read).collect()
}

fn read_response_item(role: Role, entry: &Value) -> (Role, Vec<Item>) {
    let (role, item) = match word(&entry["type"]) {
        _ if entry.is_string() => (Role::User, Item::of_content(Role::User, Kind::Message, entry)),
        "message" | "" => (role, Item::of_content(role, Kind::Message, &entry["content"])),
        "additional_tools" => return (Role::System, Vec::new()),
        "reasoning" => {
            let texts = items(&entry["summary"]).chain(items(&entry["content"])).map(|part| word(&part["text"]));
            (Role::Assistant, Item::reasoning(&String::from_iter(texts), word(&entry["encrypted_content"]).len()))
        }
        kind if kind.ends_with("_call_output") && !entry["output"].is_object() => {
            (Role::Tool, Item::result(entry.get("call_id").unwrap_or(&entry["id"]), &entry["output"], false))
        }
        kind if kind.ends_with("_output") => (Role::Tool, Item::other(Role::Tool, entry)),
        kind => match client_call(entry) {
            Some(call) => (Role::Assistant, Item::call(&entry["call_id"], &call.name, &call.arguments)),
            None if kind.ends_with("_call") => (Role::Assistant, Item::other(Role::Assistant, entry)),
            None => (Role::System, Item::other(Role::System, entry)),
        },
    };
    (role, vec![item])
}

/// Chat's messages and our own differ only in where they keep reasoning, images and a call's arguments.
fn read_message(role: Role, message: &Value) -> Vec<Item> {
    let images = items(&message["images"]).count();
    if role != Role::Assistant {
        let item = match role {
            Role::Tool => Item::result(&message["tool_call_id"], &message["content"], message["failed"] == true),
            _ => Item::of_content(role, Kind::Message, &message["content"]),
        };
        return vec![Item { media: item.media + images, ..item }];
    }
    let own = std::iter::once(message).chain(items(&message["tool_calls"])).map(|holder| &holder["thoughts"]["parts"]);
    let given = CHAT_REASONING.iter().map(|name| &message[name]);
    let size = |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), |text| text.trim().len());
    let sealed = given.chain(own).filter(|value| value.is_string() || !value[0].is_null()).map(size).max();
    let thought = message["reasoning_content"].as_str().or(message["reasoning"].as_str()).unwrap_or_default();
    let reasoning = sealed.filter(|sealed| *sealed > 0).map(|sealed| Item::reasoning(thought, sealed));
    let said = Some(Item::of_content(role, Kind::Message, &message["content"])).filter(|said| said.size > 0);
    let calls = items(&message["tool_calls"]).map(|call| {
        let tool = call.get("function").or(call.get("custom")).unwrap_or(call);
        // As JSON of ours, so that it is the same however the agent writes it again.
        let read = tool_call(&call["id"], word(&tool["name"]), tool.get("arguments").unwrap_or(&tool["input"]));
        Item::call(&call["id"], &read.name, &read.arguments)
    });
    reasoning.into_iter().chain(said).chain(calls).collect()
}

#[cfg(test)]
mod tests {
    use super::exit_code;

    #[test]
    fn an_exit_code_is_read_as_each_agent_writes_it() {
        for (result, failed, expected) in [
            ("Exit code 3\ncat: nope: No such file or directory", true, 3),
            ("Chunk ID: 3be32a\nWall time: 0.0000 seconds\nProcess exited with code 3\nOutput:\n", false, 3),
            ("{\n  \"returncode\": -1,\n  \"output\": \"\"\n}", false, -1),
            ("File does not exist.", true, 1),
            ("the last run gave\nExit code 2", false, 0),
        ] {
            assert_eq!(exit_code(result, failed), expected, "{result}");
        }
    }
}
