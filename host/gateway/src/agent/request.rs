//! An agent's request: its bytes, which are passed on, and what the gateway needs to know of them.

use super::side::is_side;
use super::splice::{self, with_field};
use super::thoughts::KeptThoughts;
use crate::api::Reading;
use crate::body::{Body, Piece};
use crate::chat::Message;
use crate::lenient_json;
use crate::protocol::Api;
use bytes::Bytes;
use harnest_base::text::digest;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use std::collections::BTreeSet;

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

#[derive(Clone)]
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
    /// The field by which it goes on from a history that the provider keeps, if it does.
    pub stored_history: Option<&'static str>,
    /// The agent says that it is a subagent's, or for a job on the side such as compacting.
    pub is_side: bool,
    pub provider_tools: BTreeSet<String>,
    /// Its position in its conversation.
    pub turn: u32,
    /// Equal for requests that ask the same.
    pub digest: String,
    pub thoughts: KeptThoughts,
    /// Its model is only being tried, so a call that cannot be translated is refused, and stops nothing else.
    pub is_tentative: bool,
    /// What is not to be put back of those.
    forgotten: BTreeSet<String>,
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
        let stored_history = ["previous_response_id", "conversation"].into_iter().find(|name| !json[name].is_null());
        let is_side = path != api.path() || is_side(headers, &json);
        let Value::Object(fields) = json else { return Err("the request is not a JSON object".into()) };
        let provider_tools = api.provider_tools(&fields);

        let is_passed =
            |name: &str| PASSED.contains(&name) || PASSED_PREFIXES.iter().any(|start| name.starts_with(start));
        let passed = headers.iter().filter(|(name, _)| is_passed(name.as_str()));
        let headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        let body = Body::new(fields);
        Ok(Self {
            digest: digest_of(path, &headers, &body),
            query: if query.split('&').any(|pair| pair == "beta=true") { "beta=true" } else { "" },
            turn: body.turn(),
            thoughts: KeptThoughts::default(),
            is_tentative: false,
            api,
            path,
            headers,
            body,
            model,
            streams,
            wants_usage,
            in_background,
            has_tools,
            stored_history: stored_history.filter(|_| api == Api::Responses),
            is_side,
            provider_tools,
            forgotten: BTreeSet::new(),
            bytes,
        })
    }

    /// The same call with middleware's edits. It keeps its position in its conversation.
    pub(crate) fn rewritten(
        &self,
        fields: &[(&str, Value)],
        entries: Option<(&str, &[Piece])>,
        forgotten: BTreeSet<String>,
    ) -> Self {
        let body = self.body.rewritten(fields, entries);
        let bytes = match fields.is_empty() && entries.is_none() {
            true => self.bytes.clone(),
            false => splice::rewritten(&self.bytes, &self.body, fields, entries),
        };
        let own = digest_of(self.path, &self.headers, &body);
        let digest = if forgotten.is_empty() { own } else { digest(json!([own, forgotten]).to_string()) };
        Self { body, bytes, digest, forgotten, ..self.clone() }
    }

    /// In our terms, without the fields that `ignore` names. Those that it had are among what is lost.
    pub(crate) fn read(&self, ignore: &[String]) -> Reading {
        let mut body = self.body.to_value();
        let fields = body.as_object_mut().expect("it was read as an object");
        let dropped: Vec<&String> = ignore.iter().filter(|name| fields.shift_remove(*name).is_some()).collect();
        let mut reading = self.api.read_request(&body);
        reading.lost.extend(dropped.into_iter().cloned());
        reading.lost.extend((self.path != self.api.path()).then(|| self.path.into()));
        reading.request.messages.iter_mut().for_each(|message| self.thoughts.put_back(message, &self.forgotten));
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

fn digest_of(path: &str, headers: &HeaderMap, body: &Body) -> String {
    let betas = ["anthropic-beta", "openai-beta"].iter().flat_map(|name| headers.get_all(*name));
    let betas = Vec::from_iter(betas.map(|value| String::from_utf8_lossy(value.as_bytes())));
    digest(json!([path, betas, body.digest(&VOLATILE)]).to_string())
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
