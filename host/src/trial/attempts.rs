//! The retry loop of one step: run the graph, read its signals, and ask the policy.

use super::blame;
use super::handoff::Handoff;
use super::handover::Begun;
use super::outcome::{Status, Trial};
use super::plan::Plan;
use super::retry::{Decided, Loop, Wanted};
use super::{environment, first_attempt, signals};
use crate::flow::{Context, Finished, Halt, Input, Run, Sink};
use crate::plugin::Configured;
use crate::spec::Workspace;
use crate::workspace::{self, Contents, Record};
use harnest_base::text::digest;
use harnest_sandbox::{Entry, Sandbox, SandboxError, Sandboxes};
use harnest_stats::Unit;
use std::sync::Arc;

/// Ends a control whose rounds cost nothing.
const MAX_ROUNDS: u32 = 100;
/// A handoff is saved between attempts, once this many model calls have been made since the last.
const CHECKPOINT_STEPS: usize = 20;

/// What the steps of one trial share.
#[derive(Clone, Copy)]
pub struct Means<'a> {
    pub plan: &'a Plan,
    pub sandboxes: &'a Sandboxes,
    pub extractors: &'a [Configured],
    pub unit: Unit,
    pub sink: &'a dyn Sink,
    pub context: &'a Arc<Context>,
}

pub struct Attempts<'a> {
    means: Means<'a>,
    trial: &'a mut Trial,
    /// The index of the step.
    step: usize,
    /// After a first step, a copy of the sandbox as this one found it, for a harness that may start over.
    origin: Option<Arc<dyn Sandbox>>,
    /// Of the next attempt.
    input: Input,
    policy_state: String,
}

impl<'a> Attempts<'a> {
    pub fn new(means: Means<'a>, trial: &'a mut Trial, step: usize) -> Self {
        Self { means, trial, step, origin: None, input: Input::default(), policy_state: String::new() }
    }

    /// Returns the sandbox that the step's work ends in. `ready` is the one that earlier steps have left.
    pub async fn run(mut self, ready: Option<Arc<dyn Sandbox>>) -> Result<Arc<dyn Sandbox>, Halt> {
        let Means { plan, context, unit, .. } = self.means;
        let steps = &plan.task.steps;
        context.begin_step(steps[self.step].agent_timeout.map(|timeout| timeout.as_secs_f64()));
        let resets = plan.harness.retry.as_ref().is_some_and(|retry| retry.workspace == Workspace::Reset);
        if let Some(ready) = ready.as_ref().filter(|_| resets || plan.start_over_until.is_some()) {
            self.origin = Some(ready.fork().await.map_err(blame::outside)?);
        }
        // Each step has an equal share of the control's budget.
        let until = plan.start_over_until.map(|cost| cost * (self.step + 1) as f64 / steps.len() as f64);
        let mut sandbox = self.round(ready).await?;
        for _ in 1..MAX_ROUNDS {
            let affordable = until.is_some_and(|cost| self.trial.cost.in_unit(unit) < cost);
            if self.trial.accepted || !affordable || matches!(self.trial.status, Status::Timeout | Status::OverBudget) {
                break;
            }
            context.forget();
            sandbox = self.round(None).await?;
        }
        self.trial.open_meter = context.has_open_meter();
        self.save(&*sandbox, true).await.map(|()| sandbox)
    }

    /// One as the step found it.
    async fn new_sandbox(&self, reached: Option<Vec<Entry>>) -> Result<Arc<dyn Sandbox>, Halt> {
        let Means { plan: Plan { harness, task, handoff_setup, .. }, sandboxes, .. } = self.means;
        let workspace = handoff_setup.as_ref().and_then(|handoff_setup| handoff_setup.workspace.as_ref());
        let started = match &self.origin {
            Some(origin) => origin.fork().await,
            None => environment::start_for(harness.installs(), sandboxes, task, workspace, reached).await,
        };
        started.map_err(blame::outside)
    }

