//! Which effects add up to each spec's, and so how alike two specs are expected to be.

use super::matrix::{InverseRoot, Matrix, times};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::collections::HashMap;

/// The standard deviations of a pair's effect and of a spec's own, as shares of an edit's.
const PAIR: f64 = 0.35;
const OWN: f64 = 0.4;
/// That of an effect which all specs but the baseline share. Most edits of a good baseline hurt. A model that took
/// them to average zero would put their loss down to the baseline's luck, the more surely the more specs it had seen.
const SHARED: f64 = 3.0;
/// Its number.
const SHARED_EFFECT: usize = 0;
/// Of a spec with more edits, only so many have effects in pairs.
const PAIRED_EDITS: usize = 8;

#[derive(Clone)]
pub(super) struct Effects {
    /// The number of each pair's effect. An edit's own stands under that edit twice.
    numbers: HashMap<(u64, u64), usize>,
    /// The standard deviation of each effect.
    spreads: Vec<f64>,
    /// The numbers of each spec's effects.
    of_spec: Vec<Vec<usize>>,
}

/// The specs that have trials, other than the baseline, before those trials are taken into account.
pub(super) struct Prior {
    /// Sorted.
    pub specs: Vec<usize>,
    /// The inverse of their covariance, where an edit's effect has the variance 1.
    pub precision: Matrix,
}

impl Prior {
    pub fn place(&self, spec: usize) -> Option<usize> {
        self.specs.binary_search(&spec).ok()
    }
}

impl Default for Effects {
    fn default() -> Self {
        Self { numbers: HashMap::new(), spreads: vec![SHARED], of_spec: Vec::new() }
    }
}

impl Effects {
    pub fn specs(&self) -> usize {
        self.of_spec.len()
    }

    pub fn add(&mut self, edits: &[u64]) {
        let mut own = Vec::new();
        for (place, &edit) in edits.iter().enumerate() {
            own.push(self.number((edit, edit), 1.0));
            for &other in edits[..place].iter().filter(|_| place < PAIRED_EDITS) {
                own.push(self.number((edit.min(other), edit.max(other)), PAIR));
            }
        }
        // Every spec is told as its difference from the baseline, which so has no effect of its own.
        if !self.of_spec.is_empty() {
            own.extend([SHARED_EFFECT, self.spreads.len()]);
            self.spreads.push(OWN);
        }
        own.sort_unstable();
        own.dedup();
        self.of_spec.push(own);
    }

    fn number(&mut self, edits: (u64, u64), spread: f64) -> usize {
        *self.numbers.entry(edits).or_insert_with(|| {
            self.spreads.push(spread);
            self.spreads.len() - 1
        })
    }

    pub fn among(&self, specs: Vec<usize>) -> Prior {
        let mut variances = vec![0.0; self.spreads.len()];
        let row = |&spec: &usize| {
            self.of_spec[spec].iter().for_each(|&effect| variances[effect] = self.spreads[effect].powi(2));
            let row = specs.iter().map(|&other| self.sum(other, &variances)).collect();
            self.of_spec[spec].iter().for_each(|&effect| variances[effect] = 0.0);
            row
        };
        let covariance = specs.iter().map(row).collect();
        Prior { precision: InverseRoot::of(&covariance).inverse(), specs }
    }

    /// A draw for every spec, given the values of the `prior`'s. `spread` is the standard deviation of an edit's effect.
    pub fn draw(&self, prior: &Prior, values: &[f64], spread: f64, random: &mut impl Rng) -> Vec<f64> {
        let drawn = |own: &f64| spread * own * random.sample::<f64, _>(StandardNormal);
        let mut effects = Vec::from_iter(self.spreads.iter().map(drawn));
        // A free draw, moved by the least that makes it agree with the values, is a draw given them.
        let gaps =
            Vec::from_iter(prior.specs.iter().zip(values).map(|(&spec, value)| value - self.sum(spec, &effects)));
        for (&spec, pull) in prior.specs.iter().zip(times(&prior.precision, &gaps)) {
            self.of_spec[spec].iter().for_each(|&effect| effects[effect] += pull * self.spreads[effect].powi(2));
        }
        (0..self.specs()).map(|spec| self.sum(spec, &effects)).collect()
    }

    fn sum(&self, spec: usize, effects: &[f64]) -> f64 {
        self.of_spec[spec].iter().map(|&effect| effects[effect]).sum()
    }
}
