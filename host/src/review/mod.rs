//! A panel of reviewers that are independent of the builder, and its review of a git diff.

mod answer;
mod budget;
mod change;
mod checkout;
mod config;
mod diff;
mod finding;
mod git;
mod hook;
mod kind;
mod panel;
mod program;
mod prompt;
mod push;
mod remote;
mod severity;
mod shared_config;
mod stray;
mod verdict;

pub use answer::{Answer, label};
pub use change::Change;
pub use checkout::Checkout;
pub use config::ReviewConfig;
pub use git::Repository;
pub use hook::install_hook;
pub use panel::{Panel, Poll};
pub use program::validate;
pub use prompt::Prompt;
pub use push::Push;
pub use shared_config::SharedConfig;
pub use verdict::Review;
