//! A harness that is ready to run.

use super::session::{Parts, Session};
use crate::flow::{Input, NodeVerdict, Run, Step};
use crate::spec::{Format, NodeSpec, Spec, draw};
use harnest_base::error::Result;
use harnest_base::text::four_figures;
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
    ///
    /// To have the runs that came before an error, use a sink or a session.
    pub async fn run_loop(
        &self,
        input: impl Into<Input>,
        max_runs: u32,
        next: impl FnMut(&Run, Input) -> Option<Input>,
    ) -> Result<Vec<Run>> {
        self.session().run_loop(input, max_runs, next).await
    }

    /// Runs it with its spec's `[retry]`, in a new and empty workspace. See [`Session::run_attempts`].
    pub async fn run_attempts(&self, input: impl Into<Input>) -> Result<Vec<Run>> {
        self.session().run_attempts(input).await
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

    /// Its graph as a picture, with what each node cost in one of its runs, and how it ended.
    pub fn draw_run(&self, run: &Run, format: Format) -> String {
        let way = run.way();
        let describe = |step: &Step| {
            let ending = match step.output.verdict {
                _ if step.output.errored => Some("error"),
                Some(NodeVerdict::Passed) if step.output.own_verdict => Some("passed"),
                Some(NodeVerdict::Failed) if step.output.own_verdict => Some("failed"),
                _ => None,
            };
            let cost = match self.unit() {
                Unit::Tokens => format!("{} tokens", step.cost.tokens),
                unit => format!("{} {unit}", four_figures(step.cost.in_unit(unit))),
            };
            let lost = (!way.contains(&step.id)).then_some("lost");
            Vec::from_iter([&*step.uses, &cost].into_iter().chain(ending).chain(lost)).join(", ")
        };
        let node = |node: &NodeSpec| {
            let step = run.trace.iter().find(|step| step.id == node.id);
            NodeSpec::new(&node.id, &step.map_or("skipped".into(), describe))
        };
        let spec = Spec { edges: Vec::new(), nodes: self.parts.spec.nodes.iter().map(node).collect(), retry: None };
        draw(&spec, self.parts.flow.graph(), format)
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
