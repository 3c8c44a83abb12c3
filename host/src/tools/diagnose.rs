//! Slices a transcript or a failed trial, and asks a panel why it failed.

use super::panel::{Reviewers, read_config};
use super::show::matching;
use crate::diagnose::{Case, Diagnosis};
use crate::flow::Run;
use crate::project::{Options, out, within};
use crate::report::Printout;
use crate::slice::{BUDGETS, Slice, ends, slice_file, slice_trial};
use crate::spec::Spec;
use crate::study::{DB_FILE, Db, facts};
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use harnest_gateway::{Role, exchanges};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

struct Failure {
    slice: Slice,
    spec: Option<Spec>,
    /// The identities of the models that it called.
    models: BTreeSet<String>,
    out: PathBuf,
}

/// `harnest diagnose --slice-only`: what a panel would read of a failure, in at most `budget` characters.
///
/// `file` is a transcript, or a study's folder, of which `trial` names one failed trial.
pub async fn slice(file: impl AsRef<Path>, trial: Option<&str>, budget: usize) -> Result<Printout> {
    let Failure { slice, .. } = read(file.as_ref(), trial, budget).await?;
    Ok(Printout::new(&slice.text, &slice))
}

/// `harnest diagnose`: has the config's panel, without `builder`, read that [`slice()`] and say why it failed.
///
/// The result is also written to the options' `out`, or else beside `file`.
pub async fn diagnose(
    file: impl AsRef<Path>,
    trial: Option<&str>,
    budget: usize,
    builder: Option<&str>,
    options: &Options,
) -> Result<Printout> {
    let file = file.as_ref();
    let Failure { slice, spec, models, out } = read(file, trial, budget).await?;
    let out = options.out.clone().unwrap_or(out);
    if out.canonicalize().is_ok_and(|out| file.canonicalize().is_ok_and(|file| file == out)) {
        return Err(Error::in_file(&out, "is the file to diagnose; choose another --out"));
    }
    out::check_json(&out, &["category", "root_cause", "slice"])?;

    let here = Path::new(".");
    let config = read_config(options, here)?;
    let called = config.models.iter().filter(|(_, model)| models.contains(&model.identity()));
    let called = called.map(|(name, _)| name.clone()).collect();
    let reviewers = Reviewers::new(config, builder, called, here, &options.listener)?;
    let diagnosis = Diagnosis::new(reviewers.poll(&Case { slice: &slice, spec: spec.as_ref() }.prompt()).await);

    let mut result = json!(diagnosis);
    (result["parked"], result["slice"]) = (json!(slice.parked), json!(slice));
    result["file"] = out.to_string_lossy().into();
    // Given in any case, so that a folder which cannot be written loses nothing that was paid for.
    let written = write_whole(&out, format!("{result:#}\n"));
    Ok(Printout::new(describe(&diagnosis, &slice, &out), result).failing(written.err()))
}

async fn read(file: &Path, trial: Option<&str>, budget: usize) -> Result<Failure> {
    within("--budget", budget, BUDGETS)?;
    if file.is_dir() || file.ends_with(DB_FILE) {
        return failed_trial(file, trial, budget).await;
    }
    if let Some(trial) = trial {
        return Err(Error::in_file(file, format!("is no study's folder, so it has no trial `{trial}`")));
    }
    let out = file.with_extension("diagnosis.json");
    Ok(Failure { slice: slice_file(file, budget)?, spec: None, models: BTreeSet::new(), out })
}

async fn failed_trial(study: &Path, wanted: Option<&str>, budget: usize) -> Result<Failure> {
    let db = Db::open(study)?;
    let mut keys = crate::search::visible_trials(&db).await?;
    if let Some(wanted) = wanted {
        keys = matching(keys, wanted);
    }
    let mut failed = Vec::new();
    for key in keys {
        failed.extend(db.trial(&key).await?.filter(|trial| trial.reward < Some(1.0)).map(|trial| (key, trial)));
    }
    let [(key, trial)] = &failed[..] else {
        let named = wanted.map(|wanted| format!(" that match `{wanted}`")).unwrap_or_default();
        let hint = failed.first().map_or(String::new(), |(key, _)| format!("; name one, such as {key}"));
        return Err(Error::in_file(study, format!("has {} failed trials{named}{hint}", failed.len())));
    };

    let (runs, calls) = db.trace(key).await?;
    let (mut slice, mut models) = (slice_trial(trial, &runs, budget), BTreeSet::new());
    let exchanges = exchanges(&calls, runs.iter().flat_map(Run::call_keys));
    let work = runs.iter().flat_map(|run| &run.trace).filter(|step| !step.is_check()).flat_map(|step| &step.calls);
    for call in work.filter_map(|traced| exchanges.get(&traced.key)) {
        // A study keeps no instruction, but the first request has it.
        let asked = || call.sent.iter().rfind(|message| message.role == Role::User);
        slice.task = slice.task.or_else(|| Some(ends(&asked()?.content, 2_000)));
        models.insert(call.model.clone());
    }
    let dir = if study.is_dir() { study } else { study.parent().unwrap_or(study) };
    let out = dir.join("diagnoses").join(key.to_string().replace('/', "-") + ".json");
    Ok(Failure { slice, spec: db.fact(facts::spec(&key.candidate)).await?, models, out })
}

fn describe(Diagnosis { finding, dissent, poll }: &Diagnosis, slice: &Slice, out: &Path) -> String {
    let mut lines: Vec<String> = slice.parked.iter().map(|reason| format!("Parked: {reason}")).collect();
    lines.extend(
        slice.is_damaged.then(|| "A part of the transcript could not be read; --slice-only shows which.".into()),
    );
    let (agreed, all) = (poll.votes.len() - dissent.len(), poll.votes.len());
    lines.push(format!(
        "Category: {} ({agreed} of {all} votes, confidence {:.2})",
        finding.category, finding.confidence
    ));
    if all > 0 {
        lines.extend([format!("Root cause: {}", finding.root_cause), format!("Fix: {}", finding.fix)]);
    }
    for vote in poll.votes.iter().filter(|vote| dissent.contains(&vote.reviewer)) {
        let (reviewer, answer) = (&vote.reviewer, &vote.answer);
        lines.push(format!(
            "{reviewer} dissents: {} ({:.2}). {}",
            answer.category, answer.confidence, answer.root_cause
        ));
    }
    lines.extend(poll.caveats());
    lines.push(format!("Result: {}", out.display()));
    lines.join("\n")
}
