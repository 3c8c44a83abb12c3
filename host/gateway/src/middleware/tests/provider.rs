//! A scripted provider. It reads a request by itself, with none of the code under test, and holds it to the real rules.

use crate::protocol::Protocol;
use crate::{Api, Reply, Wire};
use harnest_base::text::digest;
use serde_json::{Value, json};

/// What a reply has in it. One that neither speaks nor calls says that it is done.
#[derive(Debug, Clone)]
pub struct Turn {
    pub reasons: bool,
    pub speaks: bool,
    pub calls: usize,
}

/// One thing that a model reads. Cache marks, and whether a text is a string or a block, are not among them.
#[derive(Debug, Clone, PartialEq)]
pub enum Block {
    Tool(String),
    Text(String, String),
    /// Its signature.
    Reasoning(String),
    Call(String),
    Result(String, String),
    Other(String),
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn parts(content: &Value) -> Vec<Value> {
    content.as_str().map_or_else(|| list(content).to_vec(), |text| vec![json!({ "type": "text", "text": text })])
}

fn flat(content: &Value) -> String {
    parts(content).iter().map(|part| part["text"].as_str().unwrap_or("[image]").to_owned()).collect()
}

fn tools(declared: &Value) -> Vec<Block> {
    let read = |tool: &Value| match tool.get("tools") {
        Some(inner) => tools(inner),
        None => vec![Block::Tool(text(&tool.get("function").unwrap_or(tool)["name"]))],
    };
    list(declared).iter().flat_map(read).collect()
}

fn read_entry(entry: &Value) -> Vec<Block> {
    let role = text(&entry["role"]);
    let block = |part: &Value| match part["type"].as_str().unwrap() {
        "thinking" => Block::Reasoning(text(&part["signature"])),
        "tool_use" => Block::Call(text(&part["id"])),
        "tool_result" => Block::Result(text(&part["tool_use_id"]), flat(&part["content"])),
        _ => Block::Text(role.clone(), flat(&json!([part]))),
    };
    match entry["type"].as_str().unwrap_or(&role) {
        "additional_tools" => tools(&entry["tools"]),
        "reasoning" => vec![Block::Reasoning(text(&entry["encrypted_content"]))],
        "function_call" => vec![Block::Call(text(&entry["call_id"]))],
        "function_call_output" => vec![Block::Result(text(&entry["call_id"]), flat(&entry["output"]))],
        "tool" => vec![Block::Result(text(&entry["tool_call_id"]), flat(&entry["content"]))],
        _ => {
            let reasoning =
                Some(text(&entry["reasoning_content"])).filter(|it| !it.trim().is_empty()).map(Block::Reasoning);
            let effort = entry.get("output_config").map(|config| Block::Other(config.to_string()));
            let calls = list(&entry["tool_calls"]).iter().map(|call| Block::Call(text(&call["id"])));
            reasoning.into_iter().chain(parts(&entry["content"]).iter().map(block)).chain(effort).chain(calls).collect()
        }
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

/// What `model` reads of a request, or the rule that it breaks.
pub fn accept(api: Api, request: &Value, model: &str) -> Result<Vec<Block>, String> {
    let entries = list(request.get("input").unwrap_or(&request["messages"]));
    let system = json!({ "role": "system", "content": request.get("system").unwrap_or(&request["instructions"]) });
    let blocks =
        [tools(&request["tools"]), read_entry(&system), entries.iter().flat_map(read_entry).collect()].concat();
    require(request["tools"] != json!([]), "a list of tools is empty")?;
    require(request.to_string().matches("cache_control").count() <= 4, "more than four cache marks")?;
    require(
        !entries.iter().any(|entry| entry["content"] == json!([]) || entry["tools"] == json!([])),
        "an entry is empty",
    )?;

    let (mut open, mut is_answering) = (Vec::new(), false);
    for (index, block) in blocks.iter().enumerate() {
        match block {
            Block::Result(id, _) => {
                open.remove(open.iter().position(|call| *call == id).ok_or("a result has no call")?);
                is_answering = !open.is_empty();
                continue;
            }
            Block::Call(id) if !is_answering => open.push(id),
            _ => require(open.is_empty(), "a call has no result right after it")?,
        }
        match block {
            Block::Text(_, text) if api == Api::Messages => require(!text.trim().is_empty(), "a text is empty")?,
            Block::Reasoning(signature) => {
                require(signature.starts_with(model), "reasoning is another model's")?;
                let is_bound = api != Api::Messages || is_bound(signature, &blocks[..index]);
                require(is_bound, "reasoning is bound to another conversation")?;
            }
            _ => {}
        }
    }
    require(open.is_empty(), "a call has no result")?;
    require(entries.last().is_some_and(|last| last["role"] != "assistant"), "it ends on the assistant")?;
    entries
        .iter()
        .enumerate()
        .try_for_each(|(index, entry)| check_place(api, entry, &entries[..index], entries.get(index + 1)))?;
    Ok(blocks)
}

fn check_place(api: Api, entry: &Value, before: &[Value], next: Option<&Value>) -> Result<(), String> {
    let previous = before.last().unwrap_or(&Value::Null);
    match (api, entry["id"].as_str().and_then(|id| id.split_once("_after_"))) {
        (Api::Responses, Some((_, reasoning))) => {
            require(before.iter().any(|item| item["id"] == reasoning), "an item has its id, and lacks its reasoning")
        }
        (Api::Responses, _) if entry["type"] == "reasoning" => {
            require(next.is_some_and(|next| next["id"].is_string()), "reasoning lacks the item after it")
        }
        (Api::Messages, _) if entry["role"] == "system" => {
            let is_placed = previous["role"] != "assistant" && next.is_none_or(|next| next["role"] != "user");
            require(is_placed, "a system message is not between the user and the assistant")
        }
        (Api::Chat, _) => {
            require(entry["role"] != "system" || before.is_empty(), "a template takes only one system message")?;
            require(entry["role"] != "user" || previous["role"] != "user", "a template takes no two of the user's")?;
            require(
                entry["tool_calls"].is_null() || entry["reasoning_content"].is_string(),
                "a call lacks `reasoning_content`",
            )
        }
        _ => Ok(()),
    }
}

/// A digest of all but the reasoning, and the name of the last reasoning.
fn binding(before: &[Block]) -> (String, &str) {
    let (reasoning, rest): (Vec<_>, Vec<_>) = before.iter().partition(|block| matches!(block, Block::Reasoning(_)));
    let last =
        if let Some(Block::Reasoning(signature)) = reasoning.last() { signature.split(' ').next() } else { None };
    (digest(format!("{rest:?}")), last.unwrap_or("none"))
}

/// Reasoning may have gone from the start, and not from between.
fn is_bound(signature: &str, before: &[Block]) -> bool {
    let ((prefix, last), signed) = (binding(before), Vec::from_iter(signature.split(' ')));
    signed[1] == prefix && (last == "none" || signed[2] == last)
}

pub fn reply(api: Api, read: &[Block], model: &str, turn: &Turn, number: usize) -> Reply {
    let (prefix, last) = binding(read);
    let signature = turn.reasons.then(|| format!("{model}-{number} {prefix} {last}"));
    let said =
        (turn.speaks || turn.calls == 0).then(|| if turn.speaks { format!("Step {number}.") } else { "Done.".into() });
    let ids = Vec::from_iter((0..turn.calls).map(|call| format!("call_{number}_{call}")));
    let whole = match api {
        Api::Chat => {
            let call = |id| json!({ "id": id, "type": "function", "function": { "name": "bash", "arguments": "{}" } });
            let mut message =
                json!({ "role": "assistant", "content": said, "reasoning_content": signature.unwrap_or_default() });
            if !ids.is_empty() {
                message["tool_calls"] = ids.iter().map(call).collect();
            }
            json!({ "choices": [{ "message": message }] })
        }
        Api::Responses => {
            let id = |own: &str| if turn.reasons { format!("{own}_after_rs{number}") } else { own.into() };
            let reasoning = signature
                .map(|it| json!({ "type": "reasoning", "id": format!("rs{number}"), "encrypted_content": it }));
            let content = said.map(|text| json!([{ "type": "output_text", "text": text }]));
            let said =
                content.map(|it| json!({ "type": "message", "id": id("msg"), "role": "assistant", "content": it }));
            let call = |call: &String| json!({ "type": "function_call", "id": id(call), "call_id": call, "name": "bash", "arguments": "{}" });
            json!({ "output": Vec::from_iter(reasoning.into_iter().chain(said).chain(ids.iter().map(call))) })
        }
        Api::Messages => {
            let reasoning = signature.map(|it| json!({ "type": "thinking", "thinking": "", "signature": it }));
            let said = said.map(|text| json!({ "type": "text", "text": text }));
            let call = |id| json!({ "type": "tool_use", "id": id, "name": "bash", "input": {} });
            json!({ "content": Vec::from_iter(reasoning.into_iter().chain(said).chain(ids.iter().map(call))) })
        }
    };
    let reply = Protocol::Api(api).read_reply(&whole).unwrap().into_plain_reply(0.0, || 100);
    Reply { wire: Some(Wire::Whole(whole)), ..reply }
}
