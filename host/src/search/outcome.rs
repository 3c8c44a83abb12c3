//! What a study found. Its JSON is `optimize --json` and report.json, so fields are only ever added.

use super::ledger::SplitNames;
use crate::spec::Spec;
use crate::study::{CallTotals, Config};
use crate::trial::Status;
use harnest_gateway::CallCounts;
use harnest_stats::{Comparison, Objective, Unit, Verdict};

use serde::{Deserialize, Serialize};

/// How a spec's race ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// It is the project's own spec.
    Baseline,
    /// It went on to the held-out tasks.
    Finalist,
    /// It ran on all search tasks.
    Finished,
    /// It finished, but under the quality floor, over the cost cap, or with no Φ.
    Ineligible,
    /// It left the race early, once it was clearly worse than the leader.
    ShownWorse,
    /// Its edit changed nothing that the harness did.
    NeverFired,
    /// A guided search measured it on some tasks, and chose another.
    Sampled,
    /// The budget ended the search before it finished.
    OutOfBudget,
}

/// How many trials stand behind a mean, and how many of them it leaves out or sets to 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// All that were to run.
    pub planned: usize,
    /// Those with no reward, which the mean leaves out.
    pub missing: usize,
    /// Those that score 0 because they tampered with their verifiers.
    pub tampered: usize,
}

impl Counts {
    pub(crate) fn of(statuses: impl Iterator<Item = Status>) -> Self {
        statuses.fold(Self::default(), |counts, status| Self {
            planned: counts.planned + 1,
            missing: counts.missing + usize::from(status.is_missing()),
            tampered: counts.tampered + usize::from(status == Status::Tampered),
        })
    }
}

/// A spec that entered the race. Its figures are from search tasks, so the best of them are too good.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// A hash of what it does.
    pub id: String,
    /// The id of the spec that it is an edit of.
    pub parent: Option<String>,
    /// The name of the move that proposed it.
    #[serde(rename = "move")]
    pub by_move: Option<String>,
    /// Why it was proposed.
    pub reason: String,
    /// A sentence on what, in its parent's search trials, called for this edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// 0 for the user's own.
    pub generation: u32,
    /// How many search tasks it ran on.
    pub tasks: usize,
    /// Its trials on them.
    #[serde(default)]
    pub trials: Counts,
    /// Its mean reward. None if no trial was graded.
    pub quality: Option<f64>,
    /// Its mean cost, in the unit.
    pub cost: Option<f64>,
    /// Its quality over its cost.
    pub phi: Option<f64>,
    /// The mean per trial. Shell work costs no tokens, so it is shown beside them.
    pub sandbox_seconds: Option<f64>,
    /// The gate's statistic against the baseline.
    pub gain: f64,
    /// The 90% interval of `gain`.
    pub gain_interval: (f64, f64),
    /// How its race ended.
    pub fate: Fate,
    /// The spec itself.
    pub spec: Spec,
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

/// The finalist's test on the held-out tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tested {
    #[serde(flatten)]
    pub comparison: Comparison,
    /// How often these held-out tasks have been asked, this time included.
    pub query: u32,
    /// Held-out tasks that an earlier study of the project searched on.
    pub once_searched: Vec<String>,
    /// Trials lost to faults outside the harness, which a resume runs again.
    pub lost: usize,
    /// The trials of the baseline, the finalist and the control.
    #[serde(default)]
    pub trials: [Counts; 3],
    /// The finalist against the baseline started over, blind, at the finalist's cost. There, "baseline" is the control.
    pub control: Option<Comparison>,
}

/// What a study found.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    /// Whether the finalist holds on the held-out tasks.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    pub(crate) gate: Option<Tested>,
    /// The id of the spec to use: the finalist if the gate accepted it, else the baseline.
    pub best: String,
    /// What the search was to improve.
    pub objective: Objective,
    /// What cost is counted in.
    pub unit: Unit,
    /// The study's seed.
    pub seed: u64,
    #[serde(flatten)]
    pub(crate) search: Searched,
    pub(crate) split: SplitNames,
    /// By the command that ended the study; earlier resumes are not in it.
    pub model_calls: CallCounts,
    /// Live spend over all resumes, in the unit.
    pub spent: f64,
    /// Distinct calls and live spend over all resumes.
    pub(crate) calls: CallTotals,
    /// An agent made its own model calls on tasks that have the network, and could have made others unmetered.
    #[serde(default)]
    pub open_meter: bool,
    /// What else a reader must know of how the trials ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// By the names in the config.
    pub models: std::collections::BTreeMap<String, String>,
    /// The best spec has middleware that `serve` runs only with `--unattended`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_unattended: bool,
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
            needs_unattended: false,
            models: config.models.iter().map(|(name, model)| (name.clone(), model.name.clone())).collect(),
        }
    }

    /// Every spec that entered the search: those that ran on all search tasks, the best first, then the others.
    pub fn candidates(&self) -> &[Candidate] {
        &self.search.candidates
    }

    /// The id of the project's own spec.
    pub fn baseline(&self) -> &str {
        &self.search.baseline
    }

    /// The id of the spec that met the held-out tasks, if a challenger beat the baseline in the search.
    pub fn finalist(&self) -> Option<&str> {
        self.search.finalist.as_deref()
    }

    /// The finalist against the baseline on the held-out tasks.
    pub fn held_out(&self) -> Option<&Comparison> {
        self.gate.as_ref().map(|tested| &tested.comparison)
    }

    /// The spec with this id.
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
