//! `harnest show`: a study's paths, signals and bottleneck, or the trace of one trial.

mod failures;

use super::{print, print_json};
use crate::error::{Error, Result};
use crate::report::{self, Table, figure, quality_text};
use crate::score::Unit;
use crate::score::paths::{NodeShare, PathScore, bottleneck, compare_paths};
use crate::search::Outcome;
use crate::study::{Db, TrialKey};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder that `optimize` or `run --out` wrote
    study: PathBuf,
    /// SPEC/PHASE/TASK/REPEAT, or any of those parts: one trial is traced, several are listed
    trial: Option<String>,
    /// Group the failed trials by cause, with an example of each
    #[arg(long)]
    failures: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print one trial as an ATIF trajectory, for Harbor's tools
    #[arg(long, requires = "trial", conflicts_with = "json")]
    atif: bool,
}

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

pub async fn run(args: Args) -> Result<()> {
    let db = Db::open(&args.study)?;
    let unit: Unit = db.fact("unit").await?.unwrap_or_default();
    let mut keys = db.trial_keys().await?;
    if let Some(wanted) = &args.trial {
        keys = matching(keys, wanted);
        match &keys[..] {
            [] => {
                return Err(Error::in_file(
                    &args.study,
                    format!("has no trial `{wanted}`; name a task or a spec's id to list its trials"),
                ));
            }
            _ if args.failures => {}
            [key] => return one_trial(&db, key, &args).await,
            [first, ..] if args.atif => {
                let problem = format!("has {} trials that match `{wanted}`; name one, such as {first}", keys.len());
                return Err(Error::in_file(&args.study, problem));
            }
            _ => return several_trials(&db, &keys, unit, args.json).await,
        }
    }

    if args.failures {
        return failures::show(&db, &args.study, &keys, args.json).await;
    }

    let outcome: Option<Outcome> = db.fact("outcome").await?;
    if let Some(search) = outcome.as_ref().map(|outcome| &outcome.search) {
        keys.retain(|key| key.candidate == search.baseline || Some(&key.candidate) == search.finalist.as_ref());
    }
    let mut profiles = Vec::new();
    for keys in keys.chunk_by(|a, b| a.candidate == b.candidate) {
        profiles.push(profile(&db, keys, unit).await?);
    }
    if args.json {
        return print_json(&json!({ "unit": unit, "outcome": outcome, "specs": profiles }));
    }
    let mut parts: Vec<String> =
        outcome.iter().map(report::summary).chain(profiles.iter().map(|profile| describe(profile, unit))).collect();
    parts.push(keys.first().map_or("No trial has finished yet.".into(), |key| {
        format!("For one trial's trace: harnest show {} {key}", args.study.display())
    }));
    print(&parts.join("\n\n"))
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

async fn one_trial(db: &Db, key: &TrialKey, args: &Args) -> Result<()> {
    let trial = db.trial(key).await?.ok_or_else(|| Error::Failed(format!("the trial {key} is gone")))?;
    let (runs, calls) = db.trace(key).await?;
    match args.json {
        _ if args.atif => print_json(&report::atif(&key.to_string(), Some(&trial), &runs, &calls)),
        true => print_json(&json!({ "id": key.to_string(), "trial": trial, "runs": runs, "calls": calls })),
        false => print(&format!("{key}: {}", report::trace(&trial, &runs, &calls))),
    }
}

async fn several_trials(db: &Db, keys: &[TrialKey], unit: Unit, json: bool) -> Result<()> {
    let mut trials = Vec::new();
    for key in keys {
        trials.extend(db.trial(key).await?.map(|trial| (key.to_string(), trial)));
    }
    if json {
        return print_json(
            &json!({ "trials": trials.iter().map(|(id, trial)| json!({ "id": id, "trial": trial })).collect::<Vec<_>>() }),
        );
    }
    let rows = trials.into_iter().map(|(id, trial)| {
        [
            id,
            quality_text(trial.reward),
            figure(Some(trial.cost.in_unit(unit))),
            trial.attempts.to_string(),
            trial.status.to_string(),
        ]
    });
    print(&Table::new(["trial", "reward", &unit.to_string(), "attempts", "status"], rows).text())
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
