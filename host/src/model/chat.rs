//! What is asked of a model, and what it answers.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    /// The result of a tool call.
    Tool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub role: Role,
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// The tool says that it failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// URLs, most often of the kind `data:`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// For a turn of the assistant's that has no tool call to carry them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        let (tool_calls, images) = Default::default();
        Self { role, content: content.into(), tool_calls, tool_call_id: None, failed: false, images, thoughts: None }
    }

    /// What the model with the identity `model` thought in this turn. Another model would refuse the signatures.
    pub(super) fn thoughts_of<'a>(&'a self, model: &'a str) -> impl Iterator<Item = &'a Thought> {
        let all = self.thoughts.iter().chain(self.tool_calls.iter().flat_map(|call| &call.thoughts));
        all.filter(move |thoughts| thoughts.model == model).flat_map(|thoughts| &thoughts.parts)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of the arguments.
    pub parameters: Value,
    /// The provider must hold the arguments to the schema.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

/// Without one, the model decides whether to call a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolChoice {
    None,
    Required,
    Tool(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// An object; or, if the model did not write one, its text.
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
}

impl ToolCall {
    /// The arguments as servers take them back.
    pub fn argument_object(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }

    /// The arguments as the model wrote them.
    pub fn argument_text(&self) -> String {
        self.arguments.as_str().map_or_else(|| self.arguments.to_string(), str::to_owned)
    }

    pub(super) fn bytes(&self) -> usize {
        self.name.len() + self.arguments.to_string().len()
    }
}

/// The reasoning that led to a reply. Providers sign it, and refuse a conversation that goes on without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thoughts {
    /// The identity of the model that had them.
    pub model: String,
    pub parts: Vec<Thought>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thought {
    Text(String),
    Signature(String),
    Block(Value),
    /// Fields of the message, or of the tool call that carries them, that go back under their own names.
    Fields(Map<String, Value>),
    CallFields(Map<String, Value>),
    /// The whole reply in the provider's own blocks, whose order it may check.
    Turn(Vec<Value>),
}

/// How much a model reasons before it answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// One call. Its JSON is part of a recorded call's key, so a new field must be left out when unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// The reply ends before the first of these, which is left out of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Effort>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    /// A reply may call one tool at most.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_tool_call: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// A JSON Schema that the reply's text must fit. `{}` asks for any JSON object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<String>,
}

impl Request {
    pub(super) fn stops(&self) -> impl Iterator<Item = &String> {
        self.stop.iter().filter(|stop| !stop.is_empty())
    }

    /// Whether it is part of a conversation that later calls will add to.
    pub(super) fn goes_on(&self) -> bool {
        !self.tools.is_empty() || self.messages.iter().any(|message| message.role == Role::Assistant)
    }

    /// At four bytes a token, with a few tokens of framing for each message.
    pub fn estimated_tokens(&self) -> u64 {
        let of_message =
            |each: &Message| each.content.len() + each.tool_calls.iter().map(ToolCall::bytes).sum::<usize>();
        let of_tool = |tool: &Tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
        let sizes = self.messages.iter().map(of_message).chain(self.tools.iter().map(of_tool));
        sizes.map(|bytes| bytes.div_ceil(4) as u64 + 4).sum()
    }
}

/// Tokens as the provider counts them. `input` includes the cached ones, and `output` those of reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for longer than usual, at a price of its own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_long: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The reply ran into `max_tokens`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The model would not take the request, and `text` says why. Kept like any reply, so that it replays.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// The model garbled a tool call, and the provider gives none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub malformed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The provider's own word for why the reply ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    /// Where there is no tool call to carry them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
    /// The request's settings that this model does not take, by their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    pub usage: Usage,
    /// How long the model worked on it, without queues or failed requests.
    pub seconds: f64,
    /// How often the provider ran each of its own tools.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_uses: BTreeMap<String, u64>,
    /// For a call that was passed through: what the agent got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wire: Option<Wire>,
}

impl Reply {
    /// If the provider blocked it, that in words.
    pub fn objection(&self) -> Option<String> {
        let (stop, said) = (self.stop.as_deref().unwrap_or("refusal"), crate::text::clip(self.text.trim(), 300));
        let words =
            format!("the provider blocked the reply (`{stop}`){}{said}", if said.is_empty() { "" } else { ": " });
        (self.failure == Some(Failure::Policy) && !self.refused).then_some(words)
    }
}

/// Why a reply is no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    /// The request is too long for the model.
    Overflow,
    /// The provider's filter, or the model, will not have what the request or the reply is about.
    Policy,
    /// The provider refuses the request for another reason.
    Request,
    /// The provider failed after it had begun, and may bill that much.
    Outage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wire {
    /// The reply in the agent's API, put together if it came as a stream.
    Whole(Value),
    /// A refusal, or under the status 200 a stream that ends in an error.
    Raw { status: u16, text: String },
}

/// Why there is no reply. The kind decides whose fault it is, and so how the trial is scored.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request is at fault (a context overflow): the trial is scored as it stands.
    #[error("{0}")]
    Refused(String),
    /// The provider is at fault, and retries did not help: the trial is missing.
    #[error("{0}")]
    Unavailable(String),
    /// No later call can do better (a bad key, a spent budget, no weights): the command stops, resumably.
    #[error("{0}")]
    Fatal(String),
}
