//! `harnest run --tasks`: one spec on each task of a set, and what came of it.

use super::origin::{self, Origin, Work};
use super::runner::Runner;
use crate::cli::options::load_tasks;
use crate::cli::progress::note;
use crate::cli::trials_file::{self, Row};
use crate::cli::{print, print_json};
use crate::error::{Error, Result};
use crate::flow::Run;
use crate::report::{CALLS_FILE, OPEN_METER, Table, calls_sentence, figure, phi_text, quality_text};
use crate::score::{Sample, Unit, summarize};
use crate::study::{Config, Job, Lab, Phase};
use crate::text::clip;
use crate::trial::handoff::Desk;
use crate::trial::{Status, Trial};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

pub async fn run(runner: Runner, repeats: u32) -> Result<()> {
    let Runner { config, harness, out, .. } = &runner;
    let tasks = config.tasks.as_ref().ok_or_else(|| Error::Input("name the tasks with --tasks DIR".into()))?;
    let tasks = load_tasks(tasks, config)?;
    let lab = runner.lab(&tasks).await?;
    let handoffs = out.clone().unwrap_or_else(origin::new_folder).join(crate::cli::out::HANDOFFS);
    let mut jobs = Vec::new();
    for (task, repeat) in tasks.iter().flat_map(|task| (1..=repeats).map(move |repeat| (task, repeat))) {
        let file = handoffs.join(format!("{}-{repeat}.json", task.name.replace('/', "%2F")));
        let desk = harness
            .spec
            .retry
            .as_ref()
            .map(|_| Origin::desk(&harness.spec, config, Work::Task(task.dir.clone()), file));
        let desk = desk.transpose()?.map(|desk| Arc::new(Desk { resumes: runner.resumes.clone(), ..desk }));
        jobs.push(Job { desk, ..Job::new(harness, task, Phase::Run, repeat) });
    }
    let trials = lab.run("trials", jobs.clone()).await?;
    let samples = lab.samples(&trials);

    if let Some(out) = out {
        trials_file::write(
            &out.join(trials_file::FILE_NAME),
            &trials.iter().map(|trial| row(trial, config)).collect::<Vec<_>>(),
        )?;
        lab.db.export_calls(&out.join(CALLS_FILE)).await?;
    }
    let mut calls = calls_sentence(lab.models().counts(), lab.db.call_totals().await?);
    calls.extend(trials.iter().any(|trial| trial.open_meter).then(|| format!("\n{OPEN_METER}")));
    if runner.json {
        note(&calls);
        print_json(&to_json(&lab, config, &jobs, &trials, &samples).await?)?;
    } else {
        let handed_off = |(job, trial): (&Job, &Trial)| {
            Some(format!("\n\n{}: {}", trial.task, origin::describe(handoff_file(job)?, trial.handoff.as_ref()?)))
        };
        let handoffs: String = jobs.iter().zip(&trials).filter_map(handed_off).collect();
        print(&format!("{}\n{calls}{handoffs}", describe(config, &trials, &samples)))?;
    }
    match trials.iter().all(|trial| trial.status == Status::Missing) {
        true => Err(Error::Failed(format!("no trial could run: {}", trials[0].note.as_deref().unwrap_or_default()))),
        false => Ok(()),
    }
}

fn handoff_file(job: &Job) -> Option<&Path> {
    job.desk.as_ref().map(|desk| desk.file.as_path()).filter(|file| file.exists())
}

fn row(trial: &Trial, config: &Config) -> Row {
    let fixed = |unit| if unit == config.unit() { config.search.per_trial } else { 0.0 };
    let cost = |unit| trial.reward.map(|_| trial.cost.in_unit(unit) + fixed(unit));
    let priced = config.unit() == Unit::Usd || config.models.values().all(|model| model.has_price());
    Row {
        task: trial.task.clone(),
        family: trial.family.clone(),
        repeat: trial.repeat,
        reward: trial.reward,
        tokens: cost(Unit::Tokens),
        usd: cost(Unit::Usd).filter(|_| priced),
        seconds: cost(Unit::Seconds),
        status: trial.status.to_string(),
    }
}

async fn to_json(
    lab: &Lab,
    config: &Config,
    jobs: &[Job],
    trials: &[Trial],
    samples: &[Sample],
) -> Result<serde_json::Value> {
    let unit = config.unit();
    let attempt = |run: &Run| json!({ "path": run.path, "accepted": run.accepted, "signals": run.signals, "cost": run.cost.in_unit(unit) });
    let mut listed = Vec::new();
    for (job, trial) in jobs.iter().zip(trials) {
        listed.push(json!({
            "task": trial.task,
            "repeat": trial.repeat,
            "reward": trial.reward,
            "cost": trial.cost.in_unit(unit) + config.search.per_trial,
            "status": trial.status,
            "note": trial.note,
            "notices": trial.notices,
            "handoff": trial.handoff,
            "handoff_file": handoff_file(job).map(Path::to_string_lossy),
            "attempts": lab.db.runs(&job.key()).await?.iter().map(attempt).collect::<Vec<_>>(),
        }));
    }
    let summary = summarize(samples);
    Ok(json!({
        "quality": summary.map(|summary| summary.quality),
        "cost": summary.map(|summary| summary.cost),
        "phi": summary.and_then(|summary| summary.phi),
        "unit": unit,
        "trials": listed,
        "model_calls": lab.models().counts(),
    }))
}

fn describe(config: &Config, trials: &[Trial], samples: &[Sample]) -> String {
    let unit = config.unit().to_string();
    let row = |(trial, sample): (&Trial, &Sample)| {
        let status = trial
            .note
            .as_ref()
            .map_or(trial.status.to_string(), |note| format!("{}: {}", trial.status, clip(note, 240)));
        let cost = figure(sample.measured.as_ref().map(|measured| measured.cost));
        [
            trial.task.clone(),
            quality_text(trial.reward),
            cost,
            format!("{:.2}", trial.cost.sandbox_seconds),
            trial.attempts.to_string(),
            status,
        ]
    };
    let table =
        Table::new(["task", "reward", &unit, "sandbox s", "attempts", "status"], trials.iter().zip(samples).map(row));
    let mut total = summarize(samples).map_or("No trial has a reward.".into(), |summary| {
        format!(
            "Quality {:.3}, at {} {unit} a trial; Φ is {}.",
            summary.quality,
            figure(Some(summary.cost)),
            phi_text(&summary)
        )
    });
    let missing = trials.iter().filter(|trial| trial.reward.is_none()).count();
    if missing > 0 {
        total += &format!(" {missing} of {} trials are missing, and are left out.", trials.len());
    }
    format!("{}\n\n{total}", table.text())
}
