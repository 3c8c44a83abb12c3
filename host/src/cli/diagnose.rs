//! `harnest diagnose`: slices a transcript or a failed trial, and asks a panel why it failed.

use super::panel::{PanelOptions, poll};
use super::show::matching;
use super::{print, print_json};
use crate::diagnose::{Case, Diagnosis};
use crate::error::{Error, Result};
use crate::files::write_whole;
use crate::flow::Run;
use crate::model::{Role, exchanges};
use crate::slice::{BUDGETS, DEFAULT_BUDGET, Slice, ends, slice_file, slice_trial};
use crate::spec::Spec;
use crate::study::{DB_FILE, Db};
use clap::builder::RangedU64ValueParser;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A transcript (ATIF, a JSONL event log, or a trace of harnest's), or a study's folder
    file: PathBuf,
    /// For a study: SPEC/PHASE/TASK/REPEAT, or enough of those parts to name one failed trial
    trial: Option<String>,
    /// Print the slice, and ask no one
    #[arg(long, conflicts_with = "out")]
    slice_only: bool,
    /// The most characters in the slice
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET,
          value_parser = RangedU64ValueParser::<usize>::new().range(*BUDGETS.start() as u64..=*BUDGETS.end() as u64))]
    budget: usize,
    /// Where to write the result [default: NAME.diagnosis.json beside the transcript, or under the study's diagnoses/]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: PanelOptions,
}

struct Patient {
    slice: Slice,
    spec: Option<Spec>,
    /// The identities of the models that it called.
    models: BTreeSet<String>,
    out: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    let Patient { slice, spec, models, out } = if args.file.is_dir() || args.file.ends_with(DB_FILE) {
        failed_trial(&args.file, args.trial.as_deref(), args.budget).await?
    } else if let Some(trial) = &args.trial {
        return Err(Error::in_file(&args.file, format!("is no study's folder, so it has no trial `{trial}`")));
    } else {
        let slice = slice_file(&args.file, args.budget)?;
        Patient { slice, spec: None, models: BTreeSet::new(), out: args.file.with_extension("diagnosis.json") }
    };
    if args.slice_only {
        return if args.options.json { print_json(&slice) } else { print(&slice.text) };
    }
    let out = args.out.unwrap_or(out);
    if out.canonicalize().is_ok_and(|out| args.file.canonicalize().is_ok_and(|file| file == out)) {
        return Err(Error::in_file(&out, "is the file to diagnose; choose another --out"));
    }

    super::out::check_json(&out, &["category", "root_cause", "slice"])?;

    let here = Path::new(".");
    let config = args.options.read_config(here)?;
    let builders = config.models.iter().filter(|(_, model)| models.contains(&model.identity()));
    let panel = args.options.panel(&config, builders.map(|(name, _)| name.clone()).collect(), here)?;
    let diagnosis = Diagnosis::new(poll(&panel, &config, &Case { slice: &slice, spec: spec.as_ref() }.prompt()).await?);

    let mut result = json!(diagnosis);
    (result["parked"], result["slice"]) = (json!(slice.parked), json!(slice));
    result["file"] = out.to_string_lossy().into();
    // Printed first, so that a folder which cannot be written loses nothing that was paid for.
    if args.options.json { print_json(&result) } else { print(&describe(&diagnosis, &slice, &out)) }?;
    write_whole(&out, format!("{result:#}\n"))
}

async fn failed_trial(study: &Path, wanted: Option<&str>, budget: usize) -> Result<Patient> {
    let db = Db::open(study)?;
    let mut keys = db.trial_keys().await?;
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
    Ok(Patient { slice, spec: db.fact(&format!("spec/{}", key.candidate)).await?, models, out })
}

fn describe(Diagnosis { finding, dissent, poll }: &Diagnosis, slice: &Slice, out: &Path) -> String {
    let mut lines: Vec<String> = slice.parked.iter().map(|reason| format!("Parked: {reason}")).collect();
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
