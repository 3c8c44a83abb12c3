//! One spec on one task: its attempts, the policy between them, and then the hidden verifier.

mod attempts;
pub mod environment;
mod guarded;
pub mod handoff;
mod outcome;
mod ready;
mod retry;
mod signals;
mod slots;
pub mod verifier;

pub use attempts::{Plan, TrialRunner};
pub use outcome::{Status, Trial};
pub use ready::{ReadySpec, configure_node, configure_retry, stage};
pub use retry::{Loop, Wanted};
pub use signals::extract;
pub use slots::Slots;
