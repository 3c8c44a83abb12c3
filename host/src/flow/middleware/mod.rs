//! Takes one model call through its node's middleware. Studies, `serve` and estimates all use this.

mod chain;
mod estimate;
mod passage;

pub use chain::{Chain, Middleware};
pub use estimate::{Estimate, Recorded};
pub use passage::Passage;
