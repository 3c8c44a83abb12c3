//! `harnest export`: a finished study as a bundle.

use super::apply::shell_word;
use super::options::read_tasks;
use super::report::open_finished;
use super::{print, print_json};
use crate::bundle::{self, Exported, Request};
use crate::error::{Error, Result};
use crate::study::Config;
use crate::text::some_of;
use serde_json::json;
use std::path::PathBuf;

/// JSON and the bundle name them all.
const LEFT_OUT_SHOWN: usize = 30;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder that `optimize` wrote
    study: PathBuf,
    /// The bundle's folder, new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The study's tasks, if they have moved
    #[arg(long, value_name = "DIR")]
    tasks: Option<PathBuf>,
    /// Leave out the tasks, with their tests and solutions, and every prompt and reply
    #[arg(long)]
    redacted: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { study, out, tasks, redacted, json }: Args) -> Result<()> {
    let (db, outcome) = open_finished(&study).await?;
    let config: Config = db.required_fact("config").await?;
    let tasks =
        read_tasks(&tasks.or(db.fact("tasks").await?).unwrap_or("tasks".into()), &config.select).map_err(|error| {
            Error::Input(format!("{error}; if the study's tasks have moved, name them with --tasks DIR"))
        })?;
    let study = study.canonicalize().map_err(|cause| Error::io(&study, cause))?;
    let exported = bundle::export(&db, outcome, tasks, Request { study: &study, dir: &out, redacted }).await?;
    if json {
        let mut json = json!(exported);
        json["bundle"] = out.to_string_lossy().into();
        return print_json(&json);
    }
    print(&describe(&exported, &shell_word(&out), redacted))
}

fn describe(exported: &Exported, out: &str, redacted: bool) -> String {
    let Exported { tasks, trials, calls, left_out, quoted, gate_only, may_differ, .. } = exported;
    let mut lines = vec![match (redacted, quoted) {
        (true, _) => {
            format!("Wrote the result, its specs and {trials} trials to {out}, with no task, prompt or reply.")
        }
        (_, Some(file)) => format!(
            "Wrote {tasks} tasks, with their tests, and {trials} trials to {out}.\n\
             The model calls quote {file}, which stays out, so they do too. If it is public, `git add --force` it, and export again."
        ),
        _ => format!(
            "Wrote {tasks} tasks, {trials} trials and {calls} model calls to {out}. It holds the tasks' tests and every prompt and reply."
        ),
    }];
    if !redacted && !left_out.is_empty() {
        lines.push(format!("Left out, as ignored, hidden or outside its task: {}", some_of(left_out, LEFT_OUT_SHOWN)));
    }
    lines.push(match gate_only {
        true => format!("Its trials cannot run again. To check its verdict: harnest replay {out} --offline"),
        false if *may_differ => format!(
            "The trials had some of those files, and may go another way without them. To check it: harnest replay {out}, or with --offline"
        ),
        false => format!("To check it: harnest replay {out}"),
    });
    lines.join("\n")
}
