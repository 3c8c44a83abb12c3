//! Runs of one harness that share a workspace, and the loop around them.

use super::native::NodeError;
use crate::events::Listener;
use crate::flow::{Context, Finished, Flow, Input, Run};
use crate::plugin::Configured;
use crate::spec::{MAX_ATTEMPTS, Spec};
use crate::study::{Config, open_sandboxes};
use crate::task::Task;
use crate::trial::{environment, extract};
use harnest_base::error::{Error, Result};
use harnest_base::text::seed_of;
use harnest_gateway::Models;
use harnest_sandbox::{Sandbox, SandboxError, Sandboxes};
use std::collections::BTreeSet;
use std::sync::Arc;
use tokio::sync::OnceCell;

pub(super) type Extractor = Box<dyn Fn(&Run, Option<&Run>) -> Vec<(String, f64)> + Send + Sync>;
pub(super) type Sink = Box<dyn Fn(&Run) -> Result<(), NodeError> + Send + Sync>;

/// What all sessions of a harness share.
pub(super) struct Parts {
    pub config: Config,
    pub spec: Spec,
    pub flow: Flow,
    pub plugin_extractors: Vec<Configured>,
    pub extractors: Vec<Extractor>,
    pub sinks: Vec<Sink>,
    pub models: Arc<Models>,
    /// Opened when the first is needed.
    pub sandboxes: OnceCell<Sandboxes>,
    /// Says what a new sandbox holds.
    pub task: Arc<Task>,
    pub installs: BTreeSet<String>,
    pub listener: Listener,
}

/// Runs of a [`Harness`](crate::Harness) that share a workspace and their nodes' state, as a trial's attempts do.
///
/// Its sandbox starts when it is first needed, and ends with all its files when the session is dropped.
pub struct Session {
    parts: Arc<Parts>,
    context: Arc<Context>,
    sandbox: Option<Arc<dyn Sandbox>>,
    previous: Option<Run>,
    /// The last run spent `budget.trial_usd` or broke the sandbox.
    is_halted: bool,
}

impl Session {
    pub(super) fn new(parts: Arc<Parts>, number: u64) -> Self {
        let Parts { config, models, task, .. } = &*parts;
        let seed = seed_of(&(config.seed, "session", number));
        let context =
            Context::new(models.clone(), seed, config.unit(), environment::caps(task, config.budget.trial_usd));
        Self { parts, context, sandbox: None, previous: None, is_halted: false }
    }

    /// Runs the graph once, then the extractors, then the sinks.
    ///
    /// A node that fails is no error: it is in the trace, and the run is not accepted. An error is a fault of something
    /// else, such as the sandbox, a provider, a spent budget or a sink.
    pub async fn run(&mut self, input: impl Into<Input>) -> Result<Run> {
        let parts = self.parts.clone();
        let attempt = self.previous.as_ref().map_or(1, |run| run.attempt + 1);
        let input = Input { attempt, ..input.into() };
        if parts.flow.needs_workspace() {
            self.sandbox().await?;
        }
        let finished = parts.flow.run(&self.context, &input, self.sandbox.clone()).await;
        let Finished { mut run, sandbox, halt } = finished.map_err(|fault| Error::Failed(fault.to_string()))?;
        self.sandbox = sandbox;
        self.is_halted = halt.is_some() || self.context.is_over_budget();

        extract(&parts.plugin_extractors, &mut run, self.previous.as_ref()).await;
        for extractor in &parts.extractors {
            let signals = extractor(&run, self.previous.as_ref());
            run.signals.extend(signals);
        }
        self.previous = Some(run.clone());
        for sink in &parts.sinks {
            sink(&run).map_err(|cause| Error::Failed(format!("a sink failed: {cause}")))?;
        }
        Ok(run)
    }

    /// Runs the graph up to `max_runs` times, and gives all the runs. The bound may be from 1 to 10,000.
    ///
    /// After each run but the last, `next` gets it and its input, and makes the next input or ends the loop with
    /// `None`. It is asked after an accepted run too. The loop also ends when `budget.trial_usd` is spent.
    pub async fn run_loop(
        &mut self,
        input: impl Into<Input>,
        max_runs: u32,
        mut next: impl FnMut(&Run, Input) -> Option<Input>,
    ) -> Result<Vec<Run>> {
        if !(1..=MAX_ATTEMPTS).contains(&max_runs) {
            return Err(Error::Input(format!("max_runs is {max_runs}, and must be from 1 to {MAX_ATTEMPTS}")));
        }
        let (mut coming, mut runs) = (Some(input.into()), Vec::new());
        while let Some(input) = coming.take() {
            let run = self.run(input.clone()).await?;
            if runs.len() + 1 < max_runs as usize && !self.is_halted {
                coming = next(&run, Input { attempt: run.attempt, ..input });
            }
            runs.push(run);
        }
        Ok(runs)
    }

    /// Reads a file as the runs so far have left it. A relative path starts at the workspace.
    pub async fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        self.sandbox().await?.read_file(path).await.map_err(file_error)
    }

    /// Writes a file for the runs to come.
    pub async fn write_file(&mut self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.sandbox().await?.write_file(path, contents.as_ref()).await.map_err(file_error)
    }

    async fn sandbox(&mut self) -> Result<Arc<dyn Sandbox>> {
        if let Some(sandbox) = &self.sandbox {
            return Ok(sandbox.clone());
        }
        let Parts { config, sandboxes, task, installs, listener, .. } = &*self.parts;
        let sandboxes =
            sandboxes.get_or_try_init(|| open_sandboxes(config, std::slice::from_ref(task), listener)).await?;
        let started = environment::start_for(installs.clone(), sandboxes, task, None, None).await;
        Ok(self.sandbox.insert(started.map_err(|cause| Error::Failed(cause.to_string()))?).clone())
    }
}

fn file_error(error: SandboxError) -> Error {
    match error {
        SandboxError::File(cause) => Error::Input(cause),
        other => Error::Failed(other.to_string()),
    }
}
