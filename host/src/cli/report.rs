//! `harnest report`: writes a study's pages again from its database.

use super::{print, print_json};
use crate::error::{Error, Result};
use crate::report::{self, BEST_FILE, JSON_FILE, MARKDOWN_FILE, PAGE_FILE};
use crate::search::Outcome;
use crate::study::{DB_FILE, Db};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder that `optimize` wrote
    study: PathBuf,
    /// Where to write [default: the study's folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { study, out, json }: Args) -> Result<()> {
    let (db, outcome) = open_finished(&study).await?;
    let own = if study.is_file() { study.with_file_name("") } else { study };
    let dir = out.unwrap_or(own.clone());
    super::out::check(&dir, &report::FILES)?;
    if dir.join(DB_FILE).exists() && dir.join(DB_FILE).canonicalize().ok() != own.join(DB_FILE).canonicalize().ok() {
        return Err(Error::in_file(
            &dir,
            "holds another study, whose report would be overwritten; choose another --out",
        ));
    }
    report::write(&dir, &outcome, &db).await?;
    if json {
        let path = |file| dir.join(file).display().to_string();
        let [html, markdown, data, best] = [PAGE_FILE, MARKDOWN_FILE, JSON_FILE, BEST_FILE].map(path);
        return print_json(
            &json!({ "verdict": outcome.verdict, "html": html, "markdown": markdown, "json": data, "best": best }),
        );
    }
    print(&format!("{}\n\n{}", report::verdict_sentence(&outcome), report::whereabouts(&dir)))
}

pub async fn open_finished(study: &Path) -> Result<(Db, Outcome)> {
    let db = Db::open(study)?;
    let problem = "has no verdict yet; let `harnest optimize` finish it, or look at its trials with `harnest show`";
    let outcome = db.fact("outcome").await?.ok_or_else(|| Error::in_file(study, problem))?;
    Ok((db, outcome))
}
