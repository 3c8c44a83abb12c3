//! A panel of reviewers that are independent of the builder, and its review of a git diff.

mod answer;
mod checkout;
mod config;
mod git;
mod hook;
mod panel;
mod program;
mod prompt;
mod verdict;

pub use answer::{Answer, label};
pub use checkout::Checkout;
pub use config::ReviewConfig;
pub use git::{Change, Repository};
pub use hook::install_hook;
pub use panel::{Panel, Poll};
pub use program::validate;
pub use prompt::Prompt;
pub use verdict::Review;
