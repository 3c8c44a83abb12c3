//! What a study found. Its JSON is `optimize --json` and report.json, so fields are only ever added.

use super::gate::Tested;
use super::moves::Challenger;
use super::split::SplitNames;
use crate::model::CallCounts;
use crate::score::{Objective, Standing, Unit, Verdict};
use crate::spec::Spec;
use crate::study::{CallTotals, Config};

use serde::{Deserialize, Serialize};

/// How a spec's race ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Baseline,
    Finalist,
    /// It ran on all search tasks.
    Finished,
    /// It finished, but under the quality floor, over the cost cap, or with no Φ.
    Ineligible,
    ShownWorse,
    /// Its edit changed nothing that the harness did.
    NeverFired,
    /// A guided search measured it on some tasks, and chose another.
    Sampled,
    /// The budget ended the search before it finished.
    OutOfBudget,
}

/// A spec that entered the race. Its figures are from search tasks, so the best of them are too good.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub id: String,
    pub parent: Option<String>,
    #[serde(rename = "move")]
    pub by_move: Option<String>,
    pub reason: String,
    /// A sentence on what, in its parent's search trials, called for this edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    pub generation: u32,
    pub tasks: usize,
    pub quality: Option<f64>,
    pub cost: Option<f64>,
    pub phi: Option<f64>,
    /// The mean per trial. Shell work costs no tokens, so it is shown beside them.
    pub sandbox_seconds: Option<f64>,
    /// The gate's statistic against the baseline, and its 90% interval.
    pub gain: f64,
    pub gain_interval: (f64, f64),
    pub fate: Fate,
    pub spec: Spec,
}

impl Candidate {
    pub(super) fn new(
        challenger: &Challenger,
        generation: u32,
        (tasks, sandbox_seconds): (usize, f64),
        standing: &Standing,
        fate: Fate,
    ) -> Self {
        let summary = standing.summary.as_ref();
        Self {
            id: challenger.harness.id.clone(),
            parent: challenger.parent.clone(),
            by_move: challenger.by_move.clone(),
            reason: challenger.reason.clone(),
            evidence: challenger.evidence.clone(),
            generation,
            tasks,
            quality: summary.map(|summary| summary.quality),
            cost: summary.map(|summary| summary.cost),
            phi: summary.and_then(|summary| summary.phi),
            sandbox_seconds: summary.map(|_| sandbox_seconds),
            gain: standing.gain,
            gain_interval: (standing.gain_low, standing.gain_high),
            fate,
            spec: challenger.harness.spec.clone(),
        }
    }
}

/// The search alone, before any held-out trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Searched {
    /// Those that ran on all search tasks, the best first; then the others.
    pub candidates: Vec<Candidate>,
    pub baseline: String,
    pub finalist: Option<String>,
    /// The budget ended the search early.
    pub cut_short: bool,
    /// Moves that failed, and proposals that were refused.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub reason: String,
    pub gate: Option<Tested>,
    /// The spec to use: the finalist if the gate accepted it, else the baseline.
    pub best: String,
    pub objective: Objective,
    pub unit: Unit,
    pub seed: u64,
    #[serde(flatten)]
    pub search: Searched,
    pub split: SplitNames,
    /// By the command that ended the study; earlier resumes are not in it.
    pub model_calls: CallCounts,
    /// Live spend over all resumes, in the unit.
    pub spent: f64,
    /// Distinct calls and live spend over all resumes.
    pub calls: CallTotals,
    /// An agent made its own model calls on tasks that have the network, and could have made others unmetered.
    #[serde(default)]
    pub open_meter: bool,
    /// What else a reader must know of how the trials ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// By the names in the config.
    pub models: std::collections::BTreeMap<String, String>,
}

impl Outcome {
    pub(super) fn new(
        config: &Config,
        search: Searched,
        gate: Option<Tested>,
        split: SplitNames,
        model_calls: CallCounts,
        calls: CallTotals,
    ) -> Self {
        let (verdict, reason) = match &gate {
            Some(tested) => (tested.comparison.verdict, tested.comparison.reason.clone()),
            None => (Verdict::Inconclusive, no_challenger(&search, config.search.objective)),
        };
        let unit = config.unit();
        Self {
            verdict,
            reason,
            gate,
            best: search.finalist.clone().filter(|_| verdict == Verdict::Accepted).unwrap_or(search.baseline.clone()),
            objective: config.search.objective,
            unit,
            seed: config.seed,
            search,
            split,
            model_calls,
            spent: match unit {
                Unit::Tokens => calls.tokens as f64,
                Unit::Usd => calls.usd,
                Unit::Seconds => calls.seconds,
            },
            calls,
            open_meter: false,
            notices: Vec::new(),
            models: config.models.iter().map(|(name, model)| (name.clone(), model.name.clone())).collect(),
        }
    }

    pub fn candidate(&self, id: &str) -> Option<&Candidate> {
        self.search.candidates.iter().find(|candidate| candidate.id == id)
    }

    /// Whether running it again can call no model.
    pub(super) fn is_final(&self) -> bool {
        self.gate.as_ref().map_or(!self.search.cut_short, |tested| tested.lost == 0)
    }
}

fn no_challenger(search: &Searched, objective: Objective) -> String {
    let baseline = search.candidates.iter().find(|candidate| candidate.id == search.baseline);
    let why = if baseline.is_some_and(|baseline| baseline.quality.is_none()) {
        "No trial of the baseline was graded, so nothing could be compared; `harnest tasks check` shows why"
    } else if objective == Objective::Phi && baseline.is_some_and(|baseline| baseline.phi.is_none()) {
        "The baseline cost nothing, so Φ is undefined; count cost in seconds, or set search.per_trial"
    } else if search.cut_short {
        "The budget ended the search before a challenger beat the baseline; raise it and run again to go on"
    } else if search.candidates.len() == 1 {
        "The moves proposed no challenger"
    } else {
        "No challenger beat the baseline on the search tasks"
    };
    format!("{why}. The held-out tasks were not asked.")
}
