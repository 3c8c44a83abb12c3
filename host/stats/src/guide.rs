//! What the trials so far suggest about every spec, measured or not, and which to measure next.
//!
//! A spec is a set of edits of the baseline. Its quality and the logarithm of its cost are each taken as a sum: of its
//! task's level, of an effect of being edited at all, of its edits' effects, of smaller effects of each pair of them,
//! and of a small effect of its own. So a trial of one spec teaches something about all that share an edit with it.

mod beliefs;
mod effects;
mod matrix;
mod response;
mod round;
#[cfg(test)]
mod tests;

use crate::sample::Measured;
pub use beliefs::{Beliefs, Estimate};
use effects::Effects;
use response::{Cell, Response, Spread};
pub use round::Round;
use std::collections::BTreeMap;

/// Before any data: the standard deviations of one edit's effect, and of a trial.
const QUALITY: Spread = Spread { effect: 0.065, noise: 0.3 };
const LOG_COST: Spread = Spread { effect: 0.3, noise: 0.45 };
/// The share of a trial's variance that a repeat would show again, since an edit suits some tasks and not others.
const PERSISTS: f64 = 0.2;
/// No trial counts as cheaper than this share of the mean, so that its logarithm is finite.
const LEAST_COST: f64 = 1e-3;

/// The trials of one spec on one task.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: f64,
    total: Measured,
}

/// The search's model of every spec's quality and cost. Specs are numbered as they are added, the baseline first.
pub struct Guide {
    effects: Effects,
    /// By task, and then by spec.
    trials: BTreeMap<usize, BTreeMap<usize, Tally>>,
    /// Of quality and of cost, as the last fit found them.
    spreads: [Spread; 2],
}

impl Default for Guide {
    fn default() -> Self {
        Self { effects: Effects::default(), trials: BTreeMap::new(), spreads: [QUALITY, LOG_COST] }
    }
}

impl Guide {
    /// Adds a spec. `edits` are hashes of the ways in which it differs from the baseline.
    pub fn add(&mut self, edits: &[u64]) {
        self.effects.add(edits);
    }

    /// Takes in one trial.
    pub fn learn(&mut self, spec: usize, task: usize, measured: Measured) {
        let tally = self.trials.entry(task).or_default().entry(spec).or_default();
        tally.count += 1.0;
        tally.total += measured;
    }

    /// What follows from all trials so far. `None` until the baseline has one.
    pub fn fit(&mut self) -> Option<Beliefs> {
        let means = self.means();
        means.contains_key(&0).then_some(())?;
        let measured = Vec::from_iter(means.keys().copied().skip(1));
        let prior = self.effects.among(measured);
        let rewards = self.cells(|_, _, tally| (tally.total.reward / tally.count, 1.0));
        let quality = Response::fit(&prior, &rewards, QUALITY, &mut self.spreads[0]);
        let cost = Response::fit(&prior, &self.log_costs(), LOG_COST, &mut self.spreads[1]);
        Some(Beliefs { prior, means, quality, cost })
    }

    /// For each spec that has trials, the mean of its tasks' means.
    fn means(&self) -> BTreeMap<usize, Measured> {
        let mut sums = BTreeMap::<usize, Tally>::new();
        for (&spec, Tally { count, total }) in self.trials.values().flatten() {
            let sum = sums.entry(spec).or_default();
            sum.count += 1.0;
            sum.total += Measured { reward: total.reward / count, cost: total.cost / count };
        }
        let mean = |Tally { count, total }| Measured { reward: total.reward / count, cost: total.cost / count };
        sums.into_iter().map(|(spec, sum)| (spec, mean(sum))).collect()
    }

    /// By task. `read` gives a cell's value and its importance, from the task's place, the spec and the trials.
    fn cells(&self, read: impl Fn(usize, usize, &Tally) -> (f64, f64)) -> Vec<Vec<Cell>> {
        let cell = |task: usize, (&spec, tally): (&usize, &Tally)| {
            let (value, importance) = read(task, spec, tally);
            Cell { spec, value, importance, precision: 1.0 / (PERSISTS + (1.0 - PERSISTS) / tally.count) }
        };
        self.trials.values().enumerate().map(|(task, specs)| specs.iter().map(|it| cell(task, it)).collect()).collect()
    }

    /// Φ needs the logarithm of the mean cost. The mean of logarithms would miss the few long runs that a cap cuts or a
    /// cascade adds. So each cost is taken as its spec's factor times its task's level, the logarithm is linearized
    /// there, and a task counts by its level.
    fn log_costs(&self) -> Vec<Vec<Cell>> {
        let all = || self.trials.values().flat_map(BTreeMap::values);
        let mean = all().map(|tally| tally.total.cost / tally.count).sum::<f64>() / all().count() as f64;
        let cost = |tally: &Tally| (tally.total.cost / tally.count / mean).max(LEAST_COST);
        let (mut factors, mut levels) = (vec![1.0; self.effects.specs()], Vec::new());
        for _ in 0..6 {
            let level = |specs: &BTreeMap<usize, Tally>| {
                specs.values().map(cost).sum::<f64>() / specs.keys().map(|&spec| factors[spec]).sum::<f64>()
            };
            levels = self.trials.values().map(level).collect();
            let mut sums = vec![(0.0, 0.0); factors.len()];
            for (specs, level) in self.trials.values().zip(&levels) {
                specs.iter().for_each(|(&spec, tally)| sums[spec] = (sums[spec].0 + cost(tally), sums[spec].1 + level));
            }
            factors = sums.into_iter().map(|(cost, level)| cost / level).collect();
        }
        let usual = levels.iter().sum::<f64>() / levels.len() as f64;
        self.cells(|task, spec, tally| {
            (factors[spec].ln() + cost(tally) / (factors[spec] * levels[task]) - 1.0, levels[task] / usual)
        })
    }
}
