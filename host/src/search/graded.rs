//! A spec's graded search trials, and their failures by cause.

use super::inputs::Search;
use super::split::SearchTasks;
use crate::diagnose::{Cause, Symptom};
use crate::events::Phase;
use crate::flow::Run;
use crate::study::TrialKey;
use crate::task::Task;
use crate::trial::{ReadySpec, Trial};
use harnest_base::error::Result;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A graded search trial.
pub(super) struct GradedTrial {
    pub task: Arc<Task>,
    pub key: TrialKey,
    pub trial: Trial,
    pub runs: Vec<Run>,
}

/// The first graded one on each task. It can name only search tasks, so only their trials can reach a move or a diagnosis.
pub(super) async fn trials(
    search: &Search<'_>,
    harness: &Arc<ReadySpec>,
    tasks: &SearchTasks,
) -> Result<Vec<GradedTrial>> {
    let (db, mut trials) = (&search.study.db, Vec::new());
    let graded = db.trials_in(&harness.id, Phase::Search).await?.into_iter().filter(|trial| trial.reward.is_some());
    let mut firsts: BTreeMap<String, Trial> = graded.rev().map(|trial| (trial.task.clone(), trial)).collect();
    for task in tasks.tasks() {
        if let Some(trial) = firsts.remove(&task.name) {
            let key = TrialKey::of(&harness.id, Phase::Search, &trial);
            trials.push(GradedTrial { task: task.clone(), runs: db.runs(&key).await?, key, trial });
        }
    }
    Ok(trials)
}

pub(super) type Failures<'a> = Vec<(&'a GradedTrial, Symptom)>;

/// The failed trials by cause, the most common first.
pub(super) fn by_cause(trials: &[GradedTrial]) -> Vec<Failures<'_>> {
    let mut groups: BTreeMap<Cause, Failures> = BTreeMap::new();
    for (seen, symptom) in trials.iter().filter_map(|seen| Some((seen, Symptom::of(&seen.trial, &seen.runs)?))) {
        groups.entry(symptom.cause).or_default().push((seen, symptom));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

/// The failed trials, one of each cause before a second of any.
pub(super) fn varied_failures(trials: &[GradedTrial]) -> Failures<'_> {
    let mut failures: Vec<_> = by_cause(trials).into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    failures.sort_by_key(|(turn, _)| *turn);
    failures.into_iter().map(|(_, failure)| failure).collect()
}
