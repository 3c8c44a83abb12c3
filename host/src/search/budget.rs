//! What the budget still covers, judged by what trials have cost so far.

use super::inputs::Search;
use super::split::Split;
use crate::study::{Fact, Replay};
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
}

/// A `quality` finalist that the last round brings up is taken to cost at most this multiple of the baseline.
const DEAREST: f64 = 3.0;

/// What the search must leave for the gate: all its passes for today's leaders, or one for a dear one still to come.
pub(super) struct Reserve {
    /// Of each side.
    trials: usize,
    passes: u32,
    /// One of the baseline's on the held-out tasks, where those are of another kind than the search's.
    held_out_trial: Option<Spend>,
}

impl Reserve {
    pub async fn new(search: &Search<'_>, split: &Split) -> Result<Self> {
        let is_needed = search.config.search.tasks.is_some() && search.has_budget();
        let held_out_trial = if is_needed { split.held_out.price(search).await? } else { None };
        Ok(Self { trials: split.gate_trials(search.config), passes: search.config.holdout.passes(), held_out_trial })
    }

    /// For a baseline whose search trials take `trial`, and finalists that cost these multiples of it.
    pub fn gate(&self, trial: Spend, finalists: impl Iterator<Item = (Objective, f64)>) -> Spend {
        let (mut today, mut dearest) = (1.0, 1.0);
        for (objective, ratio) in finalists {
            // A later leader may save less. The control spends what its finalist does, less the baseline's own trials.
            let ratio = if ratio.is_finite() { ratio.max(1.0) } else { 1.0 };
            today += if objective == Objective::Phi { ratio } else { 2.0 * ratio - 1.0 };
            dearest += if objective == Objective::Phi { ratio } else { ratio.max(DEAREST) };
        }
        let sides = f64::max(today, dearest / f64::from(self.passes));
        self.held_out_trial.unwrap_or(trial).times(sides * self.trials as f64)
    }
}

/// What is left of the budget. It is infinite in a unit that has no limit.
pub(super) struct Left {
    amount: Spend,
    /// The share of calls that are paid for. Those from a recording are free.
    live_share: f64,
}

impl Left {
    /// Takes `work` off, and says whether it was covered.
    pub fn pay(&mut self, work: Spend) -> bool {
        self.amount = self.amount.plus(work.times(-self.live_share));
        self.amount.tokens >= 0.0 && self.amount.usd >= 0.0
    }

    /// How often it covers `work`: negative if it is overdrawn, and infinite if that is free or nothing limits it.
    pub fn covers(&self, work: Spend) -> f64 {
        let times = |left: f64, work: f64| if work > 0.0 || left < 0.0 { left / work } else { f64::INFINITY };
        let work = work.times(self.live_share);
        times(self.amount.tokens, work.tokens).min(times(self.amount.usd, work.usd))
    }
}

impl Search<'_> {
    /// A replay follows the decisions that its bundle holds.
    pub(super) fn has_budget(&self) -> bool {
        self.config.replay.is_none() && (self.config.budget.usd.is_some() || self.config.budget.tokens.is_some())
    }

    /// Whether the budget covers `work`. A yes is stored as the `decision`, which then stands.
    pub(super) async fn affords(&self, decision: impl Fn() -> Fact<bool>, work: Spend) -> Result<bool> {
        let is_stored = self.study.db.fact(decision()).await?.is_some();
        if is_stored || self.config.replay == Some(Replay::Stored) {
            return Ok(is_stored);
        }
        let is_covered = self.left(Spend::default()).await?.pay(work);
        if is_covered {
            self.study.db.set_fact(decision(), &true).await?;
        }
        Ok(is_covered)
    }

    /// Once `reserved` is set aside.
    pub(super) async fn left(&self, reserved: Spend) -> Result<Left> {
        let calls = self.study.db.call_totals().await?;
        let (spent, budget) = (self.study.models().spent(), &self.config.budget);
        let amount = Spend {
            tokens: budget.tokens.map_or(f64::INFINITY, |limit| limit as f64 - spent.tokens as f64),
            usd: budget.usd.map_or(f64::INFINITY, |limit| limit - spent.usd),
        };
        let mut left = Left { amount, live_share: calls.paid as f64 / (calls.paid + calls.recorded).max(1) as f64 };
        left.pay(reserved);
        Ok(left)
    }
}
