//! What the search trials of one spec showed. Means are per trial, and no held-out task is among them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::ToolUse;

/// The results of a spec's search trials.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// What the study wants more of.
    pub objective: Objective,
    /// The unit of every cost: `tokens`, `usd` or `seconds`.
    pub unit: String,
    /// The generation that the proposals are for.
    pub generation: u32,
    /// The models that the config defines.
    pub models: Vec<String>,
    /// For each of those, its provider and its name there. Two that agree in this are one model.
    pub identities: BTreeMap<String, String>,
    /// For each model that has a price, the dollars for a million tokens of input plus a million of output.
    pub prices: BTreeMap<String, f64>,
    /// The tasks have visible checks.
    pub has_check: bool,
    /// How many trials these figures rest on.
    pub trials: u32,
    /// Mean reward.
    pub quality: f64,
    /// Mean cost.
    pub cost: f64,
    /// The share of trials whose last run was accepted.
    pub accepted: f64,
    /// Mean number of runs.
    pub attempts: f64,
    /// By node id.
    pub nodes: BTreeMap<String, NodeEvidence>,
    /// The mean of each extractor's signals.
    pub signals: BTreeMap<String, f64>,
    /// Some trials that fell short.
    pub failures: Vec<Failure>,
}

/// What a study wants more of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Objective {
    /// Quality per unit of cost.
    #[default]
    Phi,
    /// Quality alone.
    Quality,
    /// One that is newer than this crate.
    #[serde(other)]
    Unknown,
}

/// One node's part in the trials.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeEvidence {
    /// Mean cost.
    pub cost: f64,
    /// Mean number of errors.
    pub errors: f64,
    /// Mean number of failed outputs.
    pub failed: f64,
    /// With its settings, it passes or fails.
    pub gives_verdict: bool,
    /// With its settings, it reads feedback.
    pub reads_feedback: bool,
    /// With its settings, it calls these models.
    pub models: Vec<String>,
    /// It ran an agent that makes its own calls and runs its own commands.
    pub wraps_agent: bool,
    /// None if it called no model.
    pub conversation: Option<ConversationEvidence>,
}

/// A node's main conversations as the provider got them, with middleware's edits. Each number is the greatest of any
/// trial, and each flag holds if it did in any.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ConversationEvidence {
    /// How many replies a request held: 0 for a single question.
    pub steps: u32,
    /// How many commands the node ran.
    pub commands: u32,
    /// Of a request.
    pub tokens: u64,
    /// In characters.
    pub longest_result: usize,
    /// How many results were those of a failed command.
    pub failed_results: u32,
    /// How often in a row the same few steps gave the same results, or 0.
    pub repeats: u32,
    /// The refusals of a request as too long that no middleware mended.
    pub overflows: u32,
    /// It ended on a reply that middleware takes for "done".
    pub done: bool,
    /// The provider caches only up to a mark, and got none.
    pub unmarked: bool,
    /// The model reasoned.
    pub reasons: bool,
    /// The agent went on from a history that the provider keeps, which most middleware cannot work with.
    pub stored_history: bool,
    /// The efforts that a wrapped agent's requests asked for.
    pub efforts: BTreeSet<String>,
    /// The tools that were offered, with their calls in all trials.
    pub tools: BTreeMap<String, ToolUse>,
    /// The names of the middleware that edited a call, or made one.
    pub fired: BTreeSet<String>,
}

/// A trial that fell short.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// The task's name.
    pub task: String,
    /// What it asked for.
    pub instruction: String,
    /// What its verifier gave.
    pub reward: f64,
    /// The harness took its own work for good.
    pub accepted: bool,
    /// The final output, clipped.
    pub output: String,
    /// What happened in the trial, the errors first.
    pub slice: String,
    /// The kind of failure, such as `missing-context`.
    pub category: String,
    /// Why it failed, as a panel or its trace says.
    pub cause: String,
    /// What a panel would change. Empty if none was asked.
    pub fix: String,
}
