//! What the model is asked, and what it answers.

/// Who speaks in a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Standing instructions.
    System,
    /// The user, or a tool's result.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation.
#[derive(Debug, Clone)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    pub content: String,
}

/// A conversation, to which the model adds the next turn.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The turns so far.
    pub messages: Vec<Message>,
    /// At 0 the likeliest token is always drawn. The default is 0.2.
    pub temperature: Option<f64>,
    /// The most tokens of the reply. The default is 512.
    pub max_tokens: Option<u32>,
    /// The reply ends before the first of these, which is left out of it.
    pub stop: Vec<String>,
}

/// The model's turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// What it wrote.
    pub text: String,
    /// The reply ran into `max_tokens`, or filled the context.
    pub truncated: bool,
    /// The length of the prompt.
    pub input_tokens: u64,
    /// The length of the reply, with the token that ended it.
    pub output_tokens: u64,
    /// This call's share of the time of the passes that it took part in.
    pub seconds: f64,
}

/// Why there is no reply.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request is at fault, as when it overflows the context.
    #[error("{0}")]
    Refused(String),
    /// The model cannot run, so no later call can do better.
    #[error("{0}")]
    Fatal(String),
}
