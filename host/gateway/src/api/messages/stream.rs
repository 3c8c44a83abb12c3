//! A Messages reply as a stream of events, and back.

use crate::api::assembler::{Assembler, Progress};
use crate::api::json::{items, word};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const PARTIAL: &str = "partial_json";

#[derive(Default)]
pub struct Stream {
    message: Map<String, Value>,
    usage: Map<String, Value>,
    blocks: BTreeMap<u64, Map<String, Value>>,
    ending: bool,
}

fn set_fields(object: &Value) -> impl Iterator<Item = (String, Value)> {
    let fields = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (name.clone(), value.clone()))
}

impl Assembler for Stream {
    fn add(&mut self, event: &Value) -> Progress {
        let index = event["index"].as_u64().unwrap_or(0);
        match word(&event["type"]) {
            "error" => return Progress::Failed(event["error"].clone()),
            "message_stop" => return Progress::Ended,
            "message_start" => {
                self.message = event["message"].as_object().cloned().unwrap_or_default();
                // Its count of output is only of the first tokens.
                self.usage.extend(set_fields(&event["message"]["usage"]).filter(|(name, _)| name != "output_tokens"));
            }
            "content_block_start" => {
                self.blocks.insert(index, event["content_block"].as_object().cloned().unwrap_or_default());
            }
            "content_block_delta" => add_delta(self.blocks.entry(index).or_default(), &event["delta"]),
            "content_block_stop" if event["incomplete"] == true => drop(self.blocks.remove(&index)),
            "message_delta" => {
                let beside = set_fields(event).filter(|(name, _)| !matches!(name.as_str(), "type" | "delta"));
                self.message.extend(beside.chain(set_fields(&event["delta"])));
                self.usage.extend(set_fields(&event["usage"]));
                self.ending |= event["delta"]["stop_reason"].is_string();
            }
            _ => {}
        }
        if self.ending { Progress::Ending } else { Progress::More }
    }

    fn whole(&mut self) -> Value {
        let finish = |mut block: Map<String, Value>| {
            if let Some(Value::String(text)) = block.shift_remove(PARTIAL).filter(|text| *text != "") {
                block.insert("input".into(), serde_json::from_str(&text).unwrap_or(text.into()));
            }
            Value::Object(block)
        };
        let Self { mut message, usage, blocks, .. } = std::mem::take(self);
        message.insert("content".into(), blocks.into_values().map(finish).collect());
        message.insert("usage".into(), usage.into());
        message.into()
    }
}

fn add_delta(block: &mut Map<String, Value>, delta: &Value) {
    for (name, value) in set_fields(delta).filter(|(name, _)| !matches!(name.as_str(), "type" | "estimated_tokens")) {
        match (name.as_str(), block.get_mut(if name == "citation" { "citations" } else { &name })) {
            ("text" | "thinking" | PARTIAL, Some(Value::String(text))) => *text += word(&value),
            ("citation", Some(Value::Array(citations))) => citations.push(value),
            ("citation", _) => drop(block.insert("citations".into(), json!([value]))),
            _ => drop(block.insert(name, value)),
        }
    }
}

pub fn events(whole: Value) -> Vec<Value> {
    let Value::Object(mut message) = whole else { return Vec::new() };
    let mut take = |name: &str, rest: Value| message.insert(name.into(), rest).unwrap_or_default();
    let content = take("content", json!([]));
    let end = ["stop_reason", "stop_sequence", "stop_details"].map(|name| (name, take(name, Value::Null)));
    let last = json!({ "type": "message_delta", "delta": Value::from_iter(end), "usage": message.get("usage") });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, mut block) in items(&content).filter(|block| block.is_object()).cloned().enumerate() {
        let mut take = |name: &str, rest: Value| block.get_mut(name).map(|value| std::mem::replace(value, rest));
        let text = |input: Value| input.as_str().map_or_else(|| input.to_string(), str::to_owned);
        let deltas = [
            take("text", json!("")).map(|text| json!({ "type": "text_delta", "text": text })),
            take("thinking", json!("")).map(|text| json!({ "type": "thinking_delta", "thinking": text })),
            take("signature", json!("")).map(|text| json!({ "type": "signature_delta", "signature": text })),
            take("input", json!({})).map(|input| json!({ "type": "input_json_delta", PARTIAL: text(input) })),
        ];
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        let deltas = deltas.into_iter().flatten();
        events.extend(deltas.map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.extend([last, json!({ "type": "message_stop" })]);
    events
}
