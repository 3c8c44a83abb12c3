//! The ways in which servers of one protocol differ. A model's name gives a first guess, and a refusal corrects it.

use crate::chat::{Effort, Request, Role};
use crate::config::ModelConfig;
use crate::protocol::{Api, Protocol};

/// Anthropic requires a limit on a reply. Current models take this one, and it is halved for those that do not.
const OUTPUT_LIMIT: u32 = 64_000;
const LEAST_OUTPUT_LIMIT: u32 = 4_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Style {
    pub protocol: Protocol,
    /// Chat's limit is `max_completion_tokens`, and not `max_tokens`.
    pub completion_tokens: bool,
    /// Reasoning is asked for in tokens, and not by a level.
    pub thinking_budget: bool,
    /// For a request that sets none, where the API needs one.
    pub output_limit: u32,
    /// The model's template takes one system message, at the start.
    pub one_system: bool,
    /// A Chat server wants `reasoning_content` on each turn with tool calls, even one that has lost its reasoning.
    pub blank_reasoning: bool,
    /// A Responses server is asked for its reasoning in a form that can go back.
    pub encrypted_reasoning: bool,
}

/// The model that a request is written for.
pub struct Target<'a> {
    pub config: &'a ModelConfig,
    pub style: Style,
    pub seed: Option<u64>,
}

impl Style {
    pub fn guess(config: &ModelConfig) -> Self {
        let name = config.name.as_str();
        let version = |prefix| name.strip_prefix(prefix).and_then(|rest: &str| rest.chars().next()?.to_digit(10));
        Self {
            protocol: config.protocol(),
            completion_tokens: version("gpt-") >= Some(5) || version("o").is_some(),
            thinking_budget: takes_a_budget(name),
            output_limit: OUTPUT_LIMIT,
            one_system: false,
            blank_reasoning: false,
            encrypted_reasoning: true,
        }
    }

    /// Another way to say the same, if `refusal`, in lower case, asks for one.
    pub fn corrected(self, refusal: &str, request: &Request, config: &ModelConfig) -> Option<Self> {
        let says = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
        let thinks = request.reasoning.is_some_and(|effort| effort != Effort::None);
        let has_late_system = request.messages.iter().skip(1).any(|message| message.role == Role::System);
        Some(match self.protocol {
            Protocol::Api(Api::Chat) if config.api.is_none() && Self::asks_for_responses(refusal) => {
                Self { protocol: Protocol::Api(Api::Responses), ..self }
            }
            Protocol::Api(Api::Chat) if request.max_tokens.is_some() && says(&["max_completion_tokens"]) => {
                Self { completion_tokens: !self.completion_tokens, ..self }
            }
            Protocol::Api(Api::Chat)
                if has_late_system && says(&["system message", "system role", "role 'system'"]) =>
            {
                Self { one_system: true, ..self }
            }
            Protocol::Api(Api::Chat) if misses_reasoning(refusal) => Self { blank_reasoning: true, ..self },
            Protocol::Api(Api::Responses) if says(&["encrypted content is not", "encrypted_content"]) => {
                Self { encrypted_reasoning: false, ..self }
            }
            Protocol::Api(Api::Messages) if request.max_tokens.is_none() && says(&["max_tokens"]) => {
                Self { output_limit: (self.output_limit / 2).max(LEAST_OUTPUT_LIMIT), ..self }
            }
            Protocol::Api(Api::Messages) | Protocol::Gemini if thinks && says(&["thinking", "effort"]) => {
                Self { thinking_budget: !self.thinking_budget, ..self }
            }
            _ => return None,
        })
    }

    pub fn asks_for_responses(refusal: &str) -> bool {
        ["v1/responses", "responses api", "/responses endpoint"].iter().any(|words| refusal.contains(words))
    }
}

/// Whether `refusal`, in lower case, is how DeepSeek and Kimi ask for the field that holds a turn's reasoning.
pub fn misses_reasoning(refusal: &str) -> bool {
    refusal.contains("reasoning_content") && ["passed back", "missing"].iter().any(|words| refusal.contains(words))
}

/// Whether the model of this name is one of the older, whose reasoning is asked for in tokens.
pub fn takes_a_budget(name: &str) -> bool {
    ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5", "gemini-2"].iter().any(|part| name.contains(part))
}

impl Effort {
    /// For models that take their reasoning as a number of tokens.
    pub(crate) fn tokens(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Minimal | Self::Low => 1_024,
            Self::Medium => 8_000,
            Self::High | Self::XHigh | Self::Max => 24_000,
        }
    }
}
