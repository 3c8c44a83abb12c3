//! What a provider would bill for requests that are never sent, by the rules of its cache.

use super::draft::{Cache, Draft};
use super::view::View;
use crate::chat::{Reply, Role, Usage};
use crate::memory::Key;
use crate::provider::Provider;
use std::collections::HashSet;

/// Providers cache no shorter prefix.
const LEAST_CACHED_TOKENS: u64 = 1_024;

/// One trial's use of a cache that never expires.
pub struct Bill {
    /// The provider was never seen to use a cache that it could have used.
    never_reads: bool,
    /// It counts what it writes to a cache that needs no marks.
    counts_writes: bool,
    /// The prefixes in the cache. Each starts from its model's name.
    cached: HashSet<Key>,
}

impl Bill {
    /// For a trial whose calls had these replies.
    pub fn new<'a>(recorded: impl Iterator<Item = &'a Reply> + Clone) -> Self {
        let usages = recorded.map(|reply| reply.usage);
        let long = usages.clone().filter(|usage| usage.input >= LEAST_CACHED_TOKENS).count();
        Self {
            never_reads: long > 2 && usages.clone().all(|usage| usage.cache_read == 0),
            counts_writes: usages.clone().any(|usage| usage.cache_write > 0),
            cached: HashSet::new(),
        }
    }

    /// What the provider would answer to `draft`, if the model replied as it did to the unedited request.
    ///
    /// The tokens of `recorded` are spread evenly over that request's characters.
    pub fn reply(&mut self, draft: &Draft, recorded: &Reply) -> Reply {
        let (view, config) = (draft.view(), draft.config());
        let tokens =
            |size: usize| (size as f64 * recorded.usage.input as f64 / draft.plain_size().max(1) as f64).round() as u64;
        let prefixes = prefixes(&view, Key::of(&config.name));
        let input = tokens(view.size());
        // Where marks decide, agents mark the system text and the end, and only what ends at a mark can be found.
        let system = view.items.iter().take_while(|item| item.role == Role::System).count();
        let is_kept = |index: usize| match view.cache {
            Cache::Automatic if config.provider() != Provider::Anthropic => true,
            Cache::Automatic => index + 1 == prefixes.len(),
            Cache::Marked => index == system || index + 1 == prefixes.len(),
            Cache::Unmarked => false,
        };
        let found =
            prefixes.iter().rev().find(|(key, _)| self.cached.contains(key)).map_or(0, |(_, size)| tokens(*size));
        let has_none = self.never_reads && draft.cache(false) != Cache::Unmarked;
        let caches = input >= LEAST_CACHED_TOKENS && view.cache != Cache::Unmarked && !has_none;
        let cache_read = if caches && found >= LEAST_CACHED_TOKENS { found } else { 0 };
        self.cached.extend(prefixes.iter().enumerate().filter(|(index, _)| is_kept(*index)).map(|(_, (key, _))| *key));
        let cache_write =
            if caches && (self.counts_writes || view.cache == Cache::Marked) { input - cache_read } else { 0 };
        let cache_write_long = if recorded.usage.cache_write_long > 0 { cache_write } else { 0 };
        Reply {
            usage: Usage { input, cache_read, cache_write, cache_write_long, ..recorded.usage },
            ..recorded.clone()
        }
    }
}

/// The tools, and then each item with all before it: their key, and their size in characters.
fn prefixes(view: &View, model: Key) -> Vec<(Key, usize)> {
    let tools = view.tools.iter().fold((model, 0), |(key, size), tool| (key.then(&tool.name), size + tool.size));
    let mut prefixes = vec![tools];
    for item in &view.items {
        let (key, size) = prefixes[prefixes.len() - 1];
        prefixes.push((key.then(format!("{} {} {}", item.step, item.weight(), item.text)), size + item.weight()));
    }
    prefixes
}
