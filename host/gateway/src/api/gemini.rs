//! Gemini's `generateContent`.

use super::json::{count, inline, items, not_empty, only_set, opening, push_turn, tool_call, word};
use super::raw::{End, RawReply};
use super::style::Target;
use crate::chat::{Effort, Message, Request, Role, Thought, Tool, ToolCall, ToolChoice, Usage};
use serde_json::{Value, json};
use std::collections::HashMap;

const MAX_STOPS_SENT: usize = 5;
const SIGNATURE: &str = "thoughtSignature";

pub fn write_request(request: &Request, Target { config, style, seed }: &Target) -> Value {
    let (system, rest) = opening(&request.messages);
    let names: HashMap<_, _> =
        rest.iter().flat_map(|each| &each.tool_calls).map(|call| (&call.id, &call.name)).collect();
    let mut turns: Vec<Value> = Vec::new();
    for message in rest {
        let mut parts = match (&message.tool_call_id, message.role) {
            (Some(id), _) => {
                let response = json!({ if message.failed { "error" } else { "output" }: message.content });
                // It wants an id back only if it gave one.
                let asked = turns.iter().rev().take(2).flat_map(|turn| items(&turn["parts"]));
                let id_given = asked.into_iter().any(|part| part["functionCall"]["id"] == **id).then_some(id);
                vec![
                    json!({ "functionResponse": only_set(json!({ "id": id_given, "name": names.get(id), "response": response })) }),
                ]
            }
            (_, Role::Assistant) => write_assistant(message, &config.identity()),
            _ => vec![json!({ "text": not_empty(&message.content) })],
        };
        let images = message.images.iter().filter_map(|url| inline(url));
        parts.extend(images.map(|(kind, data)| json!({ "inlineData": { "mimeType": kind, "data": data } })));
        push_turn(&mut turns, if message.role == Role::Assistant { "model" } else { "user" }, "parts", parts);
    }
    let thinking = request.reasoning.map(|effort| match effort {
        _ if style.thinking_budget || effort == Effort::None => json!({ "thinkingBudget": effort.tokens() }),
        Effort::Max => json!({ "thinkingLevel": "XHIGH" }),
        level => json!({ "thinkingLevel": word(&json!(level)).to_uppercase() }),
    });
    let generation = json!({
        "temperature": request.temperature, "topP": request.top_p, "maxOutputTokens": request.max_tokens, "seed": seed,
        "stopSequences": Vec::from_iter(request.stops().take(MAX_STOPS_SENT)), "thinkingConfig": thinking,
        "responseMimeType": request.schema.as_ref().map(|_| "application/json"), "responseJsonSchema": request.schema,
    });
    let declare = |Tool { name, description, parameters, .. }: &Tool| json!({ "name": name, "description": description, "parametersJsonSchema": parameters });
    let declared = Vec::from_iter(request.tools.iter().map(declare));
    let calling = request.tool_choice.as_ref().map(|choice| match choice {
        ToolChoice::None => json!({ "mode": "NONE" }),
        ToolChoice::Required => json!({ "mode": "ANY" }),
        ToolChoice::Tool(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
    });
    json!({
        "systemInstruction": system.map(|text| json!({ "parts": [{ "text": text }] })), "contents": turns,
        "tools": (!declared.is_empty()).then(|| json!([{ "functionDeclarations": declared }])),
        "toolConfig": calling.map(|calling| json!({ "functionCallingConfig": calling })),
        "generationConfig": only_set(generation),
    })
}

fn write_assistant(message: &Message, model: &str) -> Vec<Value> {
    let mut signature = None;
    for thought in message.thoughts_of(model) {
        match thought {
            Thought::Turn(turn) if read_parts(turn).matches(message) => return turn.clone(),
            Thought::Turn(turn) => signature = turn.iter().find_map(|part| part[SIGNATURE].as_str()),
            Thought::Signature(given) => signature = Some(given),
            _ => {}
        }
    }
    let call = |call: &ToolCall| json!({ "functionCall": { "name": call.name, "args": call.argument_object() } });
    let has_text = !message.content.trim().is_empty() || message.tool_calls.is_empty();
    let text = has_text.then(|| json!({ "text": not_empty(&message.content) }));
    let mut parts: Vec<Value> = text.into_iter().chain(message.tool_calls.iter().map(call)).collect();
    // Gemini's own word for a call that another model made.
    let foreign = (!message.tool_calls.is_empty()).then_some("skip_thought_signature_validator");
    if let Some(signature) = signature.or(foreign) {
        parts[usize::from(has_text && !message.tool_calls.is_empty())][SIGNATURE] = signature.into();
    }
    parts
}

pub fn read_reply(body: &Value) -> Option<RawReply> {
    let (candidate, counts) = (&body["candidates"][0], &body["usageMetadata"]);
    let blocked = body["promptFeedback"]["blockReason"].as_str();
    let ended = match blocked {
        Some(_) => RawReply { end: End::Blocked, ..RawReply::ended_by(blocked) },
        None => RawReply::ended_by(candidate.as_object()?.get("finishReason").and_then(Value::as_str)),
    };
    let parts: Vec<Value> = items(&candidate["content"]["parts"]).cloned().collect();
    let mut reply = RawReply { end: ended.end, stop: ended.stop, ..read_parts(&parts) };
    if parts.iter().any(|part| part[SIGNATURE].is_string() || part["functionCall"]["id"].is_string()) {
        reply.thoughts.push(Thought::Turn(parts));
    }
    let reasoning = count(&counts["thoughtsTokenCount"]);
    reply.usage = Usage {
        input: count(&counts["promptTokenCount"]).saturating_add(count(&counts["toolUsePromptTokenCount"])),
        output: count(&counts["candidatesTokenCount"]).saturating_add(reasoning),
        cache_read: count(&counts["cachedContentTokenCount"]),
        reasoning,
        ..Usage::default()
    };
    Some(RawReply { total_tokens: count(&counts["totalTokenCount"]), ..reply })
}

fn read_parts(parts: &[Value]) -> RawReply {
    let mut reply = RawReply::default();
    for part in parts {
        *(if part["thought"] == true { &mut reply.thinking } else { &mut reply.text }) += word(&part["text"]);
        let call = part.get("functionCall");
        reply.tool_calls.extend(call.map(|call| tool_call(&call["id"], word(&call["name"]), &call["args"])));
    }
    reply
}
