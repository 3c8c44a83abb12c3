//! What the trials so far suggest about every spec, measured or not, and which to measure next.
//!
//! A spec is a set of edits of the baseline. Its quality and the logarithm of its cost are each taken as a sum: of
//! its edits' effects, of smaller effects of each pair of them, and of a small effect of its own. So a trial of one
//! spec teaches something about all that share an edit with it.

use crate::regression::{Regression, Term};
use crate::rules::{Objective, Rules};
use crate::sample::{Measured, Summary};
use std::collections::BTreeMap;

/// Standard deviations before any data. `round` takes up how hard a round's tasks are, and `noise` is a trial's.
struct Priors {
    edit: f64,
    pair: f64,
    own: f64,
    round: f64,
    noise: f64,
}

const QUALITY: Priors = Priors { edit: 0.065, pair: 0.033, own: 0.026, round: 0.5, noise: 0.33 };
const LOG_COST: Priors = Priors { edit: 0.25, pair: 0.08, own: 0.06, round: 3.0, noise: 0.45 };

/// Pairs share this many weights, so that the work does not grow with their number.
const PAIR_WEIGHTS: u64 = 256;
/// Features up to this number are pairs' weights; the next is the round's, and then come the specs' own.
const ROUND: u64 = PAIR_WEIGHTS;
/// How many standard deviations of doubt count in a spec's favour when choosing what to measure.
const OPTIMISM: f64 = 1.5;
/// Keeps Φ finite where nothing is solved yet.
const LEAST_QUALITY: f64 = 0.05;

#[derive(Clone)]
struct Response {
    priors: &'static Priors,
    regression: Regression,
    specs: Vec<Vec<Term>>,
}

impl Response {
    fn add(&mut self, edits: &[u64]) {
        let Priors { edit, pair, own, .. } = *self.priors;
        let mut terms = vec![Term { feature: ROUND + 1 + self.specs.len() as u64, prior: own, value: 1.0 }];
        for (place, &first) in edits.iter().enumerate() {
            terms.push(Term { feature: first | 1 << 63, prior: edit, value: 1.0 });
            terms.extend(edits[..place].iter().map(|second| {
                let mixed = first.wrapping_mul(*second) >> 32;
                let value = if mixed & PAIR_WEIGHTS == 0 { 1.0 } else { -1.0 };
                Term { feature: mixed % PAIR_WEIGHTS, prior: pair, value }
            }));
        }
        self.specs.push(merged(terms));
    }

    fn contrast(&self, spec: usize, other: usize) -> Vec<Term> {
        let negated = self.specs[other].iter().map(|term| Term { value: -term.value, ..*term });
        merged(self.specs[spec].iter().copied().chain(negated))
    }

    fn over_baseline(&self, spec: usize) -> f64 {
        self.regression.mean(&self.specs[spec]) - self.regression.mean(&self.specs[0])
    }

    fn round(&self) -> Term {
        Term { feature: ROUND, prior: self.priors.round, value: 1.0 }
    }

    fn observe(&mut self, spec: usize, seen: f64, trials: usize) {
        let terms = [&self.specs[spec][..], &[self.round()]].concat();
        self.regression.observe(&terms, seen, self.priors.noise / (trials as f64).sqrt());
    }
}

fn merged(terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
    let mut sums = BTreeMap::new();
    for term in terms {
        sums.entry(term.feature).or_insert(Term { value: 0.0, ..term }).value += term.value;
    }
    sums.into_values().filter(|term| term.value != 0.0).collect()
}

/// The search's model of every spec's quality and cost. Specs are numbered as they are added, the baseline first.
#[derive(Clone)]
pub struct Guide {
    rules: Rules,
    baseline: Summary,
    quality: Response,
    cost: Response,
}

impl Guide {
    /// A model with no specs yet, around the measured `baseline`.
    pub fn new(rules: Rules, baseline: Summary) -> Self {
        let response = |priors| Response { priors, regression: Regression::default(), specs: Vec::new() };
        Self { rules, baseline, quality: response(&QUALITY), cost: response(&LOG_COST) }
    }

    /// Adds a spec. `edits` are hashes of the ways in which it differs from the baseline.
    pub fn add(&mut self, edits: &[u64]) {
        self.quality.add(edits);
        self.cost.add(edits);
    }

    /// Learns from specs that ran on the same tasks: each with its number of trials, and their totals.
    pub fn learn(&mut self, round: &[(usize, usize, Measured)]) {
        self.start_round();
        for &(spec, trials, total) in round.iter().filter(|(_, trials, _)| *trials > 0) {
            self.quality.observe(spec, total.reward / trials as f64 - self.baseline.quality, trials);
            let ratio = total.cost / trials as f64 / self.baseline.cost;
            if ratio.is_finite() {
                self.cost.observe(spec, ratio.max(0.01).ln(), trials);
            }
        }
    }

