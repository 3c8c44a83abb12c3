//! Two sides on the tasks that both measured, added up by family: the unit of every test and bound.

use crate::rules::Objective;
use crate::sample::{Measured, Summary, Tasks};
use std::collections::BTreeMap;

/// The task means of each side, summed over some tasks.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Totals {
    pub tasks: usize,
    pub baseline: Measured,
    pub candidate: Measured,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.baseline += other.baseline;
        self.candidate += other.candidate;
    }
}

impl Totals {
    /// The candidate's gain, from −1 to 1. Under `phi` it is (Φb − Φa) / (Φb + Φa), which is
    /// undefined if a side cost nothing or neither earned anything.
    pub fn gain(&self, objective: Objective) -> Option<f64> {
        let (a, b) = (self.baseline, self.candidate);
        let gain = match objective {
            Objective::Quality => (b.reward - a.reward) / self.tasks as f64,
            Objective::Phi if a.cost <= 0.0 || b.cost <= 0.0 => return None,
            Objective::Phi => (b.reward * a.cost - a.reward * b.cost) / (b.reward * a.cost + a.reward * b.cost),
        };
        gain.is_finite().then_some(gain)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Paired {
    pub families: Vec<Totals>,
    pub all: Totals,
}

impl Paired {
    pub fn new(baseline: &Tasks, candidate: &Tasks) -> Self {
        let mut families = BTreeMap::<&str, Totals>::new();
        let mut all = Totals::default();
        for (&task, b) in candidate {
            let Some(a) = baseline.get(task) else { continue };
            let (Some(baseline), Some(candidate)) = (a.mean(), b.mean()) else { continue };
            let family = [a.family, b.family].into_iter().find(|name| !name.is_empty()).unwrap_or(task);
            let totals = Totals { tasks: 1, baseline, candidate };
            *families.entry(family).or_default() += totals;
            all += totals;
        }
        Self { families: families.into_values().collect(), all }
    }

    /// The mean size of a family, where each counts by the square of its size, as it does in the variance of a mean.
    pub fn typical_family(&self) -> f64 {
        let moment = |power: i32| self.families.iter().map(|family| (family.tasks as f64).powi(power)).sum::<f64>();
        moment(3) / moment(2)
    }

    /// The baseline's summary and the candidate's. `None` if they share no task.
    pub fn summaries(&self) -> Option<(Summary, Summary)> {
        Summary::from_total(self.all.baseline, self.all.tasks)
            .zip(Summary::from_total(self.all.candidate, self.all.tasks))
    }
}
