//! The providers' APIs as data: pure functions between their JSON and our [`Request`] and [`Reply`].
//!
//! Three of them are also spoken to agents, so those are read and written in both directions, and as streams.

mod assembler;
mod chat;
#[cfg(test)]
mod fuzz;
mod gemini;
pub mod json;
mod messages;
mod ollama;
mod raw;
mod reading;
mod responses;
mod sse;
mod style;

pub use assembler::{Assembler, Progress};
pub use messages::ATTRIBUTION;
pub use raw::{End, RawReply};
pub use reading::Reading;
pub use responses::{all_tools, client_call, flat_name};
pub use sse::{Event, Splitter};
pub use style::{Style, Target, misses_reasoning, takes_a_budget};

use crate::chat::{Failure, Reply, Request, ToolChoice};
use crate::protocol::{Api, Protocol};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

impl Api {
    pub(crate) fn read_request(self, body: &Value) -> Reading {
        let mut reading = match self {
            Self::Chat => chat::read_request(body),
            Self::Responses => responses::read_request(body),
            Self::Messages => messages::read_request(body),
        };
        if reading.request.tools.is_empty() {
            (reading.request.tool_choice, reading.request.one_tool_call) = (None, false);
        }
        reading
    }

    /// The tools in a request that the provider would run itself, by their names without a version.
    pub(crate) fn provider_tools(self, body: &Map<String, Value>) -> BTreeSet<String> {
        match self {
            Self::Chat => chat::provider_tools(body),
            Self::Responses => responses::provider_tools(body),
            Self::Messages => messages::provider_tools(body),
        }
    }

    /// The reply to the agent's request `asked`. `id` must be its own: Claude Code joins turns that share one.
    pub(crate) fn write_reply(self, reply: &Reply, id: &str, asked: &Value) -> Value {
        match self {
            Self::Chat => chat::write_reply(reply, id, asked),
            Self::Responses => responses::write_reply(reply, id, asked),
            Self::Messages => messages::write_reply(reply, id, asked),
        }
    }

    pub(crate) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Chat => Box::<chat::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Messages => Box::<messages::Stream>::default(),
        }
    }

    /// A whole reply as server-sent events. `with_usage` is what an agent asks of a Chat stream.
    pub(crate) fn stream(self, whole: Value, with_usage: bool) -> String {
        match self {
            Self::Chat => sse::write(&chat::events(whole, with_usage)) + "data: [DONE]\n\n",
            Self::Responses => sse::write(&responses::events(whole)),
            Self::Messages => sse::write(&messages::events(whole)),
        }
    }

    /// A refusal, in the words by which this API's clients know its kind.
    pub(crate) fn refusal(self, failure: Failure, message: &str) -> Value {
        let (code, lead) = match (failure, self) {
            (Failure::Overflow, Self::Messages) => ("context_length_exceeded", "prompt is too long: "),
            (Failure::Overflow, _) => ("context_length_exceeded", "This model's maximum context length is exceeded: "),
            (Failure::Policy, _) => ("content_policy_violation", ""),
            _ => ("invalid_request", ""),
        };
        let error = json!({ "type": "invalid_request_error", "code": code, "message": format!("{lead}{message}") });
        json!({ "type": "error", "error": error })
    }

    /// Ends a stream with an error after which clients try again.
    pub(crate) fn outage_event(self, message: &str) -> String {
        self.error_event(&json!({ "type": "api_error", "code": "server_error", "message": message }))
    }

    pub(crate) fn error_event(self, error: &Value) -> String {
        sse::write(&[match self {
            Self::Chat => json!({ "error": error }),
            Self::Messages => json!({ "type": "error", "error": error }),
            // OpenAI's own clients look for the outer `error`, and Codex for the inner one.
            Self::Responses => {
                json!({ "type": "response.failed", "error": error, "response": { "status": "failed", "error": error } })
            }
        }])
    }
}

impl Protocol {
    pub(crate) fn write_request(self, request: &Request, target: &Target) -> Value {
        json::only_set(match self {
            Self::Api(Api::Chat) => chat::write_request(request, target),
            Self::Api(Api::Responses) => responses::write_request(request, target),
            Self::Api(Api::Messages) => messages::write_request(request, target),
            Self::Gemini => gemini::write_request(request, target),
            Self::Ollama => ollama::write_request(request, target),
        })
    }

    /// The names of what `request` asks for that this protocol has no way to say.
    pub(crate) fn lacks(self, request: &Request) -> Vec<&'static str> {
        let is_openai = matches!(self, Self::Api(Api::Chat | Api::Responses));
        let is_api = matches!(self, Self::Api(_));
        let linked = request.messages.iter().flat_map(|message| &message.images).any(|url| json::inline(url).is_none());
        let forces_a_tool = request.tool_choice.as_ref().is_some_and(|choice| *choice != ToolChoice::None);
        let lacks = [
            ("verbosity", request.verbosity.is_some() && !is_openai),
            ("response_format", request.schema == Some(json!({})) && self == Self::Api(Api::Messages)),
            ("parallel_tool_calls", request.one_tool_call && !is_api),
            ("strict", request.tools.iter().any(|tool| tool.strict) && !is_api),
            ("image_url", linked && !is_api),
            ("tool_choice", forces_a_tool && self == Self::Ollama),
        ];
        lacks.into_iter().filter(|(_, lacks)| *lacks).map(|(name, _)| name).collect()
    }

    /// `None` if `body` holds no reply.
    pub(crate) fn read_reply(self, body: &Value) -> Option<RawReply> {
        match self {
            Self::Api(Api::Chat) => chat::read_reply(body),
            Self::Api(Api::Responses) => responses::read_reply(body),
            Self::Api(Api::Messages) => messages::read_reply(body),
            Self::Gemini => gemini::read_reply(body),
            Self::Ollama => ollama::read_reply(body),
        }
    }
}
