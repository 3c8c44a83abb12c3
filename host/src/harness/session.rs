//! Runs of one harness that share a workspace, and the loop around them.

use super::native::NodeError;
use crate::events::Listener;
use crate::flow::{Context, Finished, Flow, Halt, Input, Run};
use crate::plugin::Configured;
use crate::spec::{MAX_ATTEMPTS, Spec, Workspace};
use crate::study::{Config, open_sandboxes};
use crate::task::Task;
use crate::trial::{Loop, Wanted, environment, extract};
use harnest_base::error::{Error, Result};
use harnest_base::text::seed_of;
use harnest_gateway::Models;
use harnest_sandbox::{Sandbox, SandboxError, Sandboxes};
use serde_json::Value;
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
    pub retry: Option<Loop>,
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
/// Its sandbox starts when it is first needed, and ends with all its files when the session is dropped. It belongs to
/// the tokio runtime that started it. The session holds all its runs, so take a new one for new work.
pub struct Session {
    parts: Arc<Parts>,
    context: Arc<Context>,
    sandbox: Option<Arc<dyn Sandbox>>,
    runs: Vec<Run>,
    handoff: Option<Value>,
    /// The last run was stopped by its budget, or broke the sandbox.
    is_halted: bool,
}

impl Session {
    pub(super) fn new(parts: Arc<Parts>, number: u64) -> Self {
        let Parts { config, models, task, .. } = &*parts;
        let seed = seed_of(&(config.seed, "session", number));
        let caps = environment::caps(task, config.budget.trial_usd);
        let context = Context::new(models.clone(), seed, config.unit(), caps);
        Self { parts, context, sandbox: None, runs: Vec::new(), handoff: None, is_halted: false }
    }

    /// Runs the graph once, then the extractors, then the sinks.
    ///
    /// A node that fails is no error: it is in the trace, and the run is not accepted. The same holds for a node that
    /// `budget.trial_usd` stops. An error is a fault of the sandbox, a provider or a sink, or a spent total budget.
    ///
    /// Dropping the future ends the run's commands, and the session can go on.
    pub async fn run(&mut self, input: impl Into<Input>) -> Result<Run> {
        let run = self.pass(&mut input.into()).await?;
        self.keep(run)
    }

    /// Runs the graph as a trial does: once, and again for as long as the policy in the
    /// [spec](crate::Builder::spec)'s `[retry]` wants. It gives all the runs.
    pub async fn run_attempts(&mut self, input: impl Into<Input>) -> Result<Vec<Run>> {
        let parts = self.parts.clone();
        let (mut input, mut state, mut runs) = (input.into(), "null".to_owned(), Vec::new());
        self.handoff = None;
        loop {
            let mut run = self.pass(&mut input).await?;
            let Some(retry) = parts.retry.as_ref().filter(|_| !run.accepted) else {
                self.handoff = None;
                runs.push(self.keep(run)?);
                return Ok(runs);
            };
            let decided = retry.decide(&self.context, &mut input, &mut state, &mut run).await;
            runs.push(self.keep(run)?);
            let decided = decided.map_err(|fault| self.failure(&fault))?;
            self.handoff = decided.handoff.or(self.handoff.take());
            if decided.wanted != Wanted::Retry || self.is_halted || runs.len() >= retry.max_attempts as usize {
                return Ok(runs);
            }
            if retry.workspace == Workspace::Reset {
                self.sandbox = None;
            }
        }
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
            if runs.len() + 1 < max_runs as usize && !self.is_halted && !self.is_over_budget() {
                coming = next(&run, Input { attempt: run.attempt, ..input });
            }
            runs.push(run);
        }
        Ok(runs)
    }

    /// Every run that has ended, those before an error too.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// What the policy left for a person, if the last [`run_attempts`](Self::run_attempts) ended unaccepted.
    pub fn handoff(&self) -> Option<&Value> {
        self.handoff.as_ref()
    }

    /// Whether its runs have spent `budget.trial_usd`. No node of your own, model call or command starts after that.
    pub fn is_over_budget(&self) -> bool {
        self.context.is_over_budget()
    }

    /// Reads a file as the runs so far have left it. A relative path starts at the workspace.
    pub async fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        self.sandbox().await?.read_file(path).await.map_err(file_error)
    }

    /// Writes a file for the runs to come.
    pub async fn write_file(&mut self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.context.forget_outputs();
        self.sandbox().await?.write_file(path, contents.as_ref()).await.map_err(file_error)
    }

    /// One pass through the graph and the extractors. It numbers `input`.
    async fn pass(&mut self, input: &mut Input) -> Result<Run> {
        let parts = self.parts.clone();
        input.attempt = self.runs.last().map_or(1, |run| run.attempt + 1);
        if parts.flow.needs_workspace() {
            self.sandbox().await?;
        }
        let finished = parts.flow.run(&self.context, input, self.sandbox.clone()).await;
        let Finished { mut run, sandbox, halt } = finished.map_err(|fault| self.failure(&fault))?;
        self.sandbox = sandbox;
        self.is_halted = halt.is_some();

        extract(&parts.plugin_extractors, &mut run, self.runs.last()).await;
        for extractor in &parts.extractors {
            for (name, value) in extractor(&run, self.runs.last()) {
                match value.is_finite() {
                    true => run.signals.extend([(name, value)]),
                    false => run.notes.push(format!("the signal `{name}` is not a finite number")),
                }
            }
        }
        Ok(run)
    }

    /// Adds a run to the session's, and hands it to the sinks.
    fn keep(&mut self, run: Run) -> Result<Run> {
        self.runs.push(run.clone());
        for sink in &self.parts.sinks {
            sink(&run).map_err(|cause| Error::Failed(format!("a sink failed: {cause}")))?;
        }
        Ok(run)
    }

    /// The gateway words a spent budget for a study, which can be resumed.
    fn failure(&self, fault: &Halt) -> Error {
        let reached = self.parts.config.total_budget().reached(self.parts.models.spent());
        Error::Failed(match reached.filter(|_| matches!(fault, Halt::Fatal(_))) {
            Some((key, used)) => format!("the budget is spent ({used}); raise `{key}` under [budget] in the config"),
            None => fault.to_string(),
        })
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
