//! Bayesian linear regression that takes one observation at a time, and meets its features as it goes.

use std::collections::HashMap;

/// One term of a sum: a feature, the standard deviation of its weight before any data, and its value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Term {
    pub feature: u64,
    pub prior: f64,
    pub value: f64,
}

/// A normal distribution over the weights. No feature may come twice in one list of terms.
#[derive(Clone, Default)]
pub(super) struct Regression {
    places: HashMap<u64, usize>,
    means: Vec<f64>,
    covariance: Vec<Vec<f64>>,
}

impl Regression {
    pub fn mean(&self, terms: &[Term]) -> f64 {
        terms.iter().filter_map(|term| Some(term.value * self.means[*self.places.get(&term.feature)?])).sum()
    }

    pub fn variance(&self, terms: &[Term]) -> f64 {
        let (mut known, mut variance) = (Vec::with_capacity(terms.len()), 0.0);
        for term in terms {
            match self.places.get(&term.feature) {
                Some(&place) => known.push((place, term.value)),
                None => variance += (term.prior * term.value).powi(2),
            }
        }
        let along = |row: &[f64]| known.iter().map(|&(place, value)| row[place] * value).sum::<f64>();
        (variance + known.iter().map(|&(place, value)| value * along(&self.covariance[place])).sum::<f64>()).max(0.0)
    }

    /// Learns that the sum of `terms` came out as `seen`, give or take `noise`.
    pub fn observe(&mut self, terms: &[Term], seen: f64, noise: f64) {
        let places: Vec<usize> = terms.iter().map(|term| self.place(term)).collect();
        let mut pull = vec![0.0; self.means.len()];
        for (term, &place) in terms.iter().zip(&places) {
            pull.iter_mut().zip(&self.covariance[place]).for_each(|(pull, shared)| *pull += shared * term.value);
        }
        let (surprise, spread) = (seen - self.mean(terms), self.variance(terms) + noise * noise);
        for ((mean, row), own) in self.means.iter_mut().zip(&mut self.covariance).zip(&pull) {
            let gain = own / spread;
            *mean += gain * surprise;
            row.iter_mut().zip(&pull).for_each(|(shared, other)| *shared -= gain * other);
        }
    }

    /// Gives a feature a new weight, of which nothing is known. What the old one taught of the others stays.
    pub fn renew(&mut self, term: &Term) {
        let place = self.place(term);
        self.covariance.iter_mut().for_each(|row| row[place] = 0.0);
        self.covariance[place].fill(0.0);
        (self.means[place], self.covariance[place][place]) = (0.0, term.prior * term.prior);
    }

    fn place(&mut self, term: &Term) -> usize {
        let next = self.means.len();
        let place = *self.places.entry(term.feature).or_insert(next);
        if place == next {
            self.means.push(0.0);
            self.covariance.iter_mut().for_each(|row| row.push(0.0));
            self.covariance.push([vec![0.0; next], vec![term.prior * term.prior]].concat());
        }
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_observed_sum_is_shared_among_its_terms_by_their_priors() {
        let [a, b] = [(1, 1.0), (2, 2.0)].map(|(feature, prior)| Term { feature, prior, value: 1.0 });
        let mut regression = Regression::default();
        assert_eq!(regression.variance(&[a, b]), 5.0);
        regression.observe(&[a, b], 6.0, 1.0);
        assert_eq!((regression.mean(&[a]), regression.mean(&[b])), (1.0, 4.0));
        assert!((regression.variance(&[a, b]) - 5.0 / 6.0).abs() < 1e-12);
        regression.renew(&a);
        assert_eq!((regression.mean(&[a, b]), regression.variance(&[a])), (4.0, 1.0));
    }
}
