//! Trials as the statistics see them, and their means by task and overall.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One planned trial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The task's name, by which the trials of two sides are paired.
    pub task: String,
    /// The group of related tasks that it belongs to. Empty for a task that is its own family.
    pub family: String,
    /// The result. `None` for a missing trial.
    pub measured: Option<Measured>,
}

/// The result of a trial.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// The verifier's reward, from 0 to 1.
    pub reward: f64,
    /// What the trial cost, in the study's unit.
    pub cost: f64,
}

impl std::ops::AddAssign for Measured {
    fn add_assign(&mut self, other: Self) {
        self.reward += other.reward;
        self.cost += other.cost;
    }
}

impl Measured {
    fn over(self, count: usize) -> Option<Self> {
        (count > 0).then(|| Self { reward: self.reward / count as f64, cost: self.cost / count as f64 })
    }
}

/// Means over tasks, and their ratio.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The mean reward.
    pub quality: f64,
    /// The mean cost of a trial.
    pub cost: f64,
    /// Φ: quality over cost. `None` at zero cost.
    pub phi: Option<f64>,
}

impl Summary {
    /// From the sum of the means of `tasks` tasks.
    pub(super) fn from_total(total: Measured, tasks: usize) -> Option<Self> {
        let Measured { reward: quality, cost } = total.over(tasks)?;
        Some(Self { quality, cost, phi: Some(quality / cost).filter(|phi| phi.is_finite()) })
    }
}

/// Averages the repeats of each task, then the tasks. `None` if no trial is usable.
pub fn summarize(samples: &[Sample]) -> Option<Summary> {
    let (mut total, mut tasks) = (Measured::default(), 0);
    for mean in by_task(samples).values().filter_map(Repeats::mean) {
        total += mean;
        tasks += 1;
    }
    Summary::from_total(total, tasks)
}

/// One side's trials of one task.
#[derive(Debug, Clone, Default)]
pub(super) struct Repeats<'a> {
    pub family: &'a str,
    pub usable: usize,
    pub missing: usize,
    pub total: Measured,
}

impl Repeats<'_> {
    pub fn mean(&self) -> Option<Measured> {
        self.total.over(self.usable)
    }
}

/// Sorted by name, so that the order in which trials finished does not change a seeded draw.
pub(super) type Tasks<'a> = BTreeMap<&'a str, Repeats<'a>>;

pub(super) fn by_task(samples: &[Sample]) -> Tasks<'_> {
    let mut tasks = Tasks::new();
    for sample in samples {
        let repeats = tasks.entry(&sample.task).or_default();
        if repeats.family.is_empty() {
            repeats.family = &sample.family;
        }
        match sample.measured.filter(|trial| trial.reward.is_finite() && trial.cost.is_finite()) {
            Some(trial) => {
                repeats.total += trial;
                repeats.usable += 1;
            }
            None => repeats.missing += 1,
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::trial;

    #[test]
    fn repeats_are_averaged_first_and_phi_is_a_ratio_of_totals() {
        let samples = [trial(0, 1.0, 1.0), trial(0, 1.0, 2.0), trial(0, 1.0, 3.0), trial(1, 0.0, 6.0)];
        assert_eq!(summarize(&samples), Some(Summary { quality: 0.5, cost: 4.0, phi: Some(0.125) }));
    }

    #[test]
    fn phi_is_undefined_at_zero_cost() {
        assert_eq!(summarize(&[trial(0, 1.0, 0.0)]), Some(Summary { quality: 1.0, cost: 0.0, phi: None }));
    }

    #[test]
    fn a_missing_trial_is_left_out_and_is_no_failure() {
        let missing = Sample { measured: None, ..trial(0, 0.0, 0.0) };
        assert_eq!(summarize(&[missing.clone(), trial(1, f64::NAN, 1.0)]), None);
        assert_eq!(summarize(&[missing, trial(0, 1.0, 2.0)]).unwrap().quality, 1.0);
    }
}
