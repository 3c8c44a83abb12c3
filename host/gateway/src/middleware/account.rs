//! What a conversation has cost, and about what each of its calls would have cost unedited.

use super::draft::{Cache, Draft};
use super::kept::Last;
use crate::chat::{Failure, Reply, Usage};
use crate::spend::Spent;

impl Draft {
    /// Counts a call that middleware made itself.
    pub fn add_spent(&mut self, spent: Spent) {
        self.kept.usd += spent.usd;
        self.kept.tokens += spent.tokens;
    }

    /// Takes in what the provider made of the request. For an answer, gives about what it would have cost unedited.
    pub fn replied(&mut self, reply: &Reply) -> Option<Spent> {
        self.add_spent(Spent::on(reply, self.config(), u64::MAX));
        self.overflows = if reply.failure == Some(Failure::Overflow) { self.overflows + 1 } else { 0 };
        if reply.refused {
            return None;
        }
        let now = Last { size: self.size(), plain_size: self.plain_size(), tokens: reply.usage.input };
        let usage = self.unedited_usage(reply.usage, now);
        self.kept.last = Some(now);
        self.kept.was_cached |= reply.usage.cache_read > 0;
        if self.author(self.step() + 1) != Some(&self.alias) {
            self.kept.authors.insert(self.step() + 1, self.alias.clone());
        }
        let plain = Reply { usage, tool_uses: reply.tool_uses.clone(), ..Reply::default() };
        Some(Spent::on(&plain, &self.target.models[&self.target.alias], u64::MAX))
    }

    /// An unedited request starts with the one before it, which is therefore in the cache, if the agent uses that.
    fn unedited_usage(&self, usage: Usage, now: Last) -> Usage {
        let tokens = |size: usize| (size as f64 * usage.input as f64 / now.size.max(1) as f64).round() as u64;
        let removed = |call: Last| call.plain_size.saturating_sub(call.size);
        let is_rerouted = self.alias != self.target.alias;
        let cache_read = match (self.cache(false), self.kept.last) {
            (Cache::Unmarked, _) => {
                return Usage { input: tokens(now.plain_size), output: usage.output, ..Usage::default() };
            }
            _ if now.size == now.plain_size && !is_rerouted => return usage,
            // No edit broke the cache, so the provider has forgotten the conversation, as it would have unedited.
            (_, Some(last)) if removed(now) <= removed(last) && !is_rerouted && 2 * usage.cache_read < last.tokens => {
                usage.cache_read
            }
            (_, Some(last)) => tokens(last.plain_size),
            (_, None) => usage.cache_read,
        };
        let input = tokens(now.plain_size);
        let cache_read = cache_read.min(input);
        let cache_write = if usage.cache_write > 0 { input - cache_read } else { 0 };
        let cache_write_long = if usage.cache_write_long > 0 { cache_write } else { 0 };
        Usage { input, cache_read, cache_write, cache_write_long, ..usage }
    }
}
