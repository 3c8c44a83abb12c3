//! A harness that is ready to run.

use super::session::{Parts, Session};
use crate::flow::{Input, Run};
use crate::spec::{Format, draw};
use harnest_base::error::Result;
use harnest_gateway::Spent;
use harnest_stats::Unit;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A line or a graph of nodes, ready to run. Make one with [`Harness::builder`].
///
/// Clones share their models and budget, and may run at once. The [tutorial](crate::tutorial) has examples.
#[derive(Clone)]
pub struct Harness {
    parts: Arc<Parts>,
    /// How many sessions it has had.
    sessions: Arc<AtomicU64>,
}

impl Harness {
    pub(super) fn new(parts: Parts) -> Self {
        Self { parts: Arc::new(parts), sessions: Arc::default() }
    }

    /// Runs it once, in a new and empty workspace. See [`Session::run`].
    pub async fn run(&self, input: impl Into<Input>) -> Result<Run> {
        self.session().run(input).await
    }

    /// Runs it in a bounded loop, in a new and empty workspace. See [`Session::run_loop`].
    pub async fn run_loop(
        &self,
        input: impl Into<Input>,
        max_runs: u32,
        next: impl FnMut(&Run, Input) -> Option<Input>,
    ) -> Result<Vec<Run>> {
        self.session().run_loop(input, max_runs, next).await
    }

    /// A workspace that lasts from run to run, and whose files you can read and write.
    ///
    /// Its model calls have seeds of their own, made from the config's `seed` and the number of sessions before it.
    pub fn session(&self) -> Session {
        Session::new(self.parts.clone(), self.sessions.fetch_add(1, Relaxed))
    }

    /// Its graph as a picture.
    pub fn draw(&self, format: Format) -> String {
        draw(&self.parts.spec, self.parts.flow.graph(), format)
    }

    /// What its cost is counted in.
    pub fn unit(&self) -> Unit {
        self.parts.config.unit()
    }

    /// What all its runs have paid for live model calls.
    pub fn spent(&self) -> Spent {
        self.parts.models.spent()
    }
}

impl std::fmt::Debug for Harness {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Harness").field(&self.parts.spec).finish()
    }
}
