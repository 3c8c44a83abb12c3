//! Prices, what live calls have cost so far, and the budget that stops them.

use super::chat::{Reply, Usage};
use super::config::ModelConfig;
use serde::{Deserialize, Serialize};

/// Dollars for a million tokens. A cache price that is left out is the input price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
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
    pub(super) fn validate(&self, key: &str, is_tier: bool) -> Result<(), String> {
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
    fn usd(&self, usage: &Usage) -> f64 {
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

pub(super) fn is_dollars(usd: f64) -> bool {
    usd.is_finite() && usd >= 0.0
}

/// What live calls cost, as their providers bill it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Spent {
    pub usd: f64,
    pub tokens: u64,
}

impl Spent {
    /// For a reply of `model`'s, where no more than `warm_tokens` get the price of a read from the cache.
    pub fn on(reply: &Reply, model: &ModelConfig, warm_tokens: u64) -> Self {
        let usage = Usage { cache_read: reply.usage.cache_read.min(warm_tokens), ..reply.usage };
        let of_tool = |(tool, uses): (&String, &u64)| model.usd_per_use.get(tool).map(|usd| usd * *uses as f64);
        let of_tokens = model.usd_per_million.as_ref().map_or(0.0, |price| price.usd(&usage));
        Self {
            usd: reply.tool_uses.iter().filter_map(of_tool).fold(of_tokens, |a, b| a + b),
            tokens: usage.input + usage.output,
        }
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.usd += other.usd;
        self.tokens += other.tokens;
    }
}

/// Limits on live spend, across resumes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl Budget {
    /// Whether another live call may be sent, and if not, how to go on.
    pub(super) fn allows_more(&self, spent: Spent) -> Result<(), String> {
        let (key, used) = match (self.usd, self.tokens) {
            (Some(limit), _) if spent.usd >= limit => ("usd", format!("${:.4} of ${limit}", spent.usd)),
            (_, Some(limit)) if spent.tokens >= limit => ("tokens", format!("{} of {limit} tokens", spent.tokens)),
            _ => return Ok(()),
        };
        Err(format!(
            "the budget is spent ({used}); raise `{key}` under [budget] in harnest.toml and run the same command \
             again: it resumes, and pays for no call twice"
        ))
    }
}
