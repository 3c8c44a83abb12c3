//! What a node is given, and what the runner needs of a node and of a sink.

use super::scope::Scope;
use super::trace::{Output, Run};
use crate::spec::Settings;
use async_trait::async_trait;
use std::sync::Arc;

/// What every node of a run can read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Input {
    /// What is to be done.
    pub instruction: String,
    /// The command that the built-in `check` runs.
    pub check: Option<String>,
    /// The number of this run in its loop, from 1. harnest sets it.
    pub attempt: u32,
    /// What the run before this one has taught. The built-ins put it in their prompts.
    pub feedback: String,
    /// Settings for this run alone, for the nodes that accept overrides. A node also finds here those that the nodes
    /// before it [gave](Output::with_override).
    pub overrides: Settings,
}

impl Input {
    /// An input with an instruction and nothing else.
    pub fn new(instruction: impl Into<String>) -> Self {
        Self { instruction: instruction.into(), ..Self::default() }
    }

    /// The same input with this visible check.
    pub fn with_check(self, command: impl Into<String>) -> Self {
        Self { check: Some(command.into()), ..self }
    }

    /// The same input with this feedback.
    pub fn with_feedback(self, feedback: impl Into<String>) -> Self {
        Self { feedback: feedback.into(), ..self }
    }
}

impl From<String> for Input {
    fn from(instruction: String) -> Self {
        Self::new(instruction)
    }
}

impl From<&str> for Input {
    fn from(instruction: &str) -> Self {
        Self::new(instruction)
    }
}

/// The output of a node that feeds another.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Feeder {
    /// The id of that node.
    pub id: String,
    /// What it gave.
    pub output: Output,
    /// What its branch has cost since the split, in the harness's unit.
    pub cost: f64,
}

/// A plugin's node, or a program's own.
#[async_trait]
pub trait Runnable: Send + Sync {
    /// Does the node's work. All that costs anything goes through `scope`, which meters it.
    async fn run(&self, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<Output, String>;
}

/// Receives the runs of one trial as they finish.
#[async_trait]
pub trait Sink: Send + Sync {
    async fn record(&self, run: &Run) -> harnest_base::error::Result<()>;
}
