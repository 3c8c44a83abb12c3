//! The graph runner. It knows nodes only through [`Node`], and hands finished runs to a [`Sink`].

mod agent;
mod context;
mod runner;
mod scope;
mod trace;
mod workspaces;

pub use agent::{ModelMap, Script};
pub use context::{Caps, Context, NodeState};
pub use runner::{Finished, Flow, Stage};
pub use scope::{Halt, Scope};
pub use trace::{CommandTrace, Output, Run, Step, Verdict};

use crate::spec::Settings;
use async_trait::async_trait;
use std::sync::Arc;

/// What every node of a run can read.
#[derive(Debug, Clone, Default)]
pub struct Input {
    pub instruction: String,
    /// The task's visible check.
    pub check: Option<String>,
    pub attempt: u32,
    pub feedback: String,
    pub overrides: Settings,
}

/// The output of a node that feeds another.
#[derive(Debug, Clone)]
pub struct Feeder {
    pub id: String,
    pub output: Output,
    /// What its branch has cost since the split, in the study's unit.
    pub cost: f64,
}

#[async_trait]
pub trait Node: Send + Sync {
    /// Does the node's work. All that costs anything goes through `scope`, which meters it.
    async fn run(&self, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<Output, String>;
}

/// Receives the runs of one trial as they finish.
#[async_trait]
pub trait Sink: Send + Sync {
    async fn record(&self, run: &Run) -> crate::error::Result<()>;
}
