//! One-sided 95% t bounds on a mean over tasks, clustered by family.

use crate::paired::{Paired, Totals};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The chance that a one-sided bound is wrong.
const BOUND_ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    /// The mean over tasks of a quantity that `sum` adds up for a family. Takes two families or more.
    pub fn of(paired: &Paired, sum: impl Fn(&Totals) -> f64) -> Self {
        let (tasks, families) = (paired.all.tasks as f64, paired.families.len() as f64);
        let mean = sum(&paired.all) / tasks;
        let residuals = paired.families.iter().map(|family| sum(family) - family.tasks as f64 * mean);
        let error = (residuals.map(|r| r * r).sum::<f64>() * families / (families - 1.0)).sqrt() / tasks;
        let t = StudentsT::new(0.0, 1.0, families - 1.0).expect("two families or more").inverse_cdf(1.0 - BOUND_ALPHA);
        Self { mean, low: mean - t * error, high: mean + t * error }
    }
}

/// The two-sided 95% t interval for the mean of independent `values`. Takes two or more.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975);
    let reach = t * values.std_dev() / count.sqrt();
    Some((values.mean() - reach, values.mean() + reach))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Sample, by_task};
    use crate::simulation::trial;

    #[test]
    fn the_interval_of_a_mean_uses_t_and_needs_two_values() {
        // The standard error is 1 / √3, and t at 97.5% with 2 degrees of freedom is 4.3027.
        let (low, high) = mean_interval(&[1.0, 2.0, 3.0]).unwrap();
        assert!((low + 0.4841).abs() < 1e-3 && (high - 4.4841).abs() < 1e-3, "{low} {high}");
        assert_eq!(mean_interval(&[1.0]), None);
    }

    #[test]
    fn copies_of_a_task_in_its_family_do_not_narrow_the_bound() {
        let rewards = [0.0, 0.25, 0.5, 0.75, 1.0];
        for copies in [1, 3] {
            let samples: Vec<Sample> = (0..5 * copies)
                .map(|task| Sample { family: (task % 5).to_string(), ..trial(task, rewards[task % 5], 1.0) })
                .collect();
            let tasks = by_task(&samples);
            let estimate = Bounds::of(&Paired::new(&tasks, &tasks), |family| family.candidate.reward);
            // The standard error is √(0.15625 / 5), and t at 95% with 4 degrees of freedom is 2.1318.
            assert!((estimate.low - 0.12314).abs() < 1e-4, "{estimate:?}");
            assert!((estimate.high - 0.87686).abs() < 1e-4, "{estimate:?}");
        }
    }
}
