//! One spec on one task: its attempts, the policy between them, and then the hidden verifier.

mod attempts;
pub mod environment;
mod guarded;
pub mod handoff;
mod harness;
mod outcome;
mod parking;
pub mod verifier;

pub use attempts::{Plan, Rig};
pub use harness::Harness;
pub use outcome::{Status, Trial};
pub use parking::{Seat, Seats};
