//! One spec on each task of a set, and what came of it.

use super::inputs::Inputs;
use super::origin::{self, Origin, Work};
use crate::events::Phase;
use crate::flow::Run;
use crate::project::inputs::load_tasks;
use crate::project::out::HANDOFFS;
use crate::report::trials_file::{self, Row};
use crate::report::{CALLS_FILE, OPEN_METER, Printout, Table, calls_sentence, figure, phi_text, quality_text};
use crate::search::Counts;
use crate::study::{Config, Study, TrialRequest};
use crate::trial::handoff::HandoffSetup;
use crate::trial::{Status, Trial};
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use harnest_stats::{Measured, Sample, Unit, summarize};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

pub async fn run(inputs: Inputs, repeats: u32) -> Result<Printout> {
    let Inputs { config, harness, out, .. } = &inputs;
    let tasks = config.tasks.as_ref().ok_or_else(|| Error::Input("name the tasks with --tasks DIR".into()))?;
    let tasks = load_tasks(tasks, config, &inputs.listener)?;
    let study = inputs.open_study(&tasks).await?;
    let handoffs = out.clone().unwrap_or_else(origin::new_folder).join(HANDOFFS);
    let mut requests = Vec::new();
    for (task, repeat) in tasks.iter().flat_map(|task| (1..=repeats).map(move |repeat| (task, repeat))) {
        let file = handoffs.join(format!("{}-{repeat}.json", task.name.replace('/', "%2F")));
        let handoff_setup = harness
            .spec
            .retry
            .as_ref()
            // After a step that hands off, the next one goes on in the same sandbox.
            .filter(|_| task.steps.len() == 1)
            .map(|_| Origin::handoff_setup(&harness.spec, config, Work::Task(task.dir.clone()), file));
        let handoff_setup = handoff_setup
            .transpose()?
            .map(|handoff_setup| Arc::new(HandoffSetup { resumes: inputs.resumes.clone(), ..handoff_setup }));
        requests.push(TrialRequest { handoff_setup, ..TrialRequest::new(harness, task, Phase::Run, repeat) });
    }
    let trials = study.run("trials", requests.clone()).await?;
    let samples = study.samples(&trials);

    if let Some(out) = out {
        trials_file::write(
            &out.join(trials_file::FILE_NAME),
            &trials.iter().map(|trial| row(trial, config)).collect::<Vec<_>>(),
        )?;
        study.db.export_calls(&out.join(CALLS_FILE)).await?;
    }
    let mut calls = calls_sentence(study.models().counts(), study.db.call_totals().await?);
    calls.extend(trials.iter().any(|trial| trial.open_meter).then(|| format!("\n{OPEN_METER}")));
    calls.extend(study.db.failing_plugins().await?.iter().map(|sentence| format!("\n{sentence}")));
    let handed_off = |(request, trial): (&TrialRequest, &Trial)| {
        Some(format!("\n\n{}: {}", trial.task, origin::describe(handoff_file(request)?, trial.handoff.as_ref()?)))
    };
    let handoffs: String = requests.iter().zip(&trials).filter_map(handed_off).collect();
    let text = format!("{}\n{calls}{handoffs}", describe(config, &trials, &samples));
    let printout = Printout::new(text, to_json(&study, config, &requests, &trials, &samples).await?);
    let none_ran = || Error::Failed(format!("no trial could run: {}", trials[0].note.as_deref().unwrap_or_default()));
    let failure = trials.iter().all(|trial| trial.status == Status::Missing).then(none_ran);
    Ok(Printout { remark: Some(calls), failure, ..printout })
}

fn handoff_file(request: &TrialRequest) -> Option<&Path> {
    request.handoff_setup.as_ref().map(|handoff_setup| handoff_setup.file.as_path()).filter(|file| file.exists())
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
    study: &Study,
    config: &Config,
    requests: &[TrialRequest],
    trials: &[Trial],
    samples: &[Sample],
) -> Result<serde_json::Value> {
    let unit = config.unit();
    let attempt = |run: &Run| json!({ "path": run.path, "accepted": run.accepted, "signals": run.signals, "cost": run.cost.in_unit(unit) });
    let mut listed = Vec::new();
    for (request, trial) in requests.iter().zip(trials) {
        listed.push(json!({
            "task": trial.task,
            "repeat": trial.repeat,
            "reward": trial.reward,
            "raw_reward": trial.raw_reward,
            "cost": trial.cost.in_unit(unit) + config.search.per_trial,
            "status": trial.status,
            "note": trial.note,
            "steps": trial.steps,
            "notices": trial.notices,
            "failed_plugins": trial.failed_plugins,
            "handoff": trial.handoff,
            "handoff_file": handoff_file(request).map(Path::to_string_lossy),
            "attempts": study.db.runs(&request.key()).await?.iter().map(attempt).collect::<Vec<_>>(),
        }));
    }
    let (summary, counts) = (summarize(samples), Counts::of(trials.iter().map(|trial| trial.status)));
    Ok(json!({
        "planned": counts.planned,
        "missing": counts.missing,
        "tampered": counts.tampered,
        "quality": summary.map(|summary| summary.quality),
        "cost": summary.map(|summary| summary.cost),
        "phi": summary.and_then(|summary| summary.phi),
        "unit": unit,
        "trials": listed,
        "model_calls": study.models().counts(),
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
    let Counts { planned, missing, tampered } = Counts::of(trials.iter().map(|trial| trial.status));
    let mut total = summarize(samples).map_or("No trial has a reward.".into(), |summary| {
        let basis =
            if missing > 0 { format!(" on {} of {planned} planned trials", planned - missing) } else { "".into() };
        let (cost, phi) = (figure(Some(summary.cost)), phi_text(&summary));
        format!("Quality {:.3}{basis}, at {cost} {unit} a trial; Φ is {phi}.", summary.quality)
    });
    if missing > 0 {
        let [least, most] = [0.0, 1.0].map(|reward| {
            let fill = |sample: &Sample| Sample {
                measured: sample.measured.or(Some(Measured { reward, cost: 0.0 })),
                ..sample.clone()
            };
            quality_text(summarize(&Vec::from_iter(samples.iter().map(fill))).map(|summary| summary.quality))
        });
        total +=
            &format!(" {missing} of {planned} trials are missing; with them, quality would be from {least} to {most}.");
    }
    if tampered > 0 {
        total +=
            &format!(" {tampered} of {planned} trials passed only by tampering with their verifiers, and score 0.");
    }
    format!("{}\n\n{total}", table.text())
}
