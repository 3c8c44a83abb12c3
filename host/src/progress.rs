//! How far a study has come. Its JSON is stored in studies under way, so fields are only ever added.
//!
//! Of the held-out tasks it holds only counts: no name, no reward and no error.

use harnest_stats::Unit;
use serde::{Deserialize, Serialize};

/// A study at one moment. It prints as the lines that `optimize` shows on a terminal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing, in words.
    pub stage: String,
    /// The leader for each objective, and then the baseline. They are estimates, from the search tasks.
    pub leaders: Vec<Leader>,
    /// What cost is counted in.
    pub unit: Unit,
    /// Live spend over all resumes, in US dollars.
    pub usd: f64,
    /// The same in tokens.
    pub tokens: u64,
    /// The config's limit on `usd`.
    pub budget_usd: Option<f64>,
    /// The config's limit on `tokens`.
    pub budget_tokens: Option<u64>,
    /// The trials that this command has run to their end.
    pub ended: usize,
    /// The trials under way, the oldest first.
    pub in_flight: Vec<InFlight>,
    /// Of those that ended, the ones with no score, through a fault of the set-up or the provider.
    pub missing: usize,
    /// The search trials in which a node or a plugin failed.
    pub errors: usize,
    /// What went wrong in the last such search trial.
    pub last_fault: Option<String>,
    /// How long this command has run.
    pub seconds: f64,
    /// How long all trials that the config and the budget still allow would take, at the pace so far.
    pub seconds_left: Option<f64>,
}

/// A spec at the head of a search.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leader {
    /// `value`, `quality` or `baseline`.
    pub role: String,
    /// What sets it apart from the baseline.
    pub name: String,
    /// How many search trials it has had.
    pub trials: usize,
    /// Its mean reward.
    pub quality: f64,
    /// Its mean cost.
    pub cost: f64,
}

/// A trial under way.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InFlight {
    /// The name of its spec.
    pub spec: String,
    /// None for a held-out task.
    pub task: Option<String>,
    /// How long it has run.
    pub seconds: f64,
}
