//! What the budget still covers, judged by what trials have cost so far.

use super::inputs::Search;
use harnest_base::error::Result;
use harnest_stats::{Cost, Objective};

/// An amount in both units that a budget can be set in.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spend {
    pub tokens: f64,
    pub usd: f64,
}

impl Spend {
    /// Of one trial like those that cost this.
    pub fn mean(costs: impl ExactSizeIterator<Item = Cost>) -> Self {
        let count = costs.len().max(1) as f64;
        let total: Cost = costs.sum();
        Self { tokens: total.tokens as f64 / count, usd: total.usd / count }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, usd: self.usd + other.usd }
    }

    pub fn times(self, count: f64) -> Self {
        Self { tokens: self.tokens * count, usd: self.usd * count }
    }

    pub fn max(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), usd: self.usd.max(other.usd) }
    }
}

impl Search<'_> {
    /// The cost of a gate with `trials` on each side, the control included.
    pub(super) fn gate_spend(&self, baseline: Spend, finalist: Spend, trials: usize) -> Spend {
        let sides = if self.config.search.objective == Objective::Quality { 2.0 } else { 1.0 };
        baseline.plus(finalist.times(sides)).times(trials as f64)
    }

    /// How often the budget covers `work` once `reserved` is set aside: negative if it does not cover even that, and
    /// infinite if it sets no limit.
    pub(super) async fn covers(&self, work: Spend, reserved: Spend) -> Result<f64> {
        // Calls from a recording are free.
        let calls = self.study.db.call_totals().await?;
        let live_share = calls.paid as f64 / (calls.paid + calls.recorded).max(1) as f64;
        let (work, reserved) = (work.times(live_share), reserved.times(live_share));
        let (spent, budget) = (self.study.models().spent(), &self.config.budget);
        let times = |limit: Option<f64>, taken: f64, work: f64| match limit {
            Some(limit) if work > 0.0 || taken > limit => (limit - taken) / work,
            _ => f64::INFINITY,
        };
        let tokens = times(budget.tokens.map(|limit| limit as f64), spent.tokens as f64 + reserved.tokens, work.tokens);
        Ok(tokens.min(times(budget.usd, spent.usd + reserved.usd, work.usd)))
    }
}
