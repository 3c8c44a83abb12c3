//! What a search stores in its study: its results, and each decision that could come out differently on a resume.
//! Names and types are part of the stored format.

use super::causes::Causes;
use super::ledger::SplitNames;
use super::outcome::{Outcome, Searched};
use super::pricing::Priced;
use crate::diagnose::Diagnosis;
use crate::progress::Progress;
use crate::study::{Db, Fact, TrialKey};
use harnest_base::error::Result;
use serde_json::Value;

pub const SPLIT: Fact<SplitNames> = Fact::new("split");
/// The ids of the specs whose evidence is kept, the best first.
pub const FINISHERS: Fact<Vec<String>> = Fact::new("finishers");
/// The search, once it has a finalist.
pub const SEARCHED: Fact<Searched> = Fact::new("search");
/// The number of this study's query of the held-out tasks, or of the first of its two.
pub const QUERY: Fact<u32> = Fact::new("query");
/// The number of the method whose search chose the finalists. A study that lacks it has the first.
pub const METHOD: Fact<u32> = Fact::new("method");
pub const OUTCOME: Fact<Outcome> = Fact::new("outcome");
/// What a trial of the pilot took by the clock.
pub(super) const PILOT_SECONDS: Fact<f64> = Fact::new("pilot-seconds");
/// The search after its last round, with no finalist, for the report of a study under way.
pub(super) const SO_FAR: Fact<Searched> = Fact::new("search-so-far");
/// As a command last stored it. None once that has come to a verdict.
pub(super) const PROGRESS: Fact<Option<Progress>> = Fact::new("progress");

const AFFORDED: &str = "afford/";
const TOLD: &str = "told/";
const PRICED: &str = "priced/";

/// That the budget covered the least that a verdict needs. A resume has spent more by the time that it asks again.
pub(super) fn afforded_start() -> Fact<bool> {
    Fact::named(format!("{AFFORDED}start"))
}

/// That the budget covered the gate's passes up to this one.
pub(super) fn afforded_passes(passes: u32) -> Fact<bool> {
    Fact::named(format!("{AFFORDED}passes/{passes}"))
}

/// That the budget covered the control's batch of restarts with this number.
pub(super) fn afforded_restarts(batch: usize) -> Fact<bool> {
    Fact::named(format!("{AFFORDED}restarts/{batch}"))
}

/// How many specs of a round the budget covered, if that was enough to run it.
pub(super) fn afforded_specs(round: usize) -> Fact<usize> {
    Fact::named(format!("{AFFORDED}specs/{round}"))
}

/// The evidence that the moves got of a parent, and what its trials called for. A replay has no traces to find them in.
pub(super) fn told(generation: u32, parent: &str) -> Fact<(Value, Causes)> {
    Fact::named(format!("{TOLD}{generation}/{parent}"))
}

/// What an edit of a parent's middleware was estimated to cost, if that could be told.
pub(super) fn priced(parent: &str, edited: &str) -> Fact<Option<Priced>> {
    Fact::named(format!("{PRICED}{parent}/{edited}"))
}

/// The evidence of one of the best specs, on which `plugin try` calls a move.
pub(super) fn evidence(spec: &str) -> Fact<Value> {
    Fact::named(format!("evidence/{spec}"))
}

/// What a move logged while it edited a parent.
pub(super) fn move_log(name: &str, generation: u32, parent: &str) -> Fact<Vec<String>> {
    Fact::named(format!("log/{name}/{generation}/{parent}"))
}

/// A panel's diagnosis of a trial. It is stored, since a reviewer that failed may answer on a resume.
pub fn diagnosis(trial: &TrialKey) -> Fact<Diagnosis> {
    Fact::named(format!("diagnosis/{trial}"))
}

/// By name, those that a replay needs beside the trials.
pub async fn for_replay(db: &Db) -> Result<Vec<(String, Value)>> {
    Ok([db.facts_under(AFFORDED).await?, db.facts_under(TOLD).await?, db.facts_under(PRICED).await?].concat())
}
