//! What is asked of a model, and what it answers.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), tool_calls: Vec::new(), tool_call_id: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of the arguments.
    pub parameters: Value,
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

    pub(super) fn bytes(&self) -> usize {
        self.name.len() + self.arguments.to_string().len()
    }
}

/// The reasoning that led to a tool call. Providers sign it, and refuse a conversation that goes on without it.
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
}

impl Request {
    pub(super) fn stops(&self) -> impl Iterator<Item = &String> {
        self.stop.iter().filter(|stop| !stop.is_empty())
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
    /// The request's settings that this model does not take, by their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    pub usage: Usage,
    /// How long the model worked on it, without queues or failed requests.
    pub seconds: f64,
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
