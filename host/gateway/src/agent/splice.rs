//! Changes parts of a JSON object, and leaves every other byte as it was.

use crate::body::{Body, Piece};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::HashMap;

/// A JSON object with one field set anew, and every other byte as it was.
pub fn with_field(object: &[u8], name: &str, value: impl FnOnce(Value) -> Value) -> Bytes {
    let fields: HashMap<String, &RawValue> = serde_json::from_slice(object).unwrap_or_default();
    let (start, end, text) = match fields.get(name) {
        Some(old) => {
            let start = old.get().as_ptr().addr() - object.as_ptr().addr();
            (start, start + old.get().len(), value(Value::deserialize(*old).unwrap_or_default()).to_string())
        }
        None => {
            let start = object.iter().position(|byte| *byte == b'{').map_or(0, |brace| brace + 1);
            (start, start, format!("\"{name}\":{}{}", value(Value::Null), if fields.is_empty() { "" } else { "," }))
        }
    };
    [&object[..start], text.as_bytes(), &object[end..]].concat().into()
}

/// `object`, whose parsed form is `body`, as [`Body::rewritten`] changes that.
pub fn rewritten(object: &[u8], body: &Body, fields: &[(&str, Value)], entries: Option<(&str, &[Piece])>) -> Bytes {
    let own: HashMap<String, &RawValue> = serde_json::from_slice(object).unwrap_or_default();
    let mut in_order = Vec::from_iter(own.iter().map(|(name, raw)| (name.as_str(), Some(raw.get()))));
    in_order.sort_by_key(|(_, raw)| raw.map(str::as_ptr));
    let named = fields.iter().map(|(name, _)| *name).chain(entries.map(|(name, _)| name));
    in_order.extend(named.filter(|name| !own.contains_key(*name)).map(|name| (name, None)));

    let mut text = String::with_capacity(object.len());
    for (name, raw) in in_order {
        let new = fields.iter().find(|(own, _)| *own == name).map(|(_, value)| value);
        if new.is_some_and(Value::is_null) {
            continue;
        }
        text += &format!("{}{}:", if text.is_empty() { "{" } else { "," }, Value::from(name));
        match (new, entries.filter(|(own, _)| *own == name)) {
            (Some(value), _) => text += &value.to_string(),
            (_, Some((_, pieces))) => {
                let old: Vec<&RawValue> = serde_json::from_str(raw.unwrap_or_default()).unwrap_or_default();
                text.push('[');
                for (at, piece) in pieces.iter().enumerate() {
                    text += if at > 0 { "," } else { "" };
                    match piece {
                        Piece::Same(index) if *index < old.len() => text += old[*index].get(),
                        Piece::Same(index) => text += &body.entry(name, *index).to_string(),
                        Piece::New(entry) => text += &entry.to_string(),
                    }
                }
                text.push(']');
            }
            _ => text += raw.unwrap_or_default(),
        }
    }
    (if text.is_empty() { "{}".into() } else { text + "}" }).into()
}
