//! What came of a trial. Its JSON is stored in studies, so fields are only ever added.

use harnest_stats::{Cost, Measured, Sample, Unit};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// How a trial ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It came to its end, well or badly.
    Done,
    /// The last run ended in a node's error, or the policy failed.
    Error,
    /// The task's time ran out.
    Timeout,
    /// It spent its `trial_usd`.
    OverBudget,
    /// The harness broke its sandbox, or left work on which the verifier hangs or gives no reward.
    Broken,
    /// It passed only because it changed what the verifier runs on, and scores 0.
    Tampered,
    /// The verifier gave no reward that can be used, whatever the work. The trial counts as missing.
    Ungraded,
    /// The infrastructure failed. The trial counts as missing, and a resume runs it again.
    Missing,
}

impl Status {
    /// Whether the trial has no score through no doing of its harness's, and so is run again on a resume.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Ungraded | Self::Missing)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One spec on one task: all its attempts, and what the verifier made of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    /// The task's name.
    pub task: String,
    /// Related tasks share a family.
    pub family: String,
    /// Its number among the trials of this spec on this task, from 1.
    pub repeat: u32,
    /// The hidden verifier's; None for a missing trial.
    pub reward: Option<f64>,
    /// What the verifier gave a trial that tampered with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_reward: Option<f64>,
    /// Of a task with steps, those that were reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepOutcome>,
    /// Of every run and every decision of the policy.
    pub cost: Cost,
    /// How it ended.
    pub status: Status,
    /// Why the status is not `done`, or why a task's later steps did not run.
    pub note: Option<String>,
    /// What the policy left for a person.
    pub handoff: Option<Value>,
    /// How many runs it made.
    pub attempts: u32,
    /// Whether the last run was accepted.
    pub accepted: bool,
    /// A digest of the calls made and commands run. Two specs that agree in it did the same work.
    pub(crate) work: String,
    /// A program made its own model calls in a sandbox with the network, so it could have made others unmetered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open_meter: bool,
    /// What the user must know to trust it, such as a setting that the model did not take.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub notices: BTreeSet<String>,
    /// The extractors, and the user's own nodes and policies, that failed in it: each name with its first error.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_plugins: BTreeMap<String, String>,
}

/// What came of one of a task's steps.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepOutcome {
    /// As in `task.toml`.
    pub name: String,
    /// How many runs the trial had made by its end.
    pub attempts: u32,
    /// Its verifier's, by name. None if the step failed.
    pub rewards: BTreeMap<String, f64>,
}

impl Trial {
    /// The step in which the run with this number was made, if the task has steps.
    pub(crate) fn step_of(&self, attempt: u32) -> Option<&StepOutcome> {
        self.steps.iter().find(|step| step.attempts >= attempt)
    }

    /// The trial as the statistics see it. `per_trial` is a fixed cost, in `unit`.
    pub fn sample(&self, unit: Unit, per_trial: f64) -> Sample {
        let measured = self.reward.map(|reward| Measured { reward, cost: self.cost.in_unit(unit) + per_trial });
        Sample { task: self.task.clone(), family: self.family.clone(), measured }
    }
}
