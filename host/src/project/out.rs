//! What `--out` names. Nothing that is someone else's is ever written to.

use crate::report::{
    self, BEST_FILE, BEST_QUALITY_FILE, CALLS_FILE, FINALIST_FILE, FINALIST_QUALITY_FILE, MARKDOWN_FILE, PAGE_FILE,
    trials_file,
};
use crate::study::{DB_FILE, Db, ORIGINAL_FILE};
use crate::workspace::Record;
use harnest_base::error::{Error, Result};
use std::io::Read;
use std::path::Path;

pub const PATCH_FILE: &str = "changes.patch";
pub const HANDOFF_FILE: &str = "handoff.json";
pub const HANDOFFS: &str = "handoffs";

/// How the files start whose names a user may well choose too.
const OPENINGS: [(&str, &str); 7] = [
    (CALLS_FILE, "{\"key\":"),
    (MARKDOWN_FILE, report::TITLE),
    (BEST_FILE, "# The "),
    (FINALIST_FILE, "# The "),
    (BEST_QUALITY_FILE, "# The "),
    (FINALIST_QUALITY_FILE, "# The "),
    (trials_file::FILE_NAME, "task,family,repeat,reward,"),
];

/// All that a study's or a run's folder may hold.
pub fn names() -> impl Iterator<Item = &'static str> {
    let database = [DB_FILE, "study.db-wal", "study.db-shm", "study.db-journal", ORIGINAL_FILE];
    let work = [PATCH_FILE, HANDOFF_FILE, "handoff.tar", Record::FILE, Record::BEFORE, Record::AFTER];
    report::FILES.into_iter().chain([trials_file::FILE_NAME, HANDOFFS]).chain(work).chain(database)
}

fn taken(path: &Path) -> Error {
    Error::in_file(path, "would be overwritten, and is not harnest's; move it, or choose another --out")
}

fn starts_with(path: &Path, opening: &str) -> bool {
    let mut bytes = vec![0; opening.len()];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut bytes)).is_ok() && bytes == opening.as_bytes()
}

/// Refuses a folder where a file of a study's or a run's is someone else's, such as a project's recording. Even in a
/// folder of ours, that holds for the files that this command `writes`.
pub fn check(dir: &Path, writes: &[&str]) -> Result<()> {
    let is_there = |name: &&str| dir.join(name).symlink_metadata().is_ok();
    let has_text = |name: &&str| dir.join(name).metadata().is_ok_and(|about| about.len() > 0);
    let is_study = Db::is_study(&dir.join(DB_FILE))?;
    let is_report = is_there(&PAGE_FILE) && starts_with(&dir.join(MARKDOWN_FILE), report::TITLE);
    let is_foreign = |name: &&str| match OPENINGS.iter().find(|(known, _)| known == name) {
        Some((_, opening)) if writes.contains(name) && has_text(name) && !starts_with(&dir.join(name), opening) => true,
        // A study that was killed at its start has left an empty database.
        _ if name.starts_with(DB_FILE) => !is_there(&DB_FILE),
        _ => !(is_study || (is_report && report::FILES.contains(name))),
    };
    names().filter(is_there).find(is_foreign).map_or(Ok(()), |name| Err(taken(&dir.join(name))))
}

/// Refuses to replace `file`, unless it is an earlier result: a JSON object with these keys.
pub fn check_json(file: &Path, keys: &[&str]) -> Result<()> {
    let earlier =
        || serde_json::from_str::<serde_json::Value>(&harnest_base::files::read_text(file, 64 << 20).ok()?).ok();
    let is_ours = || file.is_file() && earlier().is_some_and(|json| keys.iter().all(|key| json.get(key).is_some()));
    // An empty file is what `mktemp` leaves for the purpose.
    match file.symlink_metadata() {
        Ok(about) if !(about.is_file() && (about.len() == 0 || is_ours())) => Err(taken(file)),
        _ => Ok(()),
    }
}
