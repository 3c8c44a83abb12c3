//! A model's prices, and what they make a call cost.

use crate::chat::Usage;
use serde::{Deserialize, Serialize};

/// Dollars for a million tokens. A cache price that is left out is the input price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For tokens of the request.
    pub input: f64,
    /// For tokens of the reply.
    pub output: f64,
    /// For tokens that are read from the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// For tokens that are written to the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// For what is cached for longer than usual. Left out, it is `cache_write`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<f64>,
    /// In a tier: the input tokens past which it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<u64>,
    /// The tier that prices the whole of a call with a long context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long: Option<Box<Price>>,
}

impl Price {
    /// `key` is where the config has it.
    pub(crate) fn validate(&self, key: &str, is_tier: bool) -> Result<(), String> {
        let prices = [
            ("input", Some(self.input)),
            ("output", Some(self.output)),
            ("cache_read", self.cache_read),
            ("cache_write", self.cache_write),
            ("cache_write_long", self.cache_write_long),
        ];
        if let Some((name, _)) = prices.iter().find(|(_, usd)| usd.is_some_and(|usd| !is_dollars(usd))) {
            return Err(format!("`{key}.{name}` must be a number of dollars, 0 or more"));
        }
        if self.above.is_some() != is_tier {
            return Err(
                "a tier is written as `usd_per_million.long = { above = 200_000, input = ..., output = ... }`".into()
            );
        }
        let Some(long) = &self.long else { return Ok(()) };
        // Most tokens of a long call are cached, so the input price in their place would be far off.
        let cached = |price: &Self| [price.cache_read, price.cache_write, price.cache_write_long];
        let pairs = cached(self).into_iter().zip(cached(long));
        let mut named = ["cache_read", "cache_write", "cache_write_long"].into_iter().zip(pairs);
        match named.find(|(_, (own, tier))| own.is_some() && tier.is_none()) {
            Some((name, _)) => Err(format!("`{key}` has `{name}`, so `{key}.long` needs it too")),
            None => long.validate(&format!("{key}.long"), true),
        }
    }

    /// Bills each token once: as read from the cache, written to it, plain input or output.
    pub(crate) fn usd(&self, usage: &Usage) -> f64 {
        if let Some(long) = self.long.as_ref().filter(|long| Some(usage.input) > long.above) {
            return long.usd(usage);
        }
        let plain = usage.input.saturating_sub(usage.cache_read + usage.cache_write);
        let write = self.cache_write.unwrap_or(self.input);
        let millionths = plain as f64 * self.input
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write.saturating_sub(usage.cache_write_long) as f64 * write
            + usage.cache_write_long as f64 * self.cache_write_long.unwrap_or(write)
            + usage.output as f64 * self.output;
        millionths / 1e6
    }
}

pub(crate) fn is_dollars(usd: f64) -> bool {
    usd.is_finite() && usd >= 0.0
}
