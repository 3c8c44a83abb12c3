//! The chance that the gate confirms a real improvement, found by putting simulated trials through it.

use crate::gate::{gate, staged};
use crate::rules::{Objective, Rules};
use crate::sample::{Measured, Sample};
use crate::verdict::Verdict;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

const DRAWS: u64 = 200;

// The noise is that of public Terminal-Bench submissions, where most tasks nearly always pass or nearly always fail.
const EASY_SHARE: f64 = 0.45;
const CHANCE_IF_EASY: f64 = 0.92;
const CHANCE_IF_HARD: f64 = 0.065;
/// Standard deviations of the logarithm of cost: between families, and between trials of one task.
const COST_BETWEEN: f64 = 0.7;
const COST_WITHIN: f64 = 0.3;

/// The held-out side of a study.
pub struct Design {
    /// The family of each task.
    pub families: Vec<String>,
    /// The most passes over them.
    pub passes: u32,
    /// The gate's rules.
    pub rules: Rules,
    /// The number of the query.
    pub query: u32,
}

impl Design {
    /// For a finalist that costs `share` less at the same quality, or under `quality` solves `share` more.
    pub fn chance_of_confirming(&self, share: f64) -> f64 {
        // The simulated cost is in no unit, so no cap applies to it.
        let rules = Rules { max_cost: None, max_cost_ratio: None, ..self.rules };
        let accepted = |&seed: &u64| {
            let (mut sides, mut pass) = ([Vec::new(), Vec::new()], self.passes_of(share, seed));
            let look = |passes: u32| {
                while sides[0].len() < passes as usize * self.families.len() {
                    pass(&mut sides);
                }
                gate(&sides[0], &sides[1], &rules, self.query, seed)
            };
            staged(self.passes, look).0.verdict == Verdict::Accepted
        };
        (0..DRAWS).into_par_iter().filter(accepted).count() as f64 / DRAWS as f64
    }

    /// A function that adds one pass to the baseline's trials and the finalist's.
    fn passes_of(&self, share: f64, seed: u64) -> impl FnMut(&mut [Vec<Sample>; 2]) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        // The permutation test counts its streams up from 0.
        random.set_stream(u64::MAX);
        let factor = |spread: f64, quantile: f64| (spread * Normal::standard().inverse_cdf(quantile)).exp();
        let quality = EASY_SHARE * CHANCE_IF_EASY + (1.0 - EASY_SHARE) * CHANCE_IF_HARD;
        // The share of failures that the finalist turns into passes, and the share of cost that it saves.
        let effect = match self.rules.objective {
            Objective::Phi => (0.0, share),
            Objective::Quality => (share * quality / (1.0 - quality), 0.0),
        };
        let mut known = std::collections::BTreeMap::new();
        move |sides| {
            for (task, family) in self.families.iter().enumerate() {
                let (chance, cost) = *known.entry(family).or_insert_with(|| {
                    let chance = if random.random_bool(EASY_SHARE) { CHANCE_IF_EASY } else { CHANCE_IF_HARD };
                    (chance, factor(COST_BETWEEN, random.random()))
                });
                for (side, (rescued, saved)) in sides.iter_mut().zip([(0.0, 0.0), effect]) {
                    let reward = f64::from(random.random::<f64>() < chance + (1.0 - chance) * rescued);
                    let cost = cost * (1.0 - saved) * factor(COST_WITHIN, random.random());
                    let measured = Some(Measured { reward, cost });
                    side.push(Sample { task: task.to_string(), family: family.clone(), measured });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chance(tasks: usize, query: u32, saving: f64) -> f64 {
        let families = (0..tasks).map(|task| task.to_string()).collect();
        Design { families, passes: 5, rules: Rules::default(), query }.chance_of_confirming(saving)
    }

    /// With the noise of real leaderboard runs, the gate accepts about 90% of such savings on 44 tasks, and 35% on 24.
    #[test]
    fn the_chances_are_near_those_on_real_runs() {
        let [none, real, small] = [(44, 0.0), (44, 0.3), (24, 0.3)].map(|(tasks, saving)| chance(tasks, 1, saving));
        assert!(none < 0.1 && (0.8..0.97).contains(&real) && (0.2..0.5).contains(&small), "{none} {real} {small}");
    }

    #[test]
    fn a_later_query_has_a_lower_chance() {
        assert!(chance(44, 5, 0.3) < chance(44, 1, 0.3) - 0.1);
    }
}
