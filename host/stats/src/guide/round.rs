//! Chooses the specs of a round by Thompson sampling: it draws worlds that agree with the trials so far, and takes the
//! specs that beat the leader in them by the most for what their trials cost.

use super::Guide;
use super::beliefs::{Beliefs, Change};
use super::response::Response;
use crate::rules::{Objective, Rules};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

const WORLDS: usize = 64;
/// A spec's promise is divided by this power of its cost.
const THRIFT: f64 = 0.5;
/// What a spec that breaks its limit is worth at best. It is under the baseline's 0, since it would waste a gate.
const BROKEN_LIMIT: f64 = -0.05;
/// The search is over once no more than this is to be had by knowing the truth, in the logarithm of Φ.
const SETTLED: f64 = 0.01;
/// A gain in quality counts as this many times as much in the logarithm of Φ, as it does at a quality of a half.
const QUALITY_IN_PHI: f64 = 2.0;

/// A round as it is filled.
pub struct Round {
    /// By spec, what it is worth under each objective in each world.
    values: Vec<Vec<f64>>,
    /// In the same order: the most that a spec of the round is worth, and what the leader is.
    best: Vec<f64>,
    leaders: Vec<f64>,
    /// By spec, the mean over worlds.
    log_costs: Vec<f64>,
    specs: Vec<usize>,
}

impl Round {
    /// A round that holds only the baseline. Each of the `aims` comes with its leader, which may be the baseline.
    pub fn new(guide: &Guide, beliefs: &Beliefs, aims: &[(Rules, usize)], seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut draw = |response: &Response| {
            let normal = Vec::from_iter(response.means.iter().map(|_| random.sample(StandardNormal)));
            let deviations = response.root.times(&normal);
            let measured = Vec::from_iter(deviations.iter().zip(&response.means).map(|(off, mean)| mean + off));
            guide.effects.draw(&beliefs.prior, &measured, response.spread.effect, &mut random)
        };
        let count = guide.effects.specs();
        let (mut values, mut log_costs, mut leaders) = (vec![Vec::new(); count], vec![0.0; count], Vec::new());
        for _ in 0..WORLDS {
            for (spec, (quality, log_cost)) in draw(&beliefs.quality).into_iter().zip(draw(&beliefs.cost)).enumerate() {
                values[spec].extend(aims.iter().map(|(rules, _)| value(beliefs, Change { quality, log_cost }, rules)));
                log_costs[spec] += log_cost / WORLDS as f64;
            }
            for (_, leader) in aims {
                leaders.push(values[*leader][leaders.len()]);
            }
        }
        Self {
            values,
            best: leaders.iter().map(|value: &f64| value.max(0.0)).collect(),
            leaders,
            log_costs,
            specs: vec![0],
        }
    }

    /// Its specs, in the order in which they came.
    pub fn specs(&self) -> &[usize] {
        &self.specs
    }

    /// Whether the leaders are as good as the best of the baseline and the `open` specs, near enough.
    pub fn is_settled(&self, open: &[usize]) -> bool {
        let best = |world: usize| open.iter().map(|&spec| self.values[spec][world]).fold(0.0, f64::max);
        let regrets = self.leaders.iter().enumerate().map(|(world, leader)| (best(world) - leader).max(0.0));
        regrets.sum::<f64>() / (WORLDS as f64) < SETTLED
    }

    /// Whether a spec beats a leader in more than a twentieth of the worlds.
    pub fn has_a_chance(&self, spec: usize) -> bool {
        let wins = self.values[spec].iter().zip(&self.leaders).filter(|(own, leader)| own >= leader);
        20 * wins.count() > WORLDS
    }

    /// Takes a spec in, whatever its promise.
    pub fn add(&mut self, spec: usize) {
        if !self.specs.contains(&spec) {
            self.specs.push(spec);
            self.best.iter_mut().zip(&self.values[spec]).for_each(|(best, own)| *best = best.max(*own));
        }
    }

    /// Takes in up to `count` of the `open` specs. Each must add to those before it, so no question is asked twice.
    pub fn fill(&mut self, open: &[usize], count: usize) {
        let mut open = open.to_vec();
        for _ in 0..count {
            let promise = |&spec: &usize| {
                let gains = self.values[spec].iter().zip(&self.best).map(|(own, best)| (own - best).max(0.0));
                (gains.sum::<f64>() * (-THRIFT * self.log_costs[spec]).exp(), spec)
            };
            let promising = Vec::from_iter(open.iter().map(promise).filter(|(promise, _)| *promise > 0.0));
            let Some(&(_, spec)) = promising.iter().min_by(|a, b| b.0.total_cmp(&a.0)) else { break };
            open = promising.iter().map(|(_, spec)| *spec).collect();
            self.add(spec);
        }
    }
}

fn value(beliefs: &Beliefs, change: Change, rules: &Rules) -> f64 {
    let weight = if rules.objective == Objective::Quality { QUALITY_IN_PHI } else { 1.0 };
    let gain = weight * beliefs.gain(change, rules);
    if beliefs.room(change, rules) >= 0.0 { gain } else { gain.min(BROKEN_LIMIT) }
}
