//! A study's paths, signals and bottleneck, or the trace of one trial.

mod failures;

use crate::report::{self, Printout, Table, figure, quality_text};
use crate::search;
use crate::study::{self, Db, TrialKey};
use crate::trial::Trial;
use harnest_base::error::{Error, Result};
use harnest_stats::Unit;
use harnest_stats::paths::{NodeShare, PathScore, bottleneck, compare_paths};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

/// How the runs of one spec went, over all its graded trials.
#[derive(Serialize)]
struct Profile {
    spec: String,
    trials: usize,
    paths: Vec<PathScore>,
    bottleneck: Option<NodeShare>,
    /// Means per run.
    signals: BTreeMap<String, f64>,
}

/// `harnest show`: a study's paths, signals and bottleneck.
///
/// `trial` is `SPEC/PHASE/TASK/REPEAT`, or any of those parts: one trial is traced, and several are listed.
pub async fn show(study: impl AsRef<Path>, trial: Option<&str>) -> Result<Printout> {
    let (db, keys) = open(study.as_ref(), trial).await?;
    let unit = db.fact(study::facts::UNIT).await?.unwrap_or_default();
    match (trial, &keys[..]) {
        (None, _) => overview(&db, study.as_ref(), keys, unit).await,
        (_, [key]) => {
            let (trial, (runs, calls)) = (stored_trial(&db, key).await?, db.trace(key).await?);
            let text = format!("{key}: {}", report::trace(&trial, &runs, &calls));
            Ok(Printout::new(text, json!({ "id": key.to_string(), "trial": trial, "runs": runs, "calls": calls })))
        }
        _ => several_trials(&db, &keys, unit).await,
    }
}

/// `harnest show --failures`: the failed trials by cause, with an example of each. `trial` is as for [`show()`].
pub async fn show_failures(study: impl AsRef<Path>, trial: Option<&str>) -> Result<Printout> {
    let (db, keys) = open(study.as_ref(), trial).await?;
    failures::by_cause(&db, study.as_ref(), &keys).await
}

/// `harnest show --atif`: one trial as an ATIF trajectory, for Harbor's tools. It has no text.
pub async fn trajectory(study: impl AsRef<Path>, trial: &str) -> Result<Printout> {
    let (db, keys) = open(study.as_ref(), Some(trial)).await?;
    let [key] = &keys[..] else {
        let problem = format!("has {} trials that match `{trial}`; name one, such as {}", keys.len(), keys[0]);
        return Err(Error::in_file(study.as_ref(), problem));
    };
    let (trial, (runs, calls)) = (stored_trial(&db, key).await?, db.trace(key).await?);
    Ok(Printout::new("", report::atif(&key.to_string(), Some(&trial), &runs, &calls)))
}

/// A study with all its trials, or with those that are `wanted`, of which there must be one.
async fn open(study: &Path, wanted: Option<&str>) -> Result<(Db, Vec<TrialKey>)> {
    let db = Db::open(study)?;
    let keys = search::visible_trials(&db).await?;
    let Some(wanted) = wanted else { return Ok((db, keys)) };
    let keys = matching(keys, wanted);
    if keys.is_empty() {
        let problem = format!("has no trial `{wanted}`; name a task or a spec's id to list its trials");
        return Err(Error::in_file(study, problem));
    }
    Ok((db, keys))
}

async fn overview(db: &Db, study: &Path, mut keys: Vec<TrialKey>, unit: Unit) -> Result<Printout> {
    let outcome = db.fact(search::facts::OUTCOME).await?;
    if let Some(search) = outcome.as_ref().map(|outcome| &outcome.search) {
        keys.retain(|key| key.candidate == search.baseline || Some(&key.candidate) == search.finalist.as_ref());
    }
    let mut profiles = Vec::new();
    for keys in keys.chunk_by(|a, b| a.candidate == b.candidate) {
        profiles.push(profile(db, keys, unit).await?);
    }
    let mut parts: Vec<String> =
        outcome.iter().map(report::summary).chain(profiles.iter().map(|profile| describe(profile, unit))).collect();
    parts.push(keys.first().map_or("No trial has finished yet.".into(), |key| {
        format!("For one trial's trace: harnest show {} {key}", study.display())
    }));
    Ok(Printout::new(parts.join("\n\n"), json!({ "unit": unit, "outcome": outcome, "specs": profiles })))
}

