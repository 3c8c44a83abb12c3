//! The chance that the gate confirms a real improvement, found by putting simulated trials through it.

use crate::gate::gate;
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
    /// How often each side runs each task.
    pub repeats: u32,
    /// The gate's rules.
    pub rules: Rules,
    /// The gate's significance level.
    pub alpha: f64,
}

impl Design {
    /// For a finalist that costs `share` less at the same quality, or under `quality` solves `share` more.
    pub fn chance_of_confirming(&self, share: f64) -> f64 {
        // The simulated cost is in no unit, so no cap applies to it.
        let rules = Rules { max_cost: None, ..self.rules };
        let accepted = |&seed: &u64| {
            let [baseline, finalist] = self.draw(share, seed);
            gate(&baseline, &finalist, &rules, self.alpha, seed).verdict == Verdict::Accepted
        };
        (0..DRAWS).into_par_iter().filter(accepted).count() as f64 / DRAWS as f64
    }

    fn draw(&self, share: f64, seed: u64) -> [Vec<Sample>; 2] {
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
        let mut sides = [Vec::new(), Vec::new()];
        for (task, family) in self.families.iter().enumerate() {
            let (chance, cost) = *known.entry(family).or_insert_with(|| {
                let chance = if random.random_bool(EASY_SHARE) { CHANCE_IF_EASY } else { CHANCE_IF_HARD };
                (chance, factor(COST_BETWEEN, random.random()))
            });
            for (side, (rescued, saved)) in sides.iter_mut().zip([(0.0, 0.0), effect]) {
                for _ in 0..self.repeats {
                    let reward = f64::from(random.random::<f64>() < chance + (1.0 - chance) * rescued);
                    let cost = cost * (1.0 - saved) * factor(COST_WITHIN, random.random());
                    let measured = Some(Measured { reward, cost });
                    side.push(Sample { task: task.to_string(), family: family.clone(), measured });
                }
            }
        }
        sides
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn design(tasks: usize, alpha: f64) -> Design {
        let families = (0..tasks).map(|task| task.to_string()).collect();
        Design { families, repeats: 2, rules: Rules::default(), alpha }
    }

    /// On real leaderboard runs of this size, the gate accepts 80% of such savings and 5.5% of none.
    #[test]
    fn the_chances_on_forty_tasks_are_near_those_on_real_runs() {
        let [none, real] = [0.0, 0.3].map(|share| design(40, 0.05).chance_of_confirming(share));
        assert!(none < 0.1 && (0.65..0.9).contains(&real), "{none} {real}");
    }

    #[test]
    fn fewer_tasks_and_a_later_query_each_lower_the_chance() {
        let [first, small, later] =
            [(24, 0.05), (8, 0.05), (24, 0.003)].map(|(tasks, alpha)| design(tasks, alpha).chance_of_confirming(0.3));
        assert!(small < first && later < first, "{first} {small} {later}");
    }
}
