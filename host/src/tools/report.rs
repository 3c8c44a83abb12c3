//! Writes a study's pages from its database, at any time.

use crate::project::{Options, out};
use crate::report::{self, BEST_FILE, JSON_FILE, MARKDOWN_FILE, PAGE_FILE, Printout, unfinished};
use crate::search::{Outcome, Seen, facts};
use crate::study::{DB_FILE, Db};
use harnest_base::error::{Error, Result};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A page is written no more often than this, and takes no more than a fifth of the time.
const PAUSE: Duration = Duration::from_secs(2);
const PAUSE_PER_WRITING: u32 = 4;

/// `harnest report`: writes a study's report, to the options' `out` or else to its own folder. That of a study with no
/// verdict is marked as unfinished, and has nothing of the held-out tasks.
pub async fn report(study: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let (db, dir) = open(study.as_ref(), options)?;
    write(&dir, &look(&db, study.as_ref()).await?, &db, false, options).await
}

/// `harnest report --watch`: as [`report()`], again and again until the study has its verdict. The open page follows.
pub async fn watch_report(study: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let (db, dir) = open(study.as_ref(), options)?;
    let mut was_running = None;
    loop {
        let (started, seen) = (Instant::now(), look(&db, study.as_ref()).await?);
        let printout = write(&dir, &seen, &db, true, options).await?;
        let Seen::Unfinished(unfinished) = seen else { return Ok(printout) };
        if was_running.is_none() {
            let page = std::path::absolute(dir.join(PAGE_FILE)).map_err(|cause| Error::io(&dir, cause))?;
            options
                .listener
                .note(&format!("Open {} in a browser. It follows the study to its verdict.", page.display()));
        }
        if was_running.replace(unfinished.is_running) != Some(false) && !unfinished.is_running {
            options.listener.note(&format!("{}. Waiting for that, until Ctrl-C.", unfinished::headline(&unfinished)));
        }
        tokio::time::sleep(PAUSE.max(started.elapsed() * PAUSE_PER_WRITING)).await;
    }
}

/// The study, and the folder to write to.
fn open(study: &Path, options: &Options) -> Result<(Db, PathBuf)> {
    let db = Db::open(study)?;
    let own = if study.is_file() { study.with_file_name("") } else { study.into() };
    let dir = options.out.clone().unwrap_or(own.clone());
    out::check(&dir, &report::FILES)?;
    if dir.join(DB_FILE).exists() && dir.join(DB_FILE).canonicalize().ok() != own.join(DB_FILE).canonicalize().ok() {
        let problem = "holds another study, whose report would be overwritten; choose another --out";
        return Err(Error::in_file(&dir, problem));
    }
    Ok((db, dir))
}

async fn look(db: &Db, study: &Path) -> Result<Seen> {
    let problem = "holds no search; start one with `harnest optimize`, or look at its trials with `harnest show`";
    Seen::of(db).await?.ok_or_else(|| Error::in_file(study, problem))
}

async fn write(dir: &Path, seen: &Seen, db: &Db, follows: bool, options: &Options) -> Result<Printout> {
    let path = |file| dir.join(file).display().to_string();
    let [html, markdown, data, best] = [PAGE_FILE, MARKDOWN_FILE, JSON_FILE, BEST_FILE].map(path);
    match seen {
        Seen::Finished(outcome) => {
            report::write(dir, outcome, db, &options.listener).await?;
            Ok(Printout::new(
                format!("{}\n\n{}", report::verdicts(outcome).join("\n\n"), report::whereabouts(dir, outcome, None)),
                json!({
                    "verdict": outcome.verdict, "html": html, "markdown": markdown, "json": data, "best": best,
                    "unfinished": false,
                }),
            ))
        }
        Seen::Unfinished(study) => {
            unfinished::write(dir, study, db, follows).await?;
            Ok(Printout::new(
                format!("{}\n\nReport: {html}, {markdown}", unfinished::text(study)),
                json!({
                    "verdict": null, "html": html, "markdown": markdown, "unfinished": true,
                    "running": study.is_running, "progress": study.progress,
                }),
            ))
        }
    }
}

pub async fn open_finished(study: &Path) -> Result<(Db, Outcome)> {
    let db = Db::open(study)?;
    let problem = "has no verdict yet; let `harnest optimize` finish it, or see how far it is with `harnest report`";
    let outcome = db.fact(facts::OUTCOME).await?.ok_or_else(|| Error::in_file(study, problem))?;
    Ok((db, outcome))
}
