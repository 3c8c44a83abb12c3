//! The report of a study that has no verdict yet. It names no spec to use.

use super::markdown::TITLE;
use super::table::{fenced, markdown_text};
use super::words::ranking;
use super::{MARKDOWN_FILE, PAGE_FILE, page};
use crate::search::Unfinished;
use crate::study::Db;
use harnest_base::error::Result;
use harnest_base::files::write_whole;
use std::path::Path;

pub const NO_EVIDENCE: &str = "These are the search's estimates, and its leaders tend to look better than they are. \
                               Nothing of the held-out tasks shows before the verdict.";

pub fn headline(study: &Unfinished) -> String {
    match (study.is_running, study.progress.stage.as_str()) {
        (true, "") => "The study is starting".into(),
        (true, stage) => format!("The study is under way: {stage}"),
        (false, _) => "The study has stopped before its verdict; `harnest optimize` goes on with it".into(),
    }
}

pub fn text(study: &Unfinished) -> String {
    format!("Unfinished. {}.\n\n{}\n\n{NO_EVIDENCE}", headline(study), study.progress)
}

/// With `follows`, the page loads itself again every few seconds.
pub async fn write(dir: &Path, study: &Unfinished, db: &Db, follows: bool) -> Result<()> {
    let opening = format!("**Unfinished.** {}\n", markdown_text(&format!("{}. {NO_EVIDENCE}", headline(study))));
    let mut parts = vec![TITLE.into(), opening, fenced("text", &study.progress.to_string())];
    parts.extend(study.so_far.iter().map(|so_far| ranking(so_far, usize::MAX, |_, _| true).markdown()));
    write_whole(&dir.join(MARKDOWN_FILE), parts.join("\n"))?;
    page::write_unfinished(&dir.join(PAGE_FILE), study, db, follows).await
}
