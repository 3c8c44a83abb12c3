//! The names and paths of the providers' APIs. What their requests and replies look like is in `api`.

use serde::{Deserialize, Serialize};

/// An API that both agents and servers speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// What servers speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Api(Api),
    Gemini,
    Ollama,
}

impl Api {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }
}

impl std::fmt::Display for Api {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Protocol {
    /// What a call to the model `name` adds to the base URL.
    pub fn path(self, name: &str) -> String {
        match self {
            Self::Api(api) => api.path().into(),
            Self::Gemini => format!("models/{}:generateContent", name.trim_start_matches("models/")),
            Self::Ollama => "api/chat".into(),
        }
    }
}
