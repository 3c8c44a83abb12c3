//! When the gate looks, when it stops, and how much evidence each query of the same tasks needs.
//!
//! A pass runs each side once on every held-out task. The levels allow for four looks, so there are never more.

use super::Comparison;
use crate::verdict::Verdict;
use statrs::distribution::{ContinuousCDF, Normal};

/// The passes that a gate may run, unless the config says.
pub const MOST_PASSES: u32 = 5;
/// After one, two and three passes, the gate gives up where its weakest evidence is no more than this.
const GIVE_UP: [f64; 3] = [0.0, 0.6, 1.2];
/// The level of each look in a first query. Over four looks, it adds up to 0.05.
const FIRST_LEVEL: f64 = 0.01786;
/// A look's level falls by this for the query's to halve.
const LEVEL_STEP: f64 = 2.075;

/// How often the `query`th query of the same held-out tasks, counted from 1, may accept a finalist that is no better.
///
/// It starts at 0.05 and halves with each query, so all of them add up to under 0.10.
pub fn alpha_for_query(query: u32) -> f64 {
    0.05 / (1u64 << query.saturating_sub(1).min(63)) as f64
}

/// The evidence that this query needs for each condition, in standard deviations: 2.10, 2.38, 2.64, 2.88 and so on.
pub fn z_for_query(query: u32) -> f64 {
    let level = FIRST_LEVEL / LEVEL_STEP.powi(query.saturating_sub(1).min(63) as i32);
    (-100.0 * Normal::standard().inverse_cdf(level)).round() / 100.0
}

/// The numbers of passes after which the gate looks, if it may run `most`.
pub fn looks(most: u32) -> impl Iterator<Item = u32> {
    (1..most.min(GIVE_UP.len() as u32 + 1)).chain([most])
}

/// The whole gate, for trials that are at hand. `look` compares the sides on so many passes. Gives the passes too.
pub fn staged(most: u32, mut look: impl FnMut(u32) -> Comparison) -> (Comparison, u32) {
    let mut looked = looks(most).map(|passes| (look(passes), passes));
    looked.find(|(comparison, passes)| comparison.ends_gate(*passes, most)).expect("the last look ends it")
}

impl Comparison {
    /// Whether a gate that finds this after `passes`, of at `most`, runs no more.
    pub fn ends_gate(&self, passes: u32, most: u32) -> bool {
        let has_hope = self.z.zip(GIVE_UP.get(passes as usize - 1)).is_some_and(|(z, least)| z > least + 1e-6);
        self.verdict != Verdict::Inconclusive || passes >= most || !has_hope
    }
}
