//! The retry loop: run the graph, read its signals, ask the policy, and at the end call the verifier.

use super::handoff::{Handoff, HandoffSetup};
use super::outcome::{Status, Trial};
use super::ready::ReadySpec;
use super::retry::{Decided, Loop, Wanted};
use super::slots::Slot;
use super::{environment, signals, verifier};
use crate::flow::{Context, Finished, Halt, Input, Run, Script, Sink};
use crate::plugin::Configured;
use crate::spec::Workspace;
use crate::task::{Grading, Task};
use crate::workspace::{self, Contents, Record};
use harnest_base::error::{Error, Result};
use harnest_base::text::digest;
use harnest_gateway::Models;
use harnest_sandbox::{Entry, Sandbox, SandboxError, Sandboxes};
use harnest_stats::{Cost, Unit};
use std::sync::Arc;

/// How often a trial is tried before a fault of the infrastructure makes it missing. Its calls are reused.
const TRIES: u32 = 2;
/// Ends a control whose rounds cost nothing.
const MAX_ROUNDS: u32 = 100;

/// A handoff is saved between attempts, once this many model calls have been made since the last.
const CHECKPOINT_STEPS: usize = 20;

/// Runs trials, with all that the trials of a study share.
pub struct TrialRunner {
    pub models: Arc<Models>,
    pub sandboxes: Sandboxes,
    pub extractors: Vec<Configured>,
    pub unit: Unit,
    pub trial_usd: Option<f64>,
}

pub struct Plan {
    pub harness: Arc<ReadySpec>,
    pub task: Arc<Task>,
    pub repeat: u32,
    pub seed: u64,
    /// For the control: start over, blind, until a run is accepted or the trial has cost this much.
    pub start_over_until: Option<f64>,
    pub handoff_setup: Option<Arc<HandoffSetup>>,
    pub slot: Option<Slot>,
    /// In a replay, the calls that its agents made.
    pub scripts: Vec<Script>,
}

impl Plan {
    pub fn new(harness: Arc<ReadySpec>, task: Arc<Task>, repeat: u32, seed: u64) -> Self {
        Self {
            harness,
            task,
            repeat,
            seed,
            start_over_until: None,
            handoff_setup: None,
            slot: None,
            scripts: Vec::new(),
        }
    }

    pub fn blank_trial(&self) -> Trial {
        Trial {
            task: self.task.name.clone(),
            family: self.task.family.clone(),
            repeat: self.repeat,
            reward: None,
            cost: Cost::default(),
            status: Status::Done,
            note: None,
            handoff: None,
            attempts: 0,
            accepted: false,
            work: String::new(),
            open_meter: false,
            notices: Default::default(),
        }
    }
}

impl TrialRunner {
    /// Fails only where no later trial could do better.
    pub async fn run(&self, plan: &Plan, sink: &dyn Sink) -> Result<Trial> {
        let mut tries = 0;
        loop {
            tries += 1;
            let mut attempts = Attempts::new(self, plan, sink);
            match attempts.run().await {
                Ok(()) => return Ok(attempts.trial),
                Err(Halt::Fatal(cause)) => return Err(Error::Failed(cause)),
                Err(_) if tries < TRIES => tracing::info!(task = ?plan.task.name, "trying a trial again after a fault"),
                Err(fault) => {
                    return Ok(Trial { status: Status::Missing, note: Some(fault.to_string()), ..attempts.trial });
                }
            }
        }
    }
}

struct Attempts<'a> {
    runner: &'a TrialRunner,
    plan: &'a Plan,
    sink: &'a dyn Sink,
    context: Arc<Context>,
    trial: Trial,
    /// Of the next attempt.
    input: Input,
    policy_state: String,
}

impl<'a> Attempts<'a> {
    fn new(runner: &'a TrialRunner, plan: &'a Plan, sink: &'a dyn Sink) -> Self {
        let caps = environment::caps(&plan.task, runner.trial_usd);
        let context = Context::new(runner.models.clone(), plan.seed, runner.unit, caps);
        context.begin(&plan.task.name, plan.task.secrets(), &plan.scripts);
        Self {
            runner,
            plan,
            sink,
            context,
            trial: plan.blank_trial(),
            input: Input::default(),
            policy_state: String::new(),
        }
    }

