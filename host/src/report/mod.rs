//! What a study leaves for people: text for the terminal, and the files derived from `study.db`.

mod atif;
mod forecast;
mod markdown;
mod page;
mod printout;
mod progress;
mod specs;
mod table;
mod terminal;
mod timeline;
mod trace;
pub mod trials_file;
pub mod unfinished;
mod uses;
mod words;

pub use atif::atif;
pub use forecast::forecast;
pub use markdown::TITLE;
pub use page::write as write_page;
pub use printout::Printout;
pub use specs::{Components, write_spec};
pub use table::Table;
pub use terminal::summary;
pub use trace::trace;
pub use uses::measured_models;
pub use words::{OPEN_METER, calls_sentence, figure, held_out, phi_text, quality_text, verdicts, which};

use crate::events::Listener;
use crate::search::{Candidate, Outcome};
use crate::study::{Db, Goal};
use harnest_base::error::{Error, Result};
use harnest_base::files::{write_whole, write_whole_with};
use harnest_stats::Objective;
use std::path::Path;

pub const BEST_FILE: &str = "best.toml";
pub const PAGE_FILE: &str = "report.html";
pub const MARKDOWN_FILE: &str = "report.md";
pub const JSON_FILE: &str = "report.json";
pub const CALLS_FILE: &str = "calls.jsonl";
pub const FINALIST_FILE: &str = "finalist.toml";
/// The same two for the second of two picks.
pub const BEST_QUALITY_FILE: &str = "best-quality.toml";
pub const FINALIST_QUALITY_FILE: &str = "finalist-quality.toml";
/// All that [`write`] may write or remove.
pub const FILES: [&str; 8] = [
    CALLS_FILE,
    BEST_FILE,
    FINALIST_FILE,
    BEST_QUALITY_FILE,
    FINALIST_QUALITY_FILE,
    PAGE_FILE,
    MARKDOWN_FILE,
    JSON_FILE,
];

/// Writes every file that is derived from the study to `dir`.
pub async fn write(dir: &Path, outcome: &Outcome, db: &Db, listener: &Listener) -> Result<()> {
    for file in [BEST_FILE, FINALIST_FILE, BEST_QUALITY_FILE, FINALIST_QUALITY_FILE] {
        specs::rescue_edits(&dir.join(file), outcome)?.iter().for_each(|note| listener.note(note));
    }
    let ids = outcome.picks.iter().filter_map(|(_, pick)| pick.finalist.as_deref()).chain([outcome.baseline()]);
    let specs = Vec::from_iter(ids.filter_map(|id| outcome.candidate(id)).map(|candidate| &candidate.spec));
    write_texts(dir, outcome, &Components::place(dir, specs, db).await?)?;
    page::write(&dir.join(PAGE_FILE), outcome, db, true).await?;
    db.export_calls(&dir.join(CALLS_FILE)).await
}

/// Where [`write`] put what a person wants first, and the commands that use it. `config` is the study's file.
pub fn whereabouts(dir: &Path, outcome: &Outcome, config: Option<&Path>) -> String {
    let [best, page, markdown] = [BEST_FILE, PAGE_FILE, MARKDOWN_FILE].map(|file| dir.join(file));
    let specs = match outcome.objective {
        Goal::Both => {
            format!("For value:   {}\nFor quality: {}", best.display(), dir.join(BEST_QUALITY_FILE).display())
        }
        _ => format!("Spec to use: {}", best.display()),
    };
    let files = format!("{specs}\nReport:      {}, {}\n", page.display(), markdown.display());
    let uses = uses::uses(outcome, dir, config).into_iter();
    uses.fold(files, |text, it| format!("{text}\n{}:\n  {}", it.purpose, it.command))
}

/// Writes the files that follow from the outcome alone.
pub fn write_texts(dir: &Path, outcome: &Outcome, components: &Components) -> Result<()> {
    let write = |file: &str, id: &str, comment: &str| {
        let Candidate { name, spec, .. } = spec_of(outcome, id)?;
        write_spec(&dir.join(file), outcome, &components.pin(spec, 0), &format!("{comment}: {name} ({id})"))
    };
    for (objective, pick) in outcome.picks.iter() {
        let [best, finalist] = spec_files(outcome, objective);
        match pick.winner() {
            Some(winner) => write(best, winner, "The winner, accepted on held-out tasks")?,
            None => write(best, &outcome.search.baseline, "The spec to keep, since no challenger was accepted")?,
        }
        match pick.finalist.as_ref().filter(|_| pick.winner().is_none()) {
            Some(id) => write(finalist, id, "The finalist, which the gate did not accept")?,
            // A resume can turn an invalid verdict into an acceptance.
            None => drop(std::fs::remove_file(dir.join(finalist))),
        }
    }
    write_whole(&dir.join(MARKDOWN_FILE), markdown::page(outcome))?;
    write_whole_with(&dir.join(JSON_FILE), |file| {
        serde_json::to_writer_pretty(&mut *file, outcome)?;
        writeln!(file)
    })
}

/// For a pick: the file of the spec to use, and that of a finalist which was not accepted.
fn spec_files(outcome: &Outcome, objective: Objective) -> [&'static str; 2] {
    match objective == outcome.objective.first() {
        true => [BEST_FILE, FINALIST_FILE],
        false => [BEST_QUALITY_FILE, FINALIST_QUALITY_FILE],
    }
}

pub fn spec_of<'a>(outcome: &'a Outcome, id: &str) -> Result<&'a Candidate> {
    outcome.candidate(id).ok_or_else(|| Error::Failed(format!("the study has no spec {id}")))
}
