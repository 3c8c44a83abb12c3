//! The providers, and what is known of each: its address, its key, and the API that it speaks.

use crate::protocol::Api;
use serde::{Deserialize, Serialize};

/// Who serves a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// OpenAI, or any other server that speaks one of its APIs.
    OpenAi,
    /// Anthropic.
    Anthropic,
    /// Google's Gemini API.
    Gemini,
    /// OpenRouter.
    OpenRouter,
    /// An Ollama server.
    Ollama,
    /// A vLLM server.
    Vllm,
    /// An open model that runs in this process.
    Embedded,
}

impl Provider {
    pub(crate) const HOSTED: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::Gemini, Self::OpenRouter];

    /// Where it is when the config gives no `base_url`.
    pub(crate) fn url(self) -> &'static str {
        match self {
            Self::OpenAi | Self::Embedded => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::Ollama => "http://127.0.0.1:11434",
            Self::Vllm => "http://127.0.0.1:8000/v1",
        }
    }

    /// The variable that holds the key to that address.
    pub(crate) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::Ollama | Self::Vllm | Self::Embedded => None,
        }
    }

    /// The APIs of agents that its servers may speak as they are.
    pub(crate) fn apis(self) -> &'static [Api] {
        match self {
            Self::OpenAi | Self::OpenRouter | Self::Vllm => &[Api::Chat, Api::Responses],
            Self::Anthropic => &[Api::Messages],
            Self::Gemini | Self::Ollama | Self::Embedded => &[],
        }
    }

    /// A path that costs nothing to get, and that refuses a bad key.
    pub(crate) fn probe_path(self) -> &'static str {
        match self {
            // Its list of models is open to all.
            Self::OpenRouter => "key",
            Self::Ollama => "api/tags",
            _ => "models",
        }
    }

    pub(crate) fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| match self {
            Self::Anthropic => ("x-api-key", key.to_owned()),
            Self::Gemini => ("x-goog-api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        });
        key.into_iter().chain((self == Self::Anthropic).then(|| ("anthropic-version", "2023-06-01".into()))).collect()
    }

    pub(crate) fn max_in_flight(self) -> usize {
        match self {
            // It answers calls in batches, several times faster than one by one.
            Self::Embedded => 32,
            // It answers few at a time, and the wait in its queue counts toward a request's timeout.
            Self::Ollama => 4,
            _ => 16,
        }
    }
}

impl std::fmt::Display for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
