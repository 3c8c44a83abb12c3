//! The model that runs in this process, behind the gateway's own request and reply.

use crate::chat::{Message, ModelError, Reply, Request, Role, Usage};

/// Whether this build can run it. Without the feature `embedded-model`, only its recorded calls are answered.
pub const IS_AVAILABLE: bool = true;

/// A model that runs in this process.
pub struct Embedded(harnest_llm::Embedded);

impl Embedded {
    /// `name` is a Hugging Face repository or a folder. Nothing is read before the first call.
    pub fn new(name: &str) -> Self {
        Self(harnest_llm::Embedded::new(name))
    }

    /// Whether the first call would use the network. Asking does not.
    pub fn needs_download(&self) -> bool {
        self.0.needs_download()
    }

    pub(crate) async fn complete(&self, request: &Request, seed: u64) -> Result<Reply, ModelError> {
        let request = harnest_llm::Request {
            messages: request.messages.iter().map(text_only).collect(),
            temperature: request.temperature,
            max_tokens: request.max_tokens,
            stop: request.stop.clone(),
        };
        match self.0.complete(request, seed).await {
            Ok(harnest_llm::Reply { text, truncated, input_tokens, output_tokens, seconds }) => {
                let usage = Usage { input: input_tokens, output: output_tokens, ..Usage::default() };
                Ok(Reply { text, truncated, usage, seconds, ..Reply::default() })
            }
            Err(harnest_llm::ModelError::Refused(why)) => Err(ModelError::Refused(why)),
            Err(harnest_llm::ModelError::Fatal(why)) => Err(ModelError::Fatal(why)),
        }
    }
}

fn text_only(message: &Message) -> harnest_llm::Message {
    let role = match message.role {
        Role::System => harnest_llm::Role::System,
        Role::User | Role::Tool => harnest_llm::Role::User,
        Role::Assistant => harnest_llm::Role::Assistant,
    };
    harnest_llm::Message { role, content: message.content.clone() }
}
