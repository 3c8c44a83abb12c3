//! The arithmetic of a study: cost, Φ, the search's model and the gate.
//!
//! Nothing here does I/O. Every random draw comes from a seeded ChaCha stream, so a result is the
//! same on any machine and for any number of threads.
//!
//! This crate is a part of `harnest`. Programs should depend on that one, whose interface is stable.

#![deny(missing_docs)]

mod bounds;
mod cost;
mod gate;
mod guide;
mod paired;
pub mod paths;
mod permutation;
mod power;
mod rules;
mod sample;
#[cfg(test)]
mod simulation;
mod verdict;

pub use bounds::mean_interval;
pub use cost::{Cost, Unit};
pub use gate::{Comparison, MIN_FAMILIES, MOST_PASSES, alpha_for_query, gate, looks, staged, z_for_query};
pub use guide::{Beliefs, Estimate, Guide, Round};
pub use power::Design;
pub use rules::{Objective, Rules};
pub use sample::{Measured, Sample, Summary, summarize};
pub use verdict::Verdict;
