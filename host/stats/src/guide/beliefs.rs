//! What a fit says of each measured spec, and how they rank.
//!
//! All this comes from search tasks, looked at many times over, so it is no evidence of a gain. That is the gate's job.

use super::effects::Prior;
use super::response::Response;
use crate::paired::Totals;
use crate::rules::{Objective, Rules};
use crate::sample::Measured;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use std::collections::BTreeMap;

/// Keeps the ratio of two Φ finite where nothing is solved yet.
const LEAST_QUALITY: f64 = 0.02;
/// A spec that is less likely than this to keep its limit is not worth a query of the held-out tasks.
const LEAST_CHANCE: f64 = 0.25;
/// Nor is one that is expected to gain less than this, in quality or in the logarithm of Φ.
const LEAST_GAIN: f64 = 0.005;
/// Standard deviations to each end of a 90% interval.
const REACH: f64 = 1.645;

/// What the search expects of a spec on the search tasks as a whole, from its own trials and those of specs like it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Its mean reward.
    pub quality: f64,
    /// Its mean cost.
    pub cost: f64,
    /// The 90% interval of `quality`, if the baseline's is as it was measured.
    pub quality_interval: (f64, f64),
    /// The same for `cost`.
    pub cost_interval: (f64, f64),
}

/// The model, fitted to the trials so far.
pub struct Beliefs {
    pub(super) prior: Prior,
    /// Of each spec's own trials.
    pub(super) means: BTreeMap<usize, Measured>,
    pub(super) quality: Response,
    pub(super) cost: Response,
}

/// How a spec differs from the baseline.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub quality: f64,
    pub log_cost: f64,
}

impl Beliefs {
    /// `None` for a spec that has no trial.
    pub fn estimate(&self, spec: usize) -> Option<Estimate> {
        let is_free = self.means.get(&spec)?.cost == 0.0;
        let (mean, deviation) = self.change(spec);
        let at = |steps: f64| {
            let (quality, log_cost) =
                (mean.quality + steps * deviation.quality, mean.log_cost + steps * deviation.log_cost);
            let measured = self.measured(Change { quality, log_cost });
            // No factor leads from or to a cost of 0.
            if is_free || self.baseline().cost == 0.0 {
                Measured { cost: self.means[&spec].cost, ..measured }
            } else {
                measured
            }
        };
        let [low, middle, high] = [-REACH, 0.0, REACH].map(at);
        Some(Estimate {
            quality: middle.reward,
            cost: middle.cost,
            quality_interval: (low.reward, high.reward),
            cost_interval: (low.cost, high.cost),
        })
    }

    /// The gate's statistic as expected for a spec, and about its 90% interval. It is 0 where it is undefined.
    pub fn statistic(&self, spec: usize, objective: Objective) -> (f64, (f64, f64)) {
        let (mean, deviation) = self.change(spec);
        // The two doubts are independent, so each end takes of them in proportion to what they do to the gain.
        let by_quality = deviation.quality / (self.measured(mean).reward + LEAST_QUALITY);
        let by_cost = if objective == Objective::Phi { deviation.log_cost } else { 0.0 };
        let doubt = by_quality.hypot(by_cost).max(f64::MIN_POSITIVE);
        let at = |steps: f64| {
            let quality = mean.quality + steps * deviation.quality * by_quality / doubt;
            let log_cost = mean.log_cost - steps * deviation.log_cost * by_cost / doubt;
            let candidate = self.measured(Change { quality, log_cost });
            Totals { tasks: 1, baseline: self.baseline(), candidate }.gain(objective).unwrap_or(0.0)
        };
        (at(0.0), (at(-REACH), at(REACH)))
    }

    /// The specs that have trials, the best first: by gain × (the chance of keeping the objective's limit)².
    /// It is squared since the gate seldom accepts a spec that lies near its limit.
    pub fn ranking(&self, rules: &Rules) -> Vec<usize> {
        let score = |spec: usize| match self.gain(self.change(spec).0, rules) {
            gain if gain > 0.0 => gain * self.chance_to_keep_limit(spec, rules).powi(2),
            gain => gain,
        };
        let mut scored = Vec::from_iter(self.means.keys().map(|&spec| (score(spec), spec)));
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, spec)| spec).collect()
    }

    /// Whether a spec that has trials may well keep the limit on quality or cost, and has a Φ if it needs one.
    pub fn is_eligible(&self, spec: usize, rules: &Rules) -> bool {
        self.chance_to_keep_limit(spec, rules) >= LEAST_CHANCE
    }

    /// The best spec that is worth testing on held-out tasks, among those that are `wanted`.
    pub fn leader(&self, rules: &Rules, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let gains = |spec: usize| self.gain(self.change(spec).0, rules) > LEAST_GAIN && self.means[&spec].reward > 0.0;
        self.ranking(rules).into_iter().find(|&spec| wanted(spec) && gains(spec) && self.is_eligible(spec, rules))
    }

    fn chance_to_keep_limit(&self, spec: usize, rules: &Rules) -> f64 {
        let (mean, deviation) = self.change(spec);
        let doubt = match rules.objective {
            Objective::Phi if self.means[&spec].cost == 0.0 || self.baseline().cost == 0.0 => return 0.0,
            Objective::Phi => deviation.quality,
            Objective::Quality => deviation.log_cost,
        };
        Normal::standard().cdf((self.room(mean, rules) / doubt.max(1e-12)).clamp(-40.0, 40.0))
    }

    /// How far a change stays inside the objective's limit: in quality under `phi`, and else in log cost.
    pub(super) fn room(&self, change: Change, rules: &Rules) -> f64 {
        let baseline = self.baseline();
        match rules.objective {
            Objective::Phi => change.quality + rules.allowed_loss(baseline.reward),
            // Beside a baseline that costs nothing, no factor says what a spec costs, so only the gate holds it to a cap.
            Objective::Quality => match rules.cap(baseline.cost).filter(|_| baseline.cost > 0.0) {
                Some(cap) => (cap / baseline.cost).ln() - change.log_cost,
                None => f64::INFINITY,
            },
        }
    }

    /// In quality, or in the logarithm of Φ.
    pub(super) fn gain(&self, change: Change, rules: &Rules) -> f64 {
        let before = self.baseline().reward;
        let after = (before + change.quality).clamp(0.0, 1.0);
        match rules.objective {
            Objective::Phi => ((after + LEAST_QUALITY) / (before + LEAST_QUALITY)).ln() - change.log_cost,
            Objective::Quality => after - before,
        }
    }

    /// Its mean and its standard deviation.
    fn change(&self, spec: usize) -> (Change, Change) {
        let Some(place) = self.prior.place(spec) else { return Default::default() };
        let mean = Change { quality: self.quality.means[place], log_cost: self.cost.means[place] };
        (mean, Change { quality: self.quality.deviations[place], log_cost: self.cost.deviations[place] })
    }

    fn measured(&self, change: Change) -> Measured {
        let Measured { reward, cost } = self.baseline();
        Measured { reward: (reward + change.quality).clamp(0.0, 1.0), cost: cost * change.log_cost.exp() }
    }

    fn baseline(&self) -> Measured {
        self.means[&0]
    }
}
