//! The settings that a call can do without. Which of them a model takes, only its server knows: one that a
//! refusal names is left out, and the reply says so.

use crate::chat::{Effort, Request};
use crate::omit::Omit;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Seed,
    Temperature,
    TopP,
    Stop,
    Thoughts,
    ToolChoice,
    OneToolCall,
    Verbosity,
    MaxTokens,
    Reasoning,
    Tools,
}

impl Setting {
    /// Of two that a server will not take together, the earlier one goes.
    const ALL: [Self; 11] = [
        Self::Seed,
        Self::Temperature,
        Self::TopP,
        Self::Stop,
        Self::Thoughts,
        Self::ToolChoice,
        Self::OneToolCall,
        Self::Verbosity,
        Self::MaxTokens,
        Self::Reasoning,
        Self::Tools,
    ];

    /// The first setting that `refusal`, in lower case, names among those that were sent.
    pub fn named_by(refusal: &str, sent: &Request, seed: Option<u64>, omit: Omit) -> Option<Self> {
        let says = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
        let has_thoughts = || {
            let mut messages = sent.messages.iter();
            messages.any(|each| each.thoughts.is_some() || each.tool_calls.iter().any(|call| call.thoughts.is_some()))
        };
        Self::ALL.into_iter().find(|setting| match setting {
            Self::Seed => seed.is_some() && says(&["seed"]),
            Self::Temperature => sent.temperature.is_some() && says(&["temperature"]),
            Self::TopP => sent.top_p.is_some() && says(&["top_p", "topp"]),
            Self::Stop => !sent.stop.is_empty() && says(&["'stop'", "\"stop\\\"", "stop_sequences", "stopsequences"]),
            Self::Thoughts => {
                says(&["messages.", "messages[", "\"messages\""])
                    && says(&["reasoning", "extra_content"])
                    && has_thoughts()
            }
            Self::ToolChoice => sent.tool_choice.is_some() && says(&["tool_choice"]),
            Self::OneToolCall => sent.one_tool_call && says(&["parallel_tool_calls"]),
            Self::Verbosity => sent.verbosity.is_some() && says(&["verbosity"]),
            // A plugin's limit is part of the spec. An agent's was chosen for another model.
            Self::MaxTokens => {
                let names = ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];
                omit == Omit::Listed && sent.max_tokens.is_some() && says(&names)
            }
            Self::Reasoning => sent.reasoning.is_some() && says(&["reasoning", "think", "effort"]),
            // The bare word is also in complaints about one tool's schema.
            Self::Tools => {
                let words =
                    ["support tool", "auto-tool-choice", "tools param requires", "function calling is not enabled"];
                !sent.tools.is_empty() && says(&words)
            }
        })
    }

    pub fn has_other_spellings(self) -> bool {
        matches!(self, Self::MaxTokens | Self::Reasoning | Self::Tools)
    }

    pub fn remove(self, request: &mut Request, seed: &mut Option<u64>) {
        match self {
            Self::Seed => *seed = None,
            Self::Temperature => request.temperature = None,
            Self::TopP => request.top_p = None,
            Self::Stop => request.stop.clear(),
            Self::Thoughts => request.messages.iter_mut().for_each(|message| {
                message.thoughts = None;
                message.tool_calls.iter_mut().for_each(|call| call.thoughts = None);
            }),
            Self::ToolChoice => request.tool_choice = None,
            Self::OneToolCall => request.one_tool_call = false,
            Self::Verbosity => request.verbosity = None,
            Self::MaxTokens => request.max_tokens = None,
            Self::Reasoning => request.reasoning = None,
            Self::Tools => (request.tools, request.tool_choice, request.one_tool_call) = (Vec::new(), None, false),
        }
    }

    /// Its name in a reply's `ignored`. A seed and the thoughts are not the caller's, and stops are applied to the reply.
    pub fn reported_as(self) -> Option<&'static str> {
        match self {
            Self::Seed | Self::Stop | Self::Thoughts => None,
            Self::Temperature => Some("temperature"),
            Self::TopP => Some("top_p"),
            Self::ToolChoice => Some("tool_choice"),
            Self::OneToolCall => Some("parallel_tool_calls"),
            Self::Verbosity => Some("verbosity"),
            Self::MaxTokens => Some("max_tokens"),
            Self::Reasoning => Some("reasoning"),
            Self::Tools => Some("tools"),
        }
    }

    /// A model that knows of no reasoning does none, as was asked.
    pub fn changes_the_reply(self, request: &Request) -> bool {
        self != Self::Reasoning || request.reasoning != Some(Effort::None)
    }
}

/// Equal for requests that a server treats alike. A refusal may be of one value, or of two settings together, and
/// what a call is sent with must not depend on which calls came first.
pub fn kind_of(request: &Request, omit: Omit) -> String {
    let Request {
        messages: _,
        schema: _,
        temperature,
        max_tokens,
        stop,
        reasoning,
        tools,
        tool_choice,
        one_tool_call,
        top_p,
        verbosity,
    } = request;
    format!(
        "{:?}",
        (
            omit,
            temperature,
            max_tokens,
            stop,
            reasoning,
            tools.is_empty(),
            tool_choice,
            one_tool_call,
            top_p,
            verbosity
        )
    )
}
