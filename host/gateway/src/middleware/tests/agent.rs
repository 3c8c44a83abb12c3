//! A scripted agent, with the habits of real ones in each API.

use crate::{Api, Reply, Wire};
use serde_json::{Value, json};

/// Each bit is one habit.
#[derive(Debug, Clone, Copy)]
pub struct Habits(pub u8);

const HAS_SYSTEM: u8 = 1;
/// It marks the cache at its last message, which then has blocks and not a string, as Claude Code does.
const MARKS: u8 = 2;
/// It ends each step with a system message that has an effort, as Claude Code does.
const REMINDS: u8 = 4;
const SENDS_IMAGES: u8 = 8;
/// It declares its tools in the conversation, in a namespace, as Codex does.
const ADDS_TOOLS: u8 = 16;
const INDENTS: u8 = 32;

pub struct Agent {
    api: Api,
    habits: Habits,
    entries: Vec<Value>,
}

impl Agent {
    pub fn new(api: Api, habits: Habits) -> Self {
        let mut agent = Self { api, habits, entries: Vec::new() };
        if api == Api::Responses && agent.has(ADDS_TOOLS) {
            let tools = json!([{ "type": "namespace", "name": "functions", "tools": agent.tools() }]);
            agent.entries.push(json!({ "type": "additional_tools", "role": "developer", "tools": tools }));
        }
        if api == Api::Chat && agent.has(HAS_SYSTEM) {
            agent.entries.push(json!({ "role": "system", "content": "Work." }));
        }
        agent.entries.push(json!({ "role": "user", "content": "Go." }));
        agent.remind();
        agent
    }

    fn has(&self, habit: u8) -> bool {
        self.habits.0 & habit != 0
    }

    fn tools(&self) -> Value {
        let tool = |name| match self.api {
            Api::Chat => json!({ "type": "function", "function": { "name": name } }),
            Api::Responses => json!({ "type": "function", "name": name }),
            Api::Messages => json!({ "name": name, "input_schema": {} }),
        };
        json!(["bash", "browse"].map(tool))
    }

    fn remind(&mut self) {
        if self.api == Api::Messages && self.has(REMINDS) {
            self.entries
                .push(json!({ "role": "system", "content": "Mind it.", "output_config": { "effort": "high" } }));
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let (mut request, mut entries) = (json!({ "model": "main", "tool_choice": "auto" }), self.entries.clone());
        let mark = json!({ "type": "ephemeral" });
        if self.api != Api::Responses || !self.has(ADDS_TOOLS) {
            request["tools"] = self.tools();
        }
        match self.api {
            Api::Responses if self.has(HAS_SYSTEM) => request["instructions"] = "Work.".into(),
            Api::Messages if self.has(MARKS) => {
                let last = &mut entries.last_mut().unwrap()["content"];
                if let Some(text) = last.as_str() {
                    *last = json!([{ "type": "text", "text": text }]);
                }
                last.as_array_mut().unwrap().last_mut().unwrap()["cache_control"] = mark.clone();
                request["tools"][1]["cache_control"] = mark.clone();
                request["system"] = json!([{ "type": "text", "text": "Work.", "cache_control": mark }]);
            }
            Api::Messages if self.has(HAS_SYSTEM) => request["system"] = "Work.".into(),
            _ => {}
        }
        request[if self.api == Api::Responses { "input" } else { "messages" }] = entries.into();
        if self.has(INDENTS) { format!("{request:#}") } else { request.to_string() }.into()
    }

    /// Adds the reply, and a result for each of its calls. Where it has none, a person goes on.
    pub fn hear(&mut self, reply: &Reply) {
        let Some(Wire::Whole(whole)) = &reply.wire else { panic!("a scripted reply is whole") };
        let (text, image) = match self.api {
            Api::Responses => ("input_text", json!({ "type": "input_image", "image_url": "data:," })),
            _ => ("text", json!({ "type": "image", "source": {} })),
        };
        let result = |id: &str| match self.has(SENDS_IMAGES) && self.api != Api::Chat {
            true => json!([{ "type": text, "text": format!("é of {id}") }, image, { "type": text, "text": "more" }]),
            false => json!(format!("Exit code 1\nof {id}, é")),
        };
        let ids = reply.tool_calls.iter().map(|call| call.id.as_str());
        let added: Vec<Value> = match self.api {
            Api::Chat => {
                let results = ids.map(|id| json!({ "role": "tool", "tool_call_id": id, "content": result(id) }));
                [whole["choices"][0]["message"].clone()].into_iter().chain(results).collect()
            }
            Api::Responses => {
                let results =
                    ids.map(|id| json!({ "type": "function_call_output", "call_id": id, "output": result(id) }));
                whole["output"].as_array().unwrap().iter().cloned().chain(results).collect()
            }
            Api::Messages => {
                let results = Vec::from_iter(
                    ids.map(|id| json!({ "type": "tool_result", "tool_use_id": id, "content": result(id) })),
                );
                let answer = (!results.is_empty()).then(|| json!({ "role": "user", "content": results }));
                [json!({ "role": "assistant", "content": whole["content"] })].into_iter().chain(answer).collect()
            }
        };
        self.entries.extend(added);
        self.entries.extend(reply.tool_calls.is_empty().then(|| json!({ "role": "user", "content": "Go on." })));
        self.remind();
    }
}
