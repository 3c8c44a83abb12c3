//! The permutation test: how often swapping the two sides of whole families gives such a gain.
//!
//! With x = (Qb − Qa) / (Qb + Qa) and y = (Cb − Ca) / (Cb + Ca), the gain in Φ is
//! (x − y) / (1 − xy). A swap leaves both denominators alone and flips the sign of one family's
//! share of x and y, so a draw is two signed sums. With x = Qb − Qa and y = 0, the same formula
//! gives the gain in quality.

use crate::paired::{Paired, Totals};
use crate::rules::Objective;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

/// Draws that share a random stream. Fixed, so that the number of threads cannot matter.
const CHUNK: usize = 1000;
/// Gains this close are ties: the same sum, added in another order.
const TIE: f64 = 1e-11;

#[derive(Debug, Clone, Copy)]
pub(super) struct Test {
    /// The one-sided p-value for "the candidate is better".
    pub p_better: f64,
    /// The one-sided p-value for "the candidate is worse".
    pub p_worse: f64,
}

/// `None` if the gain is undefined.
pub(super) fn test(paired: &Paired, objective: Objective, draws: usize, seed: u64) -> Option<Test> {
    let gain = paired.all.gain(objective)?;
    let shares: Vec<Share> = paired.families.iter().map(|family| share(family, &paired.all, objective)).collect();
    let tables: Vec<[Share; 256]> = shares.chunks(8).map(signed_sums).collect();
    let (above, below) = (0..draws.div_ceil(CHUNK))
        .into_par_iter()
        .map(|chunk| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(chunk as u64);
            let mut swaps = vec![0; CHUNK.min(draws - chunk * CHUNK) * tables.len()];
            random.fill_bytes(&mut swaps);
            count_tails(&tables, &swaps, gain)
        })
        .reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));

    // A tie is in both counts, and counts as half in each p-value.
    let ties = (above + below - draws) as f64;
    let p = |count: usize| (1.0 + count as f64 - ties / 2.0) / (1 + draws) as f64;
    Some(Test { p_better: p(above), p_worse: p(below) })
}

/// A part of x and of y.
type Share = (f64, f64);

fn share(family: &Totals, all: &Totals, objective: Objective) -> Share {
    let reward = family.candidate.reward - family.baseline.reward;
    let cost = family.candidate.cost - family.baseline.cost;
    match objective {
        Objective::Quality => (reward / all.tasks as f64, 0.0),
        Objective::Phi => {
            (reward / (all.candidate.reward + all.baseline.reward), cost / (all.candidate.cost + all.baseline.cost))
        }
    }
}

/// The sum of up to eight shares under each pattern of swaps, so that one random byte settles eight families.
fn signed_sums(shares: &[Share]) -> [Share; 256] {
    let mut sums = [(0.0, 0.0); 256];
    for bit in 0..8 {
        let (x, y) = shares.get(bit).copied().unwrap_or_default();
        for pattern in 0..1 << bit {
            let (sum_x, sum_y) = sums[pattern];
            sums[pattern] = (sum_x + x, sum_y + y);
            sums[pattern | (1 << bit)] = (sum_x - x, sum_y - y);
        }
    }
    sums
}

/// How many draws are at least `gain`, and how many at most. A draw whose gain is 0/0 counts as both.
///
/// A forecast runs this tens of millions of times, also in unoptimized builds, where iterators are slow.
fn count_tails(tables: &[[Share; 256]], swaps: &[u8], gain: f64) -> (usize, usize) {
    let (width, end) = (tables.len(), swaps.len());
    let (mut above, mut below, mut start) = (0, 0, 0);
    while start < end {
        let (mut x, mut y, mut table) = (0.0, 0.0, 0);
        while table < width {
            let sum = tables[table][swaps[start + table] as usize];
            x += sum.0;
            y += sum.1;
            table += 1;
        }
        let excess = x - y - gain * (1.0 - x * y);
        above += (excess >= -TIE) as usize;
        below += (excess <= TIE) as usize;
        start += width;
    }
    (above, below)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::by_task;
    use crate::simulation::{SAME, draw};

    /// The share of all swaps whose gain, from its definition, is above the observed one, with ties as half.
    fn exact_p(paired: &Paired, objective: Objective) -> f64 {
        let gain_after = |swaps: u32| {
            let mut all = Totals::default();
            for (bit, mut family) in paired.families.iter().copied().enumerate() {
                if (swaps >> bit) & 1 == 1 {
                    std::mem::swap(&mut family.baseline, &mut family.candidate);
                }
                all += family;
            }
            all.gain(objective).unwrap()
        };
        let (patterns, observed) = (1 << paired.families.len(), gain_after(0));
        let above = |least: f64| (0..patterns).filter(|&swaps| gain_after(swaps) > least).count() as f64;
        (above(observed - 1e-12) + above(observed + 1e-12)) / 2.0 / f64::from(patterns)
    }

    #[test]
    fn the_draws_agree_with_trying_every_swap() {
        for seed in 0..10 {
            let (a, b) = draw(seed, [11, 2, 2], SAME);
            let (a, b) = (by_task(&a), by_task(&b));
            for objective in [Objective::Phi, Objective::Quality] {
                let drawn = test(&Paired::new(&a, &b), objective, 9999, seed).unwrap();
                assert!((drawn.p_better - exact_p(&Paired::new(&a, &b), objective)).abs() < 0.02);
                assert!((drawn.p_worse - exact_p(&Paired::new(&b, &a), objective)).abs() < 0.02);
            }
        }
    }
}
