//! What is asked of a model, and what it answers.

use serde::{Deserialize, Serialize};

use crate::Value;

/// A request to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Chat {
    /// A name under `[models]` in the config.
    #[serde(skip)]
    pub model: String,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// None leaves it to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// None leaves it to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// Texts that end the reply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// None leaves it to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
    /// What the model may call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// A reply that takes longer is an error.
    #[serde(skip)]
    pub timeout_sec: Option<f64>,
}

impl Chat {
    /// A conversation that opens with `prompt`, after `system` unless that is empty.
    pub fn new(model: &str, system: &str, prompt: &str) -> Self {
        let mut chat = Self { model: model.into(), ..Self::default() };
        if !system.is_empty() {
            chat.push("system", system);
        }
        chat.push("user", prompt);
        chat
    }

    /// Adds a turn.
    pub fn push(&mut self, role: &str, content: &str) {
        self.messages.push(Message { role: role.into(), content: content.into(), ..Message::default() });
    }

    /// Adds a reply as the assistant's turn. Each of its tool calls then needs a [`Chat::push_result`].
    pub fn push_reply(&mut self, reply: &Reply) {
        self.messages.push(Message {
            role: "assistant".into(),
            content: reply.text.clone(),
            tool_calls: reply.tool_calls.clone(),
            thoughts: reply.thoughts.clone(),
            ..Message::default()
        });
    }

    /// Adds what a tool call gave.
    pub fn push_result(&mut self, call: &ToolCall, content: &str) {
        let (content, tool_call_id) = (content.into(), Some(call.id.clone()));
        self.messages.push(Message { role: "tool".into(), content, tool_call_id, ..Message::default() });
    }
}

/// How much a model reasons before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Reasoning {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// A turn in a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// Its text.
    pub content: String,
    /// The calls that the assistant made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// In the assistant's turn: the [`Reply::thoughts`] that came with it, unchanged.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub thoughts: Value,
}

/// A function that a model may call.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tool {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
}

/// A model's call of a [`Tool`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: String,
    /// The tool, which may be one that was never offered.
    pub name: String,
    /// An object; or, if the model did not write one, its text.
    pub arguments: Value,
    /// The provider's record of the reasoning behind the call, which it wants back unchanged.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub thoughts: Value,
}

/// A model's answer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What it wrote.
    pub text: String,
    /// The tools that it called.
    pub tool_calls: Vec<ToolCall>,
    /// It ran out of tokens.
    pub truncated: bool,
    /// Which of `temperature`, `reasoning` and `tools` the model does not take. It answered without them.
    pub ignored: Vec<String>,
    /// What it cost.
    pub usage: Usage,
    /// The provider's own word for why it ended, if it gave one.
    pub stop: Option<String>,
    /// The provider says that the model garbled a tool call, and gives none.
    pub malformed: bool,
    /// The provider's record of the reasoning, or null. A reply with tool calls has it in them instead.
    pub thoughts: Value,
}

/// The tokens of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Tokens read.
    pub input: u64,
    /// Tokens written.
    pub output: u64,
    /// The part of `output` that went into reasoning.
    pub reasoning: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cache_read: u64,
}
