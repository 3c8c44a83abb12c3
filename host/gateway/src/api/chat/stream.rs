//! A chat completion as a stream of chunks, and back.

use crate::api::assembler::{Assembler, Progress};
use crate::api::json::{items, word};
use crate::api::raw::End;
use serde_json::{Map, Value, json};

/// The strings that a chunk gives whole, and some servers give again. All others go on from the chunk before.
const WHOLE: [&str; 6] = ["role", "id", "type", "name", "format", "finish_reason"];

#[derive(Default)]
pub struct Stream {
    head: Map<String, Value>,
    choices: Value,
    finished: bool,
}

impl Assembler for Stream {
    fn add(&mut self, chunk: &Value) -> Progress {
        for (name, value) in chunk.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match name.as_str() {
                "choices" => merge(&mut self.choices, value),
                "obfuscation" => {}
                _ => drop(self.head.insert(name.clone(), value.clone())),
            }
        }
        let choice = &chunk["choices"][0];
        if let Some(error) = [&chunk["error"], &choice["error"]].into_iter().find(|error| !error.is_null()) {
            return Progress::Failed(error.clone());
        }
        let stop = word(&choice["finish_reason"]);
        if End::of(stop) == End::Outage {
            return Progress::Failed(json!({ "message": format!("the reply ended with `{stop}`") }));
        }
        self.finished |= !stop.is_empty();
        if self.finished { Progress::Ending } else { Progress::More }
    }

    fn whole(&mut self) -> Value {
        let mut whole = Value::Object(std::mem::take(&mut self.head));
        let finish = |choice: &Value| {
            let mut choice = choice.as_object()?.clone();
            let message = choice.shift_remove("delta").filter(Value::is_object).unwrap_or(json!({}));
            choice.insert("message".into(), message);
            Some(choice)
        };
        whole["choices"] = json!(Vec::from_iter(items(&self.choices).filter_map(finish)));
        whole["object"] = "chat.completion".into();
        whole
    }
}

fn merge(into: &mut Value, delta: &Value) {
    match (into, delta) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => *text += more,
        (Value::Object(fields), Value::Object(more)) => {
            for (name, value) in more {
                let field = fields.entry(name).or_insert(Value::Null);
                match WHOLE.contains(&name.as_str()) {
                    true if field.is_null() || !word(value).is_empty() => *field = value.clone(),
                    true => {}
                    false => merge(field, value),
                }
            }
        }
        (Value::Array(list), Value::Array(more)) => {
            for item in more {
                // Some servers number all tool calls 0, and tell them apart by their ids.
                let fits = |key: &str, earlier: &Value| word(&item[key]).is_empty() || earlier[key] == item[key];
                let goes_on = item["index"].is_number() || item.get("delta").or(item.get("function")).is_some();
                let same = |earlier: &&mut Value| {
                    earlier["index"] == item["index"] && fits("id", earlier) && fits("type", earlier)
                };
                match list.iter_mut().rev().filter(|_| goes_on).find(same) {
                    Some(earlier) => merge(earlier, item),
                    None => list.push(item.clone()),
                }
            }
        }
        (into, _) => *into = delta.clone(),
    }
}

pub fn events(whole: Value, with_usage: bool) -> Vec<Value> {
    let Value::Object(mut head) = whole else { return Vec::new() };
    let [choices, usage] = ["choices", "usage"].map(|name| head.shift_remove(name).unwrap_or_default());
    head.insert("object".into(), "chat.completion.chunk".into());
    let chunk = |choices: Value| {
        let mut chunk = Value::Object(head.clone());
        chunk["choices"] = choices;
        chunk
    };
    let mut events = Vec::new();
    for (index, choice) in items(&choices).enumerate() {
        let mut delta = choice["message"].clone();
        let calls = delta.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        for (place, call) in calls.filter_map(Value::as_object_mut).enumerate() {
            call.insert("index".into(), place.into());
        }
        events.push(chunk(
            json!([{ "index": index, "delta": delta, "logprobs": choice["logprobs"], "finish_reason": null }]),
        ));
        events.push(chunk(json!([{ "index": index, "delta": {}, "finish_reason": choice["finish_reason"] }])));
    }
    if with_usage {
        events.push(chunk(json!([])));
        events.last_mut().expect("one was just added")["usage"] = usage;
    }
    events
}
