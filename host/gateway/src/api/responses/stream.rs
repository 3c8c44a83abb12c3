//! A response as a stream of events, and back.

use crate::api::assembler::{Assembler, Progress};
use crate::api::json::{items, word};
use serde_json::{Map, Value, json};

#[derive(Default)]
pub struct Stream {
    response: Map<String, Value>,
    /// The items that are done. Some servers leave them out of their last event.
    output: Vec<Value>,
    /// What came of the item after those, which is paid for even if the stream breaks.
    unfinished: String,
}

impl Assembler for Stream {
    fn add(&mut self, event: &Value) -> Progress {
        if let Some(response) = event["response"].as_object() {
            self.response = response.clone();
        }
        match word(&event["type"]) {
            "response.completed" | "response.incomplete" => return Progress::Ended,
            "response.failed" => return Progress::Failed(event["response"]["error"].clone()),
            "error" => return Progress::Failed(event.get("error").unwrap_or(event).clone()),
            "response.output_item.done" => {
                self.output.push(event["item"].clone());
                self.unfinished.clear();
            }
            _ => self.unfinished += word(&event["delta"]),
        }
        Progress::More
    }

    fn whole(&mut self) -> Value {
        let Self { response, mut output, unfinished } = std::mem::take(self);
        let mut whole = Value::Object(response);
        if items(&whole["output"]).next().is_none() {
            let content = json!([{ "type": "output_text", "text": unfinished }]);
            output.extend(
                (!unfinished.is_empty()).then(|| json!({ "type": "message", "role": "assistant", "content": content })),
            );
            whole["output"] = output.into();
        }
        whole
    }
}

pub fn events(whole: Value) -> Vec<Value> {
    let Some(mut started) = whole.as_object().cloned() else { return Vec::new() };
    let unset = [("status", json!("in_progress")), ("output", json!([])), ("usage", Value::Null)];
    started.extend(unset.map(|(name, value)| (name.into(), value)));
    let mut events = vec![json!({ "type": "response.created", "response": started })];
    for (index, item) in items(&whole["output"]).filter(|item| item.is_object()).enumerate() {
        let (mut empty, inner) = (item.clone(), item_events(item));
        match word(&item["type"]) {
            "message" => empty["content"] = json!([]),
            "function_call" => empty["arguments"] = json!(""),
            _ => {}
        }
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": empty }));
        events.extend(inner.into_iter().map(|mut event| {
            (event["output_index"], event["item_id"]) = (index.into(), item["id"].clone());
            event
        }));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let end = if whole["status"] == "incomplete" { "response.incomplete" } else { "response.completed" };
    events.push(json!({ "type": end, "response": whole }));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

/// What comes between an item's first and last event.
fn item_events(item: &Value) -> Vec<Value> {
    let part = |(index, part): (usize, &Value)| {
        let (text, empty) = (&part["text"], json!({ "type": "output_text", "text": "", "annotations": [] }));
        [
            json!({ "type": "response.content_part.added", "content_index": index, "part": empty }),
            json!({ "type": "response.output_text.delta", "content_index": index, "delta": word(text), "logprobs": [] }),
            json!({ "type": "response.output_text.done", "content_index": index, "text": word(text), "logprobs": [] }),
            json!({ "type": "response.content_part.done", "content_index": index, "part": part }),
        ]
    };
    match word(&item["type"]) {
        "message" => items(&item["content"]).enumerate().flat_map(part).collect(),
        "function_call" => vec![
            json!({ "type": "response.function_call_arguments.delta", "delta": item["arguments"] }),
            json!({ "type": "response.function_call_arguments.done", "name": item["name"], "arguments": item["arguments"] }),
        ],
        _ => Vec::new(),
    }
}
