//! A finished study as a folder that sits well in git, and from which anyone can run it again.
//!
//! A bundle is a project (config, specs, components, tasks, recording) with the study's trials and outcome beside it.

mod difference;
mod export;
mod files;
mod manifest;
mod plugins;
mod quotes;
mod read;
mod tasks;
mod trials;

pub use difference::{between_gates, between_outcomes, between_trials};
pub use export::{Exported, Request, export};
pub use read::Bundle;
pub use trials::Stored;
