//! From what a server said to a [`Reply`] that has a cost, whatever the server left out.

use crate::chat::{Effort, Failure, Message, Reply, Request, Thought, Thoughts, ToolCall, Usage};
use serde_json::json;
use std::collections::{BTreeMap, HashSet};

/// How a reply ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum End {
    #[default]
    Done,
    Cut,
    Blocked,
    Malformed,
    /// The provider failed, though its status said that it did not.
    Outage,
}

impl End {
    /// Servers' words for it overlap and never clash, so one list serves all.
    pub fn of(stop: &str) -> Self {
        match stop.to_lowercase().as_str() {
            "length"
            | "model_length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_context_window_exceeded"
            | "pause_turn"
            | "server_timeout"
            | "continuation"
            | "incomplete" => Self::Cut,
            "content_filter"
            | "refusal"
            | "sensitive"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation"
            | "escalation"
            | "model_armor" => Self::Blocked,
            "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "too_many_tool_calls"
            | "schema_enforcement_failed" => Self::Malformed,
            "error"
            | "network_error"
            | "insufficient_system_resource"
            | "abort"
            | "other"
            | "failed"
            | "cancelled"
            | "queued"
            | "in_progress"
            | "missing_thought_signature"
            | "pup_limited_disabled" => Self::Outage,
            _ => Self::Done,
        }
    }
}

/// A server's answer as it gave it. A count that it left out is 0.
#[derive(Debug, Default)]
pub struct RawReply {
    pub text: String,
    pub thinking: String,
    pub tool_calls: Vec<ToolCall>,
    /// What the provider wants back with this turn.
    pub thoughts: Vec<Thought>,
    pub end: End,
    pub stop: Option<String>,
    pub usage: Usage,
    pub total_tokens: u64,
    pub tool_uses: BTreeMap<String, u64>,
    /// Nothing in the answer shows that the model can reason. Such servers accept the setting all the same.
    pub cannot_reason: bool,
    /// Where the server times its own work.
    pub seconds: Option<f64>,
}

impl RawReply {
    pub(super) fn ended_by(stop: Option<&str>) -> Self {
        Self { end: stop.map(End::of).unwrap_or_default(), stop: stop.map(str::to_owned), ..Self::default() }
    }

    /// As it came, for an agent that reads the provider's own JSON. `estimate` gives the tokens of its request.
    pub fn into_plain_reply(self, seconds: f64, estimate: impl FnOnce() -> u64) -> Reply {
        Reply {
            usage: self.billed(estimate),
            text: self.text,
            tool_calls: self.tool_calls.into_iter().map(|call| ToolCall { thoughts: None, ..call }).collect(),
            truncated: self.end == End::Cut,
            malformed: self.end == End::Malformed,
            failure: match self.end {
                End::Blocked => Some(Failure::Policy),
                End::Outage => Some(Failure::Outage),
                _ => None,
            },
            stop: self.stop,
            seconds: self.seconds.unwrap_or(seconds),
            tool_uses: self.tool_uses,
            ..Reply::default()
        }
    }

    /// The reply of the model with the identity `model`, to a request that took `seconds`.
    pub fn into_reply(mut self, model: String, request: &Request, seed: u64, seconds: f64) -> Reply {
        let in_vain = match request.reasoning {
            Some(Effort::None) => self.usage.reasoning > 0,
            Some(_) => self.cannot_reason,
            None => false,
        };
        let own_thoughts: Vec<_> = self.tool_calls.iter_mut().map(|call| call.thoughts.take()).collect();
        let mut shared_thoughts = std::mem::take(&mut self.thoughts);
        let mut reply = self.into_plain_reply(seconds, || request.estimated_tokens());
        if let Some(end) = request.stops().filter_map(|stop| reply.text.find(stop)).min() {
            reply.text.truncate(end);
            reply.truncated = false;
        }
        if reply.malformed {
            reply.tool_calls.clear();
        }
        let earlier = request.messages.iter().flat_map(|message| &message.tool_calls);
        let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
        let signed = |parts: Vec<Thought>| (!parts.is_empty()).then(|| Thoughts { model: model.clone(), parts });
        for (index, (call, own)) in reply.tool_calls.iter_mut().zip(own_thoughts).enumerate() {
            // Some servers give no id, or always the same. The conversation may go on at one that takes only plain ones.
            let is_plain =
                !call.id.is_empty() && call.id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if !is_plain || !taken.insert(call.id.clone()) {
                call.id = format!("call_{seed:x}_{index}");
            }
            if call.arguments.is_null() || call.arguments == "" {
                call.arguments = json!({});
            }
            call.thoughts =
                signed(shared_thoughts.drain(..).chain(own.into_iter().flat_map(|own| own.parts)).collect());
        }
        Reply {
            thoughts: signed(shared_thoughts),
            ignored: Vec::from_iter(in_vain.then(|| "reasoning".into())),
            ..reply
        }
    }

    /// The server's counts. One that is missing, zero or absurd is estimated: no call is free.
    fn billed(&self, estimate: impl FnOnce() -> u64) -> Usage {
        let given = |tokens: u64| Some(tokens).filter(|tokens| (1..=u32::MAX.into()).contains(tokens));
        let input = given(self.usage.input).unwrap_or_else(estimate);
        // Some servers count hidden reasoning in the total alone, and bill it.
        let rest = given(self.total_tokens).and_then(|total| given(total.checked_sub(input)?));
        let written =
            self.text.len() + self.thinking.len() + self.tool_calls.iter().map(ToolCall::bytes).sum::<usize>();
        let output = given(self.usage.output).max(rest).unwrap_or(written.div_ceil(4) as u64);
        let cache_read = self.usage.cache_read.min(input);
        let cache_write = self.usage.cache_write.min(input - cache_read);
        let cache_write_long = self.usage.cache_write_long.min(cache_write);
        Usage { input, output, cache_read, cache_write, cache_write_long, reasoning: self.usage.reasoning.min(output) }
    }

    /// Whether `message` still says what this reply said, so that the reply's own blocks can stand for it.
    pub(super) fn matches(&self, message: &Message) -> bool {
        let same =
            |(own, other): (&ToolCall, &ToolCall)| own.name == other.name && (own.id == other.id || own.id.is_empty());
        self.text == message.content
            && self.tool_calls.len() == message.tool_calls.len()
            && self.tool_calls.iter().zip(&message.tool_calls).all(same)
    }
}
