//! Whether it pays to shorten a conversation's history, which breaks the provider's cache from there on.

use harnest_plugin::{Cache, Item, Prices, View};

/// An edit must earn its cost back within this share of the steps so far. In a simulation of half the tasks of
/// 445 recorded runs, the bill was lowest from 0.2 to 0.5.
const HORIZON: f64 = 0.3;
/// About as many characters of text as an image costs.
const MEDIA_SIZE: usize = 4_000;

/// For a provider that has a cache, where the config has no prices: Anthropic's, as multiples of the input price.
const USUAL: Prices = Prices { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 };

/// In characters.
pub fn weight(item: &Item) -> usize {
    item.size + item.media * MEDIA_SIZE
}

/// An edit of history. Sizes are in characters.
pub struct Cut {
    /// The index of the first item that it changes.
    pub from: usize,
    pub removed: usize,
    /// What a model reads and writes to make it.
    pub read: usize,
    pub written: usize,
}

impl Cut {
    /// With neither prices nor a cache, every token counts alike.
    pub fn pays(&self, view: &View) -> bool {
        let (input, output, read, write) = match (view.prices.or(view.was_cached.then_some(USUAL)), view.cache) {
            (Some(prices), Cache::Unmarked) => (prices.input, prices.output, prices.input, prices.input),
            (Some(prices), _) => (prices.input, prices.output, prices.cache_read, prices.cache_write),
            (None, _) => (1.0, 1.0, 1.0, 1.0),
        };
        // Where marks decide, nothing is found in the cache between the system text and the end.
        let from = match view.cache {
            Cache::Marked => view.items.iter().take_while(|item| item.role == "system").count().min(self.from),
            _ => self.from,
        };
        let cached: usize = view.items[from..].iter().filter(|item| item.step < view.step).map(weight).sum();
        let (cached, removed) = (cached as f64, self.removed as f64);
        let once = (cached - removed) * write - cached * read + self.read as f64 * input + self.written as f64 * output;
        removed > 0.0 && removed * read * HORIZON * f64::from(view.step) >= once
    }
}
