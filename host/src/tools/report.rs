//! Writes a study's pages again from its database.

use crate::project::{Options, out};
use crate::report::{self, BEST_FILE, JSON_FILE, MARKDOWN_FILE, PAGE_FILE, Printout};
use crate::search::{Outcome, facts};
use crate::study::{DB_FILE, Db};
use harnest_base::error::{Error, Result};
use serde_json::json;
use std::path::Path;

/// `harnest report`: writes a finished study's report again, to the options' `out` or else to its own folder.
pub async fn report(study: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let study = study.as_ref();
    let (db, outcome) = open_finished(study).await?;
    let own = if study.is_file() { study.with_file_name("") } else { study.into() };
    let dir = options.out.clone().unwrap_or(own.clone());
    out::check(&dir, &report::FILES)?;
    if dir.join(DB_FILE).exists() && dir.join(DB_FILE).canonicalize().ok() != own.join(DB_FILE).canonicalize().ok() {
        return Err(Error::in_file(
            &dir,
            "holds another study, whose report would be overwritten; choose another --out",
        ));
    }
    report::write(&dir, &outcome, &db).await?;
    let path = |file| dir.join(file).display().to_string();
    let [html, markdown, data, best] = [PAGE_FILE, MARKDOWN_FILE, JSON_FILE, BEST_FILE].map(path);
    Ok(Printout::new(
        format!("{}\n\n{}", report::verdicts(&outcome).join("\n\n"), report::whereabouts(&dir, &outcome, None)),
        json!({ "verdict": outcome.verdict, "html": html, "markdown": markdown, "json": data, "best": best }),
    ))
}

pub async fn open_finished(study: &Path) -> Result<(Db, Outcome)> {
    let db = Db::open(study)?;
    let problem = "has no verdict yet; let `harnest optimize` finish it, or look at its trials with `harnest show`";
    let outcome = db.fact(facts::OUTCOME).await?.ok_or_else(|| Error::in_file(study, problem))?;
    Ok((db, outcome))
}
