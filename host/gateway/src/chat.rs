//! What is asked of a model, and what it answers.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// Who speaks in a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Standing instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// The result of a tool call.
    Tool,
}

/// One turn of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// The text.
    pub content: String,
    /// The tools that the model calls in this turn.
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
    /// The model's reasoning, for a turn that has no tool call to carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
}

impl Message {
    /// A message that holds only text.
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        let (tool_calls, images) = Default::default();
        Self { role, content: content.into(), tool_calls, tool_call_id: None, failed: false, images, thoughts: None }
    }

    /// What the model with the identity `model` thought in this turn. Another model would refuse the signatures.
    pub(crate) fn thoughts_of<'a>(&'a self, model: &'a str) -> impl Iterator<Item = &'a Thought> {
        let all = self.thoughts.iter().chain(self.tool_calls.iter().flat_map(|call| &call.thoughts));
        all.filter(move |thoughts| thoughts.model == model).flat_map(|thoughts| &thoughts.parts)
    }
}

/// A function that the model may call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// The name by which the model calls it.
    pub name: String,
    /// What it does, in words for the model.
    pub description: String,
    /// A JSON Schema of the arguments.
    pub parameters: Value,
    /// The provider must hold the arguments to the schema.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

/// Which tools the model must call. Without one, the model decides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolChoice {
    /// It must call none.
    None,
    /// It must call at least one.
    Required,
    /// It must call the tool of this name.
    Tool(String),
}

/// The model's call of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// The id that the message with its result gives as `tool_call_id`.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as an object; or, if the model did not write one, its text.
    pub arguments: Value,
    /// The reasoning that led to the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
}

impl ToolCall {
    /// The arguments as servers take them back.
    pub(crate) fn argument_object(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }

    /// The arguments as the model wrote them.
    pub fn argument_text(&self) -> String {
        self.arguments.as_str().map_or_else(|| self.arguments.to_string(), str::to_owned)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.name.len() + self.arguments.to_string().len()
    }
}

/// The reasoning that led to a reply. Providers sign it, and refuse a conversation that goes on without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thoughts {
    /// The identity of the model that had them.
    pub model: String,
    /// The pieces, in the order that the provider gave them.
    pub parts: Vec<Thought>,
}

/// One piece of a model's reasoning, in a form that its provider takes back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thought {
    /// The reasoning in words.
    Text(String),
    /// The provider's signature of it.
    Signature(String),
    /// A block of the provider's own JSON.
    Block(Value),
    /// Fields of the message, which go back under their own names.
    Fields(Map<String, Value>),
    /// Fields of the tool call, which go back under their own names.
    CallFields(Map<String, Value>),
    /// The whole reply in the provider's own blocks, whose order it may check.
    Turn(Vec<Value>),
}

/// How much a model reasons before it answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Not at all.
    None,
    /// As little as it can.
    Minimal,
    /// A little.
    Low,
    /// A moderate amount.
    Medium,
    /// Much.
    High,
    /// More than at `High`.
    XHigh,
    /// As much as it can.
    Max,
}

/// What a model is asked in one call. A setting that is left unset is the provider's to choose.
// Its JSON is part of a recorded call's key, so a new field must be left out when unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// How random the reply is, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The most tokens that the reply may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// The reply ends before the first of these, which is left out of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// How much the model reasons first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Effort>,
    /// The tools that the model may call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// Which of them it must call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    /// A reply may call one tool at most.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_tool_call: bool,
    /// Only the likeliest tokens, whose chances add up to this, are drawn from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// A JSON Schema that the reply's text must fit. `{}` asks for any JSON object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// How long a reply OpenAI's models aim for: `low`, `medium` or `high`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<String>,
}

impl Request {
    /// One message of the user's, and no other setting.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self { messages: vec![Message::new(Role::User, text)], ..Self::default() }
    }

    pub(crate) fn stops(&self) -> impl Iterator<Item = &String> {
        self.stop.iter().filter(|stop| !stop.is_empty())
    }

    /// Whether it is part of a conversation that later calls will add to.
    pub(crate) fn goes_on(&self) -> bool {
        !self.tools.is_empty() || self.messages.iter().any(|message| message.role == Role::Assistant)
    }

    /// About how many tokens it has: one for four bytes, and a few of framing for each message.
    #[doc(hidden)]
    pub fn estimated_tokens(&self) -> u64 {
        let of_message =
            |each: &Message| each.content.len() + each.tool_calls.iter().map(ToolCall::bytes).sum::<usize>();
        let of_tool = |tool: &Tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
        let sizes = self.messages.iter().map(of_message).chain(self.tools.iter().map(of_tool));
        sizes.map(|bytes| bytes.div_ceil(4) as u64 + 4).sum()
    }
}

/// The tokens of one call, as the provider counts them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The tokens of the request, cached ones included.
    pub input: u64,
    /// The tokens of the reply, those of reasoning included.
    pub output: u64,
    /// The part of `input` that was read from the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read: u64,
    /// The part of `input` that was written to the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for longer than usual, at a price of its own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_long: u64,
    /// The part of `output` that was reasoning.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What a model answered, and what that took.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The text.
    pub text: String,
    /// The tools that the model calls.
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
    /// Why this is no answer, if it is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The provider's own word for why the reply ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    /// The model's reasoning, where there is no tool call to carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thoughts: Option<Thoughts>,
    /// The request's settings that this model does not take, by their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    /// The tokens that the call used.
    pub usage: Usage,
    /// How long the model worked on it, without queues or failed requests.
    pub seconds: f64,
    /// How often the provider ran each of its own tools.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_uses: BTreeMap<String, u64>,
    /// For a call that was passed through: what the agent got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub wire: Option<Wire>,
}

impl Reply {
    /// If the provider blocked the reply, a sentence that says so.
    pub fn objection(&self) -> Option<String> {
        let (stop, said) = (self.stop.as_deref().unwrap_or("refusal"), harnest_base::text::clip(self.text.trim(), 300));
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

/// A reply as it went to an agent that speaks the provider's API itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wire {
    /// The reply in the agent's API, put together if it came as a stream.
    Whole(Value),
    /// A refusal, or under the status 200 a stream that ends in an error.
    Raw {
        /// The HTTP status.
        status: u16,
        /// The body.
        text: String,
    },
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
    /// An agent's call has something that a translation would lose. That stops the command, unless the call allows it.
    #[error("{0}")]
    Untranslatable(String),
}
