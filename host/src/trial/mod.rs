//! One spec on one task: its attempts, the policy between them, and then the hidden verifier.

// Each group depends only on the groups below it.
mod runner;

mod attempts;
pub mod first_attempt;
mod grading;

mod plan;
pub mod rehearsal;
mod tampering;

pub mod environment;
pub mod handoff;
mod handover;
mod ready;
mod tally;
pub mod verifier;

mod guarded;
mod retry;
mod signals;
mod slots;

mod blame;
mod outcome;

pub use outcome::{Status, StepOutcome, Trial};
pub use plan::Plan;
pub use ready::{CHECK, ReadySpec, configure_middleware, configure_node, configure_retry, stage};
pub use retry::{Loop, Wanted};
pub use runner::TrialRunner;
pub use signals::extract;
pub use slots::Slots;
