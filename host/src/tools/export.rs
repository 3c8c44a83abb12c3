//! A finished study as a bundle.

use super::apply::shell_word;
use super::report::open_finished;
use crate::bundle::{self, Exported, Request};
use crate::project::Options;
use crate::project::inputs::read_tasks;
use crate::report::Printout;
use crate::study::facts;
use harnest_base::error::{Error, Result};
use harnest_base::text::some_of;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

/// JSON and the bundle name them all.
const LEFT_OUT_SHOWN: usize = 30;

/// `harnest export`: writes a finished study to the new folder `out`, as a bundle that anyone can replay.
///
/// A `redacted` one holds no task, prompt or reply. If the study's tasks have moved, the options' `tasks` name them.
pub async fn export(
    study: impl AsRef<Path>,
    out: impl AsRef<Path>,
    redacted: bool,
    options: &Options,
) -> Result<Printout> {
    let (study, out) = (study.as_ref(), out.as_ref());
    let (db, outcome) = open_finished(study).await?;
    let config = db.required_fact(facts::CONFIG).await?;
    let recorded = db.fact(facts::TASKS).await?.flatten().unwrap_or("tasks".into());
    let mut tasks =
        read_tasks(options.tasks.as_deref().unwrap_or(Path::new(&recorded)), &config.select, &options.listener)
            .map_err(|error| {
                Error::Input(format!("{error}; if the study's tasks have moved, name them with --tasks DIR"))
            })?;
    if let Some(dir) = db.fact(facts::SEARCH_TASKS).await?.flatten() {
        let is_lacking = |name: &String| tasks.iter().all(|task| task.name != *name);
        let lacking = BTreeSet::from_iter(outcome.split.search.iter().filter(|name| is_lacking(name)));
        if !lacking.is_empty() {
            let moved = |error| {
                Error::Input(format!("{error}; if search.tasks has moved, give --tasks a folder with both sets"))
            };
            let searched = read_tasks(Path::new(&dir), &Default::default(), &options.listener).map_err(moved)?;
            tasks.extend(searched.into_iter().filter(|task| lacking.contains(&task.name)));
        }
    }
    let study = study.canonicalize().map_err(|cause| Error::io(study, cause))?;
    let exported = bundle::export(&db, outcome, tasks, Request { study: &study, dir: out, redacted }).await?;
    let mut json = json!(exported);
    json["bundle"] = out.to_string_lossy().into();
    Ok(Printout::new(describe(&exported, &shell_word(out), redacted), json))
}

fn describe(exported: &Exported, out: &str, redacted: bool) -> String {
    let Exported { tasks, trials, calls, left_out, quoted, gate_only, may_differ, .. } = exported;
    let mut lines = vec![match (redacted, quoted) {
        (true, _) => {
            format!("Wrote the result, its specs and {trials} trials to {out}, with no task, prompt or reply.")
        }
        (_, Some(file)) if file.ends_with(".pack") => format!(
            "Wrote {tasks} tasks, with their tests and solutions, and {trials} trials to {out}.\n\
             The repository stays out, and so do the model calls, which may quote it."
        ),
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