    async fn run(&mut self) -> Result<(), Halt> {
        let mut sandbox = self.round().await?;
        for _ in 1..MAX_ROUNDS {
            let affordable =
                self.plan.start_over_until.is_some_and(|cost| self.trial.cost.in_unit(self.runner.unit) < cost);
            if self.trial.accepted || !affordable || matches!(self.trial.status, Status::Timeout | Status::OverBudget) {
                break;
            }
            self.context.forget();
            sandbox = self.round().await?;
        }
        self.trial.open_meter = self.context.has_open_meter();
        self.save(&*sandbox, true).await?;
        if self.plan.task.grading == Grading::None {
            return Ok(());
        }
        match verifier::verify(&self.plan.task, sandbox.as_ref()).await {
            Ok(verification) => match verification.reward {
                Ok(reward) => self.trial.reward = Some(reward),
                Err(cause) => self.end(Status::Ungraded, cause),
            },
            Err(error @ SandboxError::Unavailable(_)) => return Err(error.into()),
            Err(error) => {
                self.trial.reward = Some(0.0);
                self.end(Status::Broken, error.to_string());
            }
        }
        Ok(())
    }

    async fn new_sandbox(&self, reached: Option<Vec<Entry>>) -> Result<Arc<dyn Sandbox>, Halt> {
        let Plan { harness, task, handoff_setup, .. } = self.plan;
        let workspace = handoff_setup.as_ref().and_then(|handoff_setup| handoff_setup.workspace.as_ref());
        let started =
            environment::start_for(harness.installs(), &self.runner.sandboxes, task, workspace, reached).await;
        started.map_err(|error| Halt::Missing(error.to_string()))
    }

    /// A new workspace, or the one that a handoff left, with the state that goes with it.
    async fn begin(&mut self) -> Result<Arc<dyn Sandbox>, Halt> {
        let Plan { task, handoff_setup, .. } = self.plan;
        self.input = Input { instruction: task.instruction.clone(), check: task.check.clone(), ..Input::default() };
        self.policy_state = "null".into();
        let (handoff, reached) = handoff_setup.as_ref().and_then(|handoff_setup| handoff_setup.resumes.clone()).unzip();
        let sandbox = self.new_sandbox(reached).await?;
        if let Some(handoff) = handoff {
            self.context.restore(handoff.node_state);
            (self.trial.attempts, self.trial.handoff) = (handoff.attempts, Some(handoff.handoff));
            (self.input.feedback, self.input.overrides) = (handoff.feedback, handoff.overrides);
            self.policy_state = handoff.policy_state;
        }
        Ok(sandbox)
    }

    /// The spec's own attempts. Returns the workspace that they end in.
    async fn round(&mut self) -> Result<Arc<dyn Sandbox>, Halt> {
        let (harness, mut sandbox) = (&self.plan.harness, self.begin().await?);
        let (earlier, mut previous, mut unsaved, mut revisited) = (self.trial.attempts, None, 0, false);
        loop {
            self.trial.attempts += 1;
            self.input.attempt = self.trial.attempts;
            let Finished { mut run, sandbox: ended_in, halt } =
                harness.flow.run(&self.context, &self.input, Some(sandbox)).await?;
            sandbox = ended_in.expect("a run that has a sandbox ends in one");
            signals::extract(&self.runner.extractors, &mut run, previous.as_ref()).await;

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
            self.sink.record(&run).await.map_err(|error| Halt::Fatal(error.to_string()))?;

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
            match (wanted, &self.plan.slot) {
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
        let Some(handoff_setup) = &self.plan.handoff_setup else { return Ok(()) };
        let handoff =
            self.trial.handoff.clone().filter(|handoff| handoff.get("question").is_some()).map(|handoff| Handoff {
                handoff,
                attempts: self.trial.attempts,
                feedback: self.input.feedback.clone(),
                overrides: self.input.overrides.clone(),
                policy_state: self.policy_state.clone(),
                node_state: self.context.node_state(),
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
        match (halt, run.output().filter(|output| output.errored)) {
            (Some(halt), _) => self.end(Status::after(halt), halt.to_string()),
            (None, Some(output)) => self.end(Status::Error, output.text.clone()),
            (None, None) => (self.trial.status, self.trial.note) = (Status::Done, None),
        }
    }

    /// Asks the policy, and takes the next attempt's input from its answer.
    async fn decide(&mut self, retry: &Loop, run: &mut Run) -> Result<Wanted, Halt> {
        let Decided { wanted, handoff, trouble } =
            retry.decide(&self.context, &mut self.input, &mut self.policy_state, run).await?;
        self.trial.handoff = handoff.or(self.trial.handoff.take());
        if let Some((status, note)) = trouble {
            self.end(status, note);
        }
        Ok(wanted)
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