/// The trial of exactly that name, or else those that have every part of it.
pub(super) fn matching(mut keys: Vec<TrialKey>, wanted: &str) -> Vec<TrialKey> {
    if let Some(exact) = keys.iter().find(|key| key.to_string() == wanted) {
        return vec![exact.clone()];
    }
    let has = |key: &TrialKey, part: &str| {
        key.task.split('/').any(|name| name == part)
            || key.phase == part
            || key.repeat.to_string() == part
            || (part.len() >= 4 && key.candidate.starts_with(part))
    };
    keys.retain(|key| wanted.split('/').all(|part| has(key, part)));
    keys
}

async fn stored_trial(db: &Db, key: &TrialKey) -> Result<Trial> {
    db.trial(key).await?.ok_or_else(|| Error::Failed(format!("the trial {key} is gone")))
}

async fn several_trials(db: &Db, keys: &[TrialKey], unit: Unit) -> Result<Printout> {
    let mut trials = Vec::new();
    for key in keys {
        trials.extend(db.trial(key).await?.map(|trial| (key.to_string(), trial)));
    }
    let listed: Vec<_> = trials.iter().map(|(id, trial)| json!({ "id": id, "trial": trial })).collect();
    let rows = trials.into_iter().map(|(id, trial)| {
        [
            id,
            quality_text(trial.reward),
            figure(Some(trial.cost.in_unit(unit))),
            trial.attempts.to_string(),
            trial.status.to_string(),
        ]
    });
    let table = Table::new(["trial", "reward", &unit.to_string(), "attempts", "status"], rows);
    Ok(Printout::new(table.text(), json!({ "trials": listed })))
}

async fn profile(db: &Db, keys: &[TrialKey], unit: Unit) -> Result<Profile> {
    let (mut runs, mut signals, mut trials) = (Vec::new(), BTreeMap::<String, f64>::new(), 0);
    // The control runs the baseline's spec, but not as the baseline does.
    for key in keys.iter().filter(|key| !key.phase.starts_with("control")) {
        let Some((reward, attempts)) = db.trial(key).await?.and_then(|trial| Some((trial.reward?, trial.attempts)))
        else {
            continue;
        };
        trials += 1;
        for run in db.runs(key).await? {
            // Only the last attempt's work is graded.
            runs.push(run.as_path(if run.attempt == attempts { reward } else { 0.0 }, unit));
            run.signals.into_iter().for_each(|(name, value)| *signals.entry(name).or_default() += value);
        }
    }
    signals.values_mut().for_each(|total| *total /= runs.len() as f64);
    Ok(Profile {
        spec: keys[0].candidate.clone(),
        trials,
        paths: compare_paths(&runs),
        bottleneck: bottleneck(&runs),
        signals,
    })
}

fn describe(profile: &Profile, unit: Unit) -> String {
    let row = |score: &PathScore| {
        [
            score.path.join(" -> "),
            score.runs.to_string(),
            quality_text(Some(score.quality)),
            figure(Some(score.cost)),
            figure(score.phi),
        ]
    };
    let paths = Table::new(["path", "runs", "quality", &unit.to_string(), "Φ"], profile.paths.iter().map(row));
    let signals: Vec<String> = profile.signals.iter().map(|(name, mean)| format!("{name} {mean:.2}")).collect();
    let bottleneck = profile.bottleneck.as_ref().map_or("none, since no node cost anything".into(), |node| {
        format!(
            "{}, at {} {unit} a run for {:+.2} of estimated quality",
            node.id,
            figure(Some(node.cost)),
            node.quality_added
        )
    });
    format!(
        "Spec {}, over {} trials:\n{}\nSignals per run: {}\nBottleneck: {bottleneck}",
        profile.spec,
        profile.trials,
        paths.text(),
        signals.join(", ")
    )
}
