//! The guards on quality. They use empirical likelihood, which knows how bad a task can get.
//!
//! A t bound collapses where losses are few and one-sided, as a step cap's are. This allows for losses not yet seen.

use crate::paired::{Paired, Totals};
use crate::rules::KEPT_SHARE;

/// On few families, to see no loss at all is not yet enough, so the guards need this much.
const Z_ON_FEW_FAMILIES: f64 = 2.45;
/// Families are few while a loss of the margin would spare them all this often: under 36, at the default.
const CHANCE_TO_SEE_NO_LOSS: f64 = 0.025;
const BISECTIONS: usize = 20;

/// The evidence that less quality than `margin` is lost.
pub(super) fn within_margin(paired: &Paired, margin: f64) -> f64 {
    let excess = |family: &Totals| family.candidate.reward - family.baseline.reward + margin * family.tasks as f64;
    above_zero(paired, excess, 1.0 - margin)
}

/// The evidence that the candidate keeps its share of the baseline's quality.
pub(super) fn keeps_share(paired: &Paired) -> f64 {
    above_zero(paired, |family| family.candidate.reward - KEPT_SHARE * family.baseline.reward, KEPT_SHARE)
}

/// What the guards need where the other conditions need `z`.
pub(super) fn z_needed(paired: &Paired, margin: f64, z: f64) -> f64 {
    let are_few = (1.0 - margin).powf(worth(paired)) > CHANCE_TO_SEE_NO_LOSS;
    if are_few { z.max(Z_ON_FEW_FAMILIES) } else { z }
}

/// How many families of equal size would say as much as these.
pub(super) fn worth(paired: &Paired) -> f64 {
    paired.all.tasks as f64 / paired.typical_family()
}

/// The least margin for which the evidence reaches `z`.
pub(super) fn possible_loss(paired: &Paired, z: f64) -> f64 {
    match within_margin(paired, 0.0) >= z {
        true => 0.0,
        false => last_where(1.0, |margin| within_margin(paired, margin) < z),
    }
}

/// The evidence that the mean over tasks of a quantity is above 0, where `sum` adds it up for a family and no task's
/// is below `-worst`: √(2 · max Σ ln(1 + λx)), with x a family's sum.
///
/// λ is bounded by the worst that a family not yet seen could do, and that family is taken to have the typical size.
fn above_zero(paired: &Paired, sum: impl Fn(&Totals) -> f64, worst: f64) -> f64 {
    let sums = Vec::from_iter(paired.families.iter().map(sum));
    let worst = sums.iter().fold(worst * paired.typical_family(), |worst, sum| worst.max(-sum)).max(1e-9);
    let best = last_where(1.0 / worst, |bet| sums.iter().map(|sum| sum / (1.0 + bet * sum)).sum::<f64>() > 0.0);
    (2.0 * sums.iter().map(|sum| (best * sum).ln_1p()).sum::<f64>().max(0.0)).sqrt()
}

/// The point from 0 up to, but never at, `end` where `holds` stops holding.
fn last_where(end: f64, holds: impl Fn(f64) -> bool) -> f64 {
    let halve = |(low, high): (f64, f64), _| match low.midpoint(high) {
        middle if holds(middle) => (middle, high),
        middle => (low, middle),
    };
    (0..BISECTIONS).fold((0.0, end), halve).0
}