    /// The workspace that is `ready`, a new one, or the one that a handoff left, with the state that goes with it.
    async fn begin(&mut self, ready: Option<Arc<dyn Sandbox>>) -> Result<Arc<dyn Sandbox>, Halt> {
        let Plan { harness, task, handoff_setup, .. } = self.means.plan;
        let offers = task.offers.in_words(|variable| harness.reads(variable));
        if !offers.is_empty() {
            let notice = "Where a task has MCP servers or skills that the harness does not take, its instruction ends \
                          with a paragraph that lists them.";
            self.trial.notices.insert(notice.into());
        }
        let instruction = task.steps[self.step].instruction.clone() + &task.secrets().hide(offers);
        self.input = Input { instruction, check: task.check.clone(), ..Input::default() };
        self.policy_state = "null".into();
        let (handoff, reached) = handoff_setup.as_ref().and_then(|handoff_setup| handoff_setup.resumes.clone()).unzip();
        let sandbox = match ready {
            Some(ready) => ready,
            None => self.new_sandbox(reached).await?,
        };
        if let Some(handoff) = handoff {
            self.means.context.restore(handoff.node_state);
            (self.trial.attempts, self.trial.handoff) = (handoff.attempts, Some(handoff.handoff));
            (self.input.feedback, self.input.overrides) = (handoff.feedback, handoff.overrides);
            self.policy_state = handoff.policy_state;
        }
        Ok(sandbox)
    }

    /// The spec's own attempts. Returns the workspace that they end in.
    async fn round(&mut self, ready: Option<Arc<dyn Sandbox>>) -> Result<Arc<dyn Sandbox>, Halt> {
        let Means { plan, context, .. } = self.means;
        let (harness, mut ready, mut begun) = (&plan.harness, ready, None);
        if let Some(Begun { progress, recollection }) = plan.first_attempt.take_received() {
            context.take_over(recollection);
            (ready, begun) = (progress.sandbox.clone(), Some(progress));
        }
        let mut sandbox = self.begin(ready).await?;
        let (earlier, mut previous, mut unsaved, mut revisited) = (self.trial.attempts, None, 0, false);
        loop {
            self.trial.attempts += 1;
            self.input.attempt = self.trial.attempts;
            let start = begun.take().unwrap_or_default().moved_to(sandbox);
            let progress = harness.flow.advance(context, &self.input, start).await?;
            self.trial.notices.extend(first_attempt::hand_on(plan, context, &progress).await.map(String::from));
            let Finished { mut run, sandbox: ended_in, halt } = progress.finish(context, &self.input);
            sandbox = ended_in.expect("a run that has a sandbox ends in one");
            for (extractor, error) in signals::extract(self.means.extractors, &mut run, previous.as_ref()).await {
                self.note_failure(&extractor, &error);
            }

            // The policy is asked after the last attempt too, and after a halt with no handoff yet, for its handoff.
            let asks = !run.accepted && (halt.is_none() || self.trial.handoff.is_none());
            self.note_ending(&run, halt.as_ref());
            let retry = harness.retry.as_ref().filter(|_| asks);
            let wanted = match retry {
                Some(retry) => self.decide(retry, &mut run).await?,
                None => Wanted::Stop,
            };
            self.trial.cost += run.cost;
            self.trial.notices.extend(run.trace.iter().chain(&run.policy).flat_map(|step| step.notices.clone()));
            self.trial.work = work_digest(&self.trial.work, &run);
            self.means.sink.record(&run).await.map_err(|error| Halt::Fatal(error.to_string()))?;

            let Some(retry) =
                retry.filter(|retry| halt.is_none() && self.trial.attempts - earlier < retry.max_attempts)
            else {
                return Ok(sandbox);
            };
            let parks = wanted == Wanted::Revisit && !std::mem::replace(&mut revisited, true);
            unsaved += run.trace.iter().map(|step| step.calls.len()).sum::<usize>().max(1);
            if unsaved >= CHECKPOINT_STEPS || parks {
                self.save(&*sandbox, false).await?;
                unsaved = 0;
            }
            match (wanted, &self.means.plan.slot) {
                (Wanted::Retry, _) => {}
                (_, Some(slot)) if parks && slot.park().await => {}
                _ => return Ok(sandbox),
            }
            if retry.workspace == Workspace::Reset {
                sandbox = self.new_sandbox(None).await?;
            }
            previous = Some(run);
        }
    }

