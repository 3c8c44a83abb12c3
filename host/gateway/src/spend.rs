//! What live calls have cost so far, and the budget that stops them.

use crate::chat::{Reply, Usage};
use crate::config::ModelConfig;
use serde::{Deserialize, Serialize};

/// What live calls cost, as their providers bill it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Spent {
    /// US dollars, of the models that have a price.
    pub usd: f64,
    /// Input and output tokens.
    pub tokens: u64,
}

impl Spent {
    /// What a reply of `model`'s cost. No more than `warm_tokens` get the price of a read from the cache.
    #[doc(hidden)]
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

impl From<harnest_stats::Cost> for Spent {
    fn from(cost: harnest_stats::Cost) -> Self {
        Self { usd: cost.usd, tokens: cost.tokens }
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.usd += other.usd;
        self.tokens += other.tokens;
    }
}

/// How many model calls were made, by where their replies came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallCounts {
    /// The calls that a model answered.
    pub live: u64,
    /// The calls that were answered from the study, from a recording, or by the same call under way.
    pub reused: u64,
}

/// Limits on live spend, across resumes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Budget {
    /// The most US dollars.
    pub usd: Option<f64>,
    /// The most tokens.
    pub tokens: Option<u64>,
}

impl Budget {
    /// If `spent` has reached a limit: its key in the config, and how much of it is used, in words.
    pub fn reached(&self, spent: Spent) -> Option<(&'static str, String)> {
        match (self.usd, self.tokens) {
            (Some(limit), _) if spent.usd >= limit => Some(("usd", format!("${:.4} of ${limit}", spent.usd))),
            (_, Some(limit)) if spent.tokens >= limit => {
                Some(("tokens", format!("{} of {limit} tokens", spent.tokens)))
            }
            _ => None,
        }
    }

    /// Whether another live call may be sent, and if not, how to go on.
    pub(crate) fn allows_more(&self, spent: Spent) -> Result<(), String> {
        let Some((key, used)) = self.reached(spent) else { return Ok(()) };
        Err(format!(
            "the budget is spent ({used}); raise `{key}` under [budget] in harnest.toml and run the same command \
             again: it resumes, and pays for no call twice"
        ))
    }
}
