//! An agent's request: its bytes, which are passed on, and what the gateway needs to know of them.

use crate::api::Reading;
use crate::body::Body;
use crate::chat::{Message, Reply, Role, Thoughts, ToolCall};
use crate::lenient_json;
use crate::lock::lock;
use crate::protocol::Api;
use bytes::Bytes;
use harnest_base::text::digest;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

/// The headers that reach the provider, and the starts of others that do. No key or account is among them.
const PASSED: [&str; 12] = [
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "anthropic-dangerous-direct-browser-access",
    "openai-beta",
    "originator",
    "session-id",
    "session_id",
    "thread-id",
    "x-app",
    "x-client-request-id",
];
const PASSED_PREFIXES: [&str; 4] = ["x-stainless-", "x-claude-code-", "x-codex-", "x-openai-internal-codex-"];
/// The fields in which agents name their session or machine. With the model's name, they are no part of a call's key.
const VOLATILE: [&str; 6] = ["model", "metadata", "client_metadata", "prompt_cache_key", "safety_identifier", "user"];

/// The paths that the gateway answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// With its path at the provider.
    Call(Api, &'static str),
    /// As a call, but it only counts the request's tokens, at no cost.
    Count(Api, &'static str),
    Models,
}

impl Route {
    pub const KNOWN: &str = "/v1/chat/completions, /v1/responses and /v1/messages";

    pub fn of(path: &str) -> Option<Self> {
        Some(match path.trim_matches('/').trim_start_matches("v1/") {
            "chat/completions" => Self::Call(Api::Chat, Api::Chat.path()),
            "responses" => Self::Call(Api::Responses, Api::Responses.path()),
            "responses/compact" => Self::Call(Api::Responses, "responses/compact"),
            "responses/input_tokens" => Self::Count(Api::Responses, "responses/input_tokens"),
            "messages" => Self::Call(Api::Messages, Api::Messages.path()),
            "messages/count_tokens" => Self::Count(Api::Messages, "messages/count_tokens"),
            "models" => Self::Models,
            _ => return None,
        })
    }
}

/// The reasoning behind translated replies, which their provider wants back and their agent never sees.
#[derive(Clone, Default)]
pub struct KeptThoughts(Arc<Mutex<HashMap<String, Thoughts>>>);

impl KeptThoughts {
    pub fn keep(&self, reply: &Reply) {
        let of_calls = reply.tool_calls.iter().filter_map(|call| Some((call.id.clone(), call.thoughts.clone()?)));
        lock(&self.0).extend(of_calls.chain(reply.thoughts.clone().map(|thoughts| (digest(&reply.text), thoughts))));
    }

    fn put_back(&self, message: &mut Message) {
        let kept = lock(&self.0);
        message.tool_calls.iter_mut().for_each(|call: &mut ToolCall| call.thoughts = kept.get(&call.id).cloned());
        if message.role == Role::Assistant && message.tool_calls.is_empty() {
            message.thoughts = kept.get(&digest(&message.content)).cloned();
        }
    }
}

pub struct AgentRequest {
    pub api: Api,
    pub path: &'static str,
    pub query: &'static str,
    pub headers: HeaderMap,
    pub body: Body,
    /// The model that it asks for.
    pub model: String,
    pub streams: bool,
    /// It asks a Chat stream to include its usage.
    pub wants_usage: bool,
    pub in_background: bool,
    pub has_tools: bool,
    pub provider_tools: BTreeSet<String>,
    /// Its position in its conversation.
    pub turn: u32,
    /// Equal for requests that ask the same.
    pub digest: String,
    pub thoughts: KeptThoughts,
    bytes: Bytes,
}

impl AgentRequest {
    pub fn new(api: Api, path: &'static str, query: &str, headers: &HeaderMap, bytes: Bytes) -> Result<Self, String> {
        let json = lenient_json::parse(&bytes).map_err(|cause| format!("the request is not JSON: {cause}"))?;
        let adds_tools = |item: &Value| item["type"] == "additional_tools";
        let has_tools = !json["tools"][0].is_null() || json["input"].as_array().into_iter().flatten().any(adds_tools);
        let is_on = |at: &str| json.pointer(at) == Some(&Value::Bool(true));
        let [streams, wants_usage, in_background] =
            ["/stream", "/stream_options/include_usage", "/background"].map(is_on);
        let model = json["model"].as_str().unwrap_or_default().to_owned();
        let Value::Object(fields) = json else { return Err("the request is not a JSON object".into()) };
        let provider_tools = api.provider_tools(&fields);

        let is_passed =
            |name: &str| PASSED.contains(&name) || PASSED_PREFIXES.iter().any(|start| name.starts_with(start));
        let passed = headers.iter().filter(|(name, _)| is_passed(name.as_str()));
        let headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        let body = Body::new(fields);
        let betas = ["anthropic-beta", "openai-beta"].iter().flat_map(|name| headers.get_all(*name));
        let betas = Vec::from_iter(betas.map(|value| String::from_utf8_lossy(value.as_bytes())));
        Ok(Self {
            digest: digest(json!([path, betas, body.digest(&VOLATILE)]).to_string()),
            query: if query.split('&').any(|pair| pair == "beta=true") { "beta=true" } else { "" },
            turn: body.turn(),
            thoughts: KeptThoughts::default(),
            api,
            path,
            headers,
            body,
            model,
            streams,
            wants_usage,
            in_background,
            has_tools,
            provider_tools,
            bytes,
        })
    }

    /// In our terms, without the fields that `ignore` names. Those that it had are among what is lost.
    pub(crate) fn read(&self, ignore: &[String]) -> Reading {
        let mut body = self.body.to_value();
        let fields = body.as_object_mut().expect("it was read as an object");
        let dropped: Vec<&String> = ignore.iter().filter(|name| fields.shift_remove(*name).is_some()).collect();
        let mut reading = self.api.read_request(&body);
        reading.lost.extend(dropped.into_iter().cloned());
        reading.lost.extend((self.path != self.api.path()).then(|| self.path.into()));
        reading.request.messages.iter_mut().for_each(|message| self.thoughts.put_back(message));
        reading
    }

    /// The messages among the last `count` items of its conversation.
    pub fn latest_messages(&self, count: usize) -> Vec<Message> {
        self.api.read_request(&self.body.latest(count)).request.messages
    }

    pub(crate) fn estimated_tokens(&self) -> u64 {
        self.read(&[]).request.estimated_tokens()
    }

    /// The bytes that came, but for the model's name; and with `adds_usage`, a Chat stream is asked for its usage.
    pub(crate) fn bytes_for(&self, model: &str, adds_usage: bool) -> Bytes {
        let mut bytes = self.bytes.clone();
        if model != self.model {
            bytes = with_field(&bytes, "model", |_| model.into());
        }
        if adds_usage {
            bytes = with_field(&bytes, "stream_options", |given| {
                let mut options = given.as_object().cloned().unwrap_or_default();
                options.insert("include_usage".into(), true.into());
                options.into()
            });
        }
        bytes
    }
}

/// A JSON object with one field set anew, and every other byte as it was.
fn with_field(object: &[u8], name: &str, value: impl FnOnce(Value) -> Value) -> Bytes {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_models_name_and_the_wish_for_usage_change_and_half_a_character_survives() {
        let sent = |given: &'static str, adds_usage| {
            let request = AgentRequest::new(Api::Chat, "", "", &HeaderMap::new(), given.into()).unwrap();
            String::from_utf8(request.bytes_for("new", adds_usage).into()).unwrap()
        };
        let odd = r#" {"z": 1.50, "messages": [{"model": "\ud83d"}],  "model" : "old", "n": 1e3 }"#;
        assert_eq!(sent(odd, false), odd.replace("old", "new"));
        assert_eq!(sent("{}", true), r#"{"stream_options":{"include_usage":true},"model":"new"}"#);
        let own = r#"{"model": "new", "stream_options": {"a": 1}}"#;
        assert_eq!(sent(own, true), r#"{"model": "new", "stream_options": {"a":1,"include_usage":true}}"#);
    }
}
