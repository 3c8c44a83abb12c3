//! Takes a trial through its task's steps, and tries it again after a fault from outside.

use super::attempts::{Attempts, Means};
use super::blame::Fault;
use super::grading::{Graded, Grader};
use super::outcome::{Status, StepOutcome, Trial};
use super::plan::Plan;
use super::rehearsal::References;
use super::{environment, tally};
use crate::flow::{Context, Halt, Sink};
use crate::plugin::Configured;
use crate::reward::Rewards;
use crate::task::Grading;
use harnest_base::error::{Error, Result};
use harnest_gateway::Models;
use harnest_sandbox::{Sandbox, Sandboxes};
use harnest_stats::Unit;
use std::sync::Arc;

/// How often a trial is tried before a fault of the infrastructure makes it missing. Its calls are reused.
const TRIES: u32 = 2;

/// Runs trials, with all that the trials of a study share.
pub struct TrialRunner {
    pub models: Arc<Models>,
    pub sandboxes: Sandboxes,
    pub extractors: Vec<Configured>,
    pub unit: Unit,
    pub trial_usd: Option<f64>,
    pub reward_key: Option<String>,
    pub references: References,
}

impl TrialRunner {
    /// Fails only where no later trial could do better.
    pub async fn run(&self, plan: &Plan, sink: &dyn Sink) -> Result<Trial> {
        let mut tries = 0;
        loop {
            tries += 1;
            let mut trial = plan.blank_trial();
            match self.try_once(plan, sink, &mut trial).await {
                Ok(()) => return Ok(trial),
                Err(Halt::Fatal(cause)) => return Err(Error::Failed(cause)),
                Err(_) if tries < TRIES => tracing::info!(task = ?plan.task.name, "trying a trial again after a fault"),
                Err(fault) => return Ok(Trial { status: Status::Missing, note: Some(fault.to_string()), ..trial }),
            }
        }
    }

    async fn try_once(&self, plan: &Plan, sink: &dyn Sink, trial: &mut Trial) -> Result<(), Halt> {
        let Self { sandboxes, extractors, references, unit, .. } = self;
        let (task, reward_key) = (&*plan.task, self.reward_key.as_deref());
        let caps = crate::flow::Caps { is_proposal: plan.is_proposal, ..environment::caps(task, self.trial_usd) };
        let context = &Context::new(self.models.clone(), plan.seed, *unit, caps);
        context.begin(&task.name, task.secrets(), task.offers.variables(), &plan.scripts);
        let means = Means { plan, sandboxes, extractors, unit: *unit, sink, context };

        let mut sandbox: Option<Arc<dyn Sandbox>> = None;
        let mut rewards = Vec::<Rewards>::new();
        // The first step that ends badly gives the trial its status.
        let mut trouble: Option<(Status, String)> = None;
        for (index, step) in task.steps.iter().enumerate() {
            let grader = Grader { task, step: index, sandboxes, references, reward_key };
            let in_step =
                |note: String| step.name.as_ref().map_or(note.clone(), |name| format!("step `{name}`: {note}"));
            let ready = match sandbox.take() {
                Some(earlier) => environment::begin_step(step, earlier).await.map(Some),
                None => Ok(None),
            };
            let graded = match ready {
                Ok(ready) => {
                    let worked = Box::pin(Attempts::new(means, trial, index).run(ready)).await?;
                    if task.grading == Grading::None {
                        return Ok(());
                    }
                    trouble = trouble.or(trial.note.take().map(|note| (trial.status, in_step(note))));
                    sandbox = step.container.goes_on.then(|| worked.clone());
                    let mut notices = Vec::new();
                    let graded = Box::pin(grader.grade(worked, &mut notices)).await?;
                    trial.notices.extend(notices);
                    graded
                }
                Err(error) => grader.failed(Fault::in_set_up(error)).await?,
            };
            let (earned, ending) = match graded {
                Graded::Earned(earned) => (earned, None),
                Graded::Tampered(raw, note) => (raw, Some((Status::Tampered, in_step(note)))),
                Graded::Failed(status, note) => (Rewards::new(), Some((status, in_step(note)))),
            };
            let shortfall = tally::shortfall(step, &earned).filter(|_| index + 1 < task.steps.len());
            let goes_on = ending.is_none() && shortfall.is_none();
            let stop = shortfall.map(|name| format!("`{name}` is under its `min_reward`, so no later step ran"));
            trouble = ending.or(trouble).or(stop.map(|note| (Status::Done, in_step(note))));
            let outcome = |name| StepOutcome { name, attempts: trial.attempts, rewards: earned.clone() };
            trial.steps.extend(step.name.clone().map(outcome));
            rewards.push(earned);
            if !goes_on {
                break;
            }
        }
        conclude(trial, tally::score(task, &rewards, reward_key), trouble);
        Ok(())
    }
}

fn conclude(trial: &mut Trial, score: Result<f64, String>, trouble: Option<(Status, String)>) {
    let (status, note) = trouble.unzip();
    (trial.status, trial.note) = (status.unwrap_or(Status::Done), note);
    match (trial.status, score) {
        (Status::Ungraded, _) => {}
        (Status::Tampered, raw) => (trial.reward, trial.raw_reward) = (Some(0.0), raw.ok()),
        (_, Ok(score)) => trial.reward = Some(score),
        (_, Err(problem)) => (trial.status, trial.note) = (Status::Ungraded, Some(problem)),
    }
}