    fn start_round(&mut self) {
        for response in [&mut self.quality, &mut self.cost] {
            response.regression.renew(&response.round());
        }
    }

    /// A spec's expected quality, its expected gain in the objective, and whether it seems to keep the limit.
    fn expected(&self, spec: usize, benefit: f64) -> (f64, f64, bool) {
        let quality = self.baseline.quality + self.quality.over_baseline(spec);
        let log_cost = self.cost.over_baseline(spec);
        match self.rules.objective {
            Objective::Phi => {
                let gain = ((quality.max(0.0) + LEAST_QUALITY) / (self.baseline.quality + LEAST_QUALITY)).ln();
                let keeps = quality + benefit * QUALITY.edit >= self.rules.floor(self.baseline.quality);
                (quality, gain * (1.0 + LEAST_QUALITY / self.baseline.quality.max(0.25)) - log_cost, keeps)
            }
            Objective::Quality => {
                let cost = self.baseline.cost * (log_cost - benefit * LOG_COST.edit).exp();
                (quality, quality - self.baseline.quality, self.rules.cap().is_none_or(|cap| cost <= cap))
            }
        }
    }

    /// All specs, those that seem to keep the objective's limit first, and then by expected gain.
    pub fn ranking(&self) -> Vec<usize> {
        let mut specs: Vec<_> = (0..self.quality.specs.len()).map(|spec| (spec, self.expected(spec, 0.0))).collect();
        specs.sort_by(|(_, a), (_, b)| b.2.cmp(&a.2).then(b.1.total_cmp(&a.1)));
        specs.into_iter().map(|(spec, _)| spec).collect()
    }

    /// `leader`, and up to `count` of the `open` specs that could most beat it, to run on `tasks` tasks each.
    ///
    /// Each choice is taken as measured before the next is made, so that a round does not ask one question twice.
    pub fn next_round(&self, leader: usize, open: &[usize], count: usize, tasks: usize) -> Vec<usize> {
        let mut future = self.clone();
        future.start_round();
        let weights = match self.rules.objective {
            Objective::Phi => [1.0 / (self.expected(leader, 0.0).0.max(0.0) + LEAST_QUALITY), 1.0],
            Objective::Quality => [1.0, 0.0],
        };
        let rivals = open.iter().filter(|&&spec| spec != leader).map(|&spec| (spec, self.expected(spec, 1.0)));
        let contrasts = |spec| [self.quality.contrast(spec, leader), self.cost.contrast(spec, leader)];
        let mut rivals: Vec<_> = rivals
            .filter(|(_, (.., keeps))| *keeps)
            .map(|(spec, (_, gain, _))| (spec, gain, contrasts(spec)))
            .collect();
        let mut round = vec![leader];
        while round.len() <= count && !rivals.is_empty() {
            future.quality.observe(round[round.len() - 1], 0.0, tasks);
            future.cost.observe(round[round.len() - 1], 0.0, tasks);
            let hope = |(_, gain, [quality, cost]): &(usize, f64, [Vec<Term>; 2])| {
                let doubt = weights[0].powi(2) * future.quality.regression.variance(quality)
                    + weights[1].powi(2) * future.cost.regression.variance(cost);
                gain + OPTIMISM * doubt.sqrt()
            };
            let best =
                rivals.iter().map(hope).enumerate().min_by(|a, b| b.1.total_cmp(&a.1)).expect("there are rivals");
            round.push(rivals.remove(best.0).0);
        }
        round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guide(specs: &[&[u64]]) -> Guide {
        let mut guide = Guide::new(Rules::default(), Summary { quality: 0.5, cost: 10.0, phi: Some(0.05) });
        specs.iter().for_each(|edits| guide.add(edits));
        guide
    }

    fn ran(spec: usize, quality: f64, cost: f64) -> (usize, usize, Measured) {
        (spec, 100, Measured { reward: 100.0 * quality, cost: 100.0 * cost })
    }

    #[test]
    fn two_edits_that_each_save_are_expected_to_save_more_together() {
        let mut guide = guide(&[&[], &[11], &[12], &[13], &[11, 12]]);
        guide.learn(&[ran(0, 0.5, 10.0), ran(1, 0.5, 7.0), ran(2, 0.5, 8.0), ran(3, 0.5, 15.0)]);
        assert_eq!(guide.ranking(), [4, 1, 2, 0, 3]);
        assert_eq!(guide.next_round(1, &[0, 1, 2, 3, 4], 1, 4), [1, 4]);
    }

    #[test]
    fn a_quitter_comes_last_however_cheap() {
        let mut guide = guide(&[&[], &[11]]);
        guide.learn(&[ran(0, 0.5, 10.0), ran(1, 0.1, 0.5)]);
        assert_eq!(guide.ranking(), [0, 1]);
    }
}