    /// Where the plan keeps handoffs, saves one that has a question for a person, and at the end the work on a user's folder.
    async fn save(&mut self, sandbox: &dyn Sandbox, is_last: bool) -> Result<(), Halt> {
        let Some(handoff_setup) = &self.means.plan.handoff_setup else { return Ok(()) };
        let handoff =
            self.trial.handoff.clone().filter(|handoff| handoff.get("question").is_some()).map(|handoff| Handoff {
                handoff,
                attempts: self.trial.attempts,
                feedback: self.input.feedback.clone(),
                overrides: self.input.overrides.clone(),
                policy_state: self.policy_state.clone(),
                node_state: self.means.context.node_state(),
                ..Handoff::default()
            });
        let keeps_work = handoff_setup.workspace.as_ref().filter(|_| is_last);
        let read = match &handoff_setup.workspace {
            _ if handoff.is_none() && keeps_work.is_none() => Ok(Contents::default()),
            Some(workspace) => workspace.read_back(sandbox).await,
            None => sandbox.save(&[]).await.map(|files| Contents { files, ..Contents::default() }),
        };
        let contents = match read {
            Ok(contents) => contents,
            Err(error @ SandboxError::Unavailable(_)) => return Err(error.into()),
            Err(error) if keeps_work.is_some() => {
                return Err(Halt::Fatal(format!("the work could not be read back: {}", error.cause())));
            }
            Err(error) => {
                let (task, attempt, cause) = (&self.trial.task, self.trial.attempts, error.cause());
                self.trial.notices.insert(format!("No handoff was saved for {task} at attempt {attempt}: {cause}."));
                return Ok(());
            }
        };
        let keep = |workspace: &Arc<workspace::Workspace>| {
            Record::write(&handoff_setup.file.with_file_name(""), &workspace.dir, &contents, self.trial.accepted)
        };
        let written = handoff_setup.write(handoff, &contents.files).and_then(|()| keeps_work.map_or(Ok(()), keep));
        written.map_err(|error| Halt::Fatal(error.to_string()))
    }

    fn note_ending(&mut self, run: &Run, halt: Option<&Halt>) {
        self.trial.accepted = run.accepted;
        if run.accepted {
            self.trial.handoff = None;
        }
        for step in run.trace.iter().filter(|step| step.output.errored && halt.is_none()) {
            self.note_own_failure(&step.uses, &step.output.text);
        }
        match (halt, run.output().filter(|output| output.errored)) {
            (Some(halt), _) => self.end(blame::status_after(halt), halt.to_string()),
            (None, Some(output)) => self.end(Status::Error, output.text.clone()),
            (None, None) => (self.trial.status, self.trial.note) = (Status::Done, None),
        }
    }

    /// Asks the policy, and takes the next attempt's input from its answer.
    async fn decide(&mut self, retry: &Loop, run: &mut Run) -> Result<Wanted, Halt> {
        let Decided { wanted, handoff, trouble } =
            retry.decide(self.means.context, &mut self.input, &mut self.policy_state, run).await?;
        self.trial.handoff = handoff.or(self.trial.handoff.take());
        if let Some((status, note)) = trouble {
            if status == Status::Error {
                self.note_own_failure(retry.policy.plugin.name(), &note);
            }
            self.end(status, note);
        }
        Ok(wanted)
    }

    /// A built-in node's error is a part of its work, as when a model's reply holds no command.
    fn note_own_failure(&mut self, plugin: &str, error: &str) {
        if self.means.plan.harness.plugins().any(|it| it.plugin.name() == plugin && !it.plugin.built_in) {
            self.note_failure(plugin, error);
        }
    }

    fn note_failure(&mut self, plugin: &str, error: &str) {
        self.trial.failed_plugins.entry(plugin.into()).or_insert_with(|| harnest_base::text::clip(error, 600));
    }

    fn end(&mut self, status: Status, note: String) {
        (self.trial.status, self.trial.note) = (status, Some(note));
    }
}

fn work_digest(so_far: &str, run: &Run) -> String {
    let steps = || run.trace.iter().chain(&run.policy);
    let calls: Vec<&str> = run.call_keys().collect();
    let commands = steps().flat_map(|step| &step.commands).filter(|command| !command.reused);
    let commands: Vec<(&str, i32)> = commands.map(|command| (command.command.as_str(), command.exit_code)).collect();
    let picks: Vec<usize> = steps().filter_map(|step| step.output.picked).collect();
    digest(serde_json::json!([so_far, calls, commands, picks, run.accepted]).to_string())[..16].to_owned()
}
