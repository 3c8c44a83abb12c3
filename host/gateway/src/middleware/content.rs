//! Edits within one entry of a conversation, in any dialect.

use super::items::{CHAT_REASONING, Item, Kind, TEXT_FIELDS, is_media};
use super::source::{CHAT, Dialect, MESSAGES, RESPONSES};
use super::turns;
use crate::api::json::{items, not_empty, only_set, word};
use crate::chat::Role;
use serde_json::{Value, json};

pub const MARK: &str = "cache_control";

/// Gives an item of `entry` another text. Its other parts stay, and so does a cache mark.
pub fn replace(dialect: Dialect, entry: &mut Value, item: &Item, text: &str, drops_media: bool) {
    if let Some(index) = item.block {
        let Some(block) = entry["content"].get_mut(index) else { return };
        match item.kind {
            Kind::Result => replace_content(&mut block["content"], "text", text, drops_media),
            Kind::Message => block["text"] = not_empty(text).into(),
            _ => {
                let mark = block[MARK].take();
                *block = only_set(json!({ "type": "text", "text": "(left out)", MARK: mark }));
            }
        }
        return;
    }
    if dialect == Dialect::Own && drops_media {
        entry["images"] = json!([]);
    }
    let (field, kind) = match (dialect, item.role) {
        (RESPONSES, Role::Tool) => ("output", "input_text"),
        (RESPONSES, Role::Assistant) => ("content", "output_text"),
        (RESPONSES, _) => ("content", "input_text"),
        _ => ("content", "text"),
    };
    replace_content(&mut entry[field], kind, text, drops_media);
}

/// `kind` is the type of a new part of text.
fn replace_content(content: &mut Value, kind: &str, text: &str, drops_media: bool) {
    let Some(parts) = content.as_array_mut() else { return *content = not_empty(text).into() };
    let (mut text, mut mark) = (Some(not_empty(text)), Value::Null);
    parts.retain_mut(|part| {
        let field = TEXT_FIELDS.into_iter().find(|name| part[name].is_string());
        let stays = match (field, text) {
            (Some(field), Some(new)) => {
                TEXT_FIELDS
                    .iter()
                    .filter_map(|name| part.get(name).map(|_| name))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|name| part[name] = "".into());
                (part[field], text) = (new.into(), None);
                true
            }
            (Some(_), None) => false,
            (None, _) => !(drops_media && is_media(part)),
        };
        if !stays && !part[MARK].is_null() {
            mark = part[MARK].take();
        }
        stays
    });
    if let Some(text) = text {
        parts.insert(0, json!({ "type": kind, "text": text }));
    }
    if let Some(last) = parts.last_mut().filter(|last| last.is_object() && !mark.is_null()) {
        last[MARK] = mark;
    }
}

/// Takes the reasoning out of one of the assistant's entries. Says whether anything is left of it.
///
/// In Chat, `blank` is whether a blank takes its place. By default one does, if the entry had the usual field.
pub fn forget(dialect: Dialect, entry: &mut Value, blank: Option<bool>) -> bool {
    match dialect {
        MESSAGES => {
            let blocks = entry["content"].as_array_mut().into_iter();
            blocks.for_each(|blocks| blocks.retain(|block| !word(&block["type"]).ends_with("thinking")));
            return items(&entry["content"]).next().is_some();
        }
        RESPONSES if entry["type"] == "reasoning" => return false,
        RESPONSES => turns::without_id(entry),
        CHAT | Dialect::Own => {
            let calls = entry.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
            calls.filter_map(Value::as_object_mut).for_each(|call| drop(call.shift_remove("thoughts")));
            let Some(fields) = entry.as_object_mut() else { return true };
            let has_blank = blank.unwrap_or(fields.contains_key(CHAT_REASONING[0]));
            fields.retain(|name, _| name != "thoughts" && !CHAT_REASONING.contains(&name.as_str()));
            // DeepSeek and Kimi refuse a turn with tool calls that lacks this field, or has it empty.
            fields.extend(has_blank.then(|| (CHAT_REASONING[0].into(), " ".into())));
        }
    }
    true
}

/// Adds a paragraph to content that is absent, a string, or a list of parts.
pub fn append(content: &mut Value, text: &str) {
    match content {
        Value::Array(parts) => parts.push(json!({ "type": "text", "text": not_empty(text) })),
        Value::String(own) if !own.is_empty() => *own = format!("{own}\n\n{text}"),
        _ => *content = not_empty(text).into(),
    }
}

/// Says whether `content` has a part that takes a mark, and had none there.
pub fn put_mark(content: &mut Value, mark: &Value) -> bool {
    if let Some(text) = content.as_str().filter(|text| !text.is_empty()) {
        *content = json!([{ "type": "text", "text": text }]);
    }
    let mut parts = content.as_array_mut().into_iter().flatten().rev();
    let last = parts.find(|part| part.is_object() && !word(&part["type"]).ends_with("thinking") && part["text"] != "");
    last.filter(|part| part[MARK].is_null()).map(|part| part[MARK] = mark.clone()).is_some()
}
