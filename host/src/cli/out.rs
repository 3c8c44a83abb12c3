//! The folder that `--out` names.

use super::trials_file;
use crate::error::{Error, Result};
use crate::report::{self, PAGE_FILE};
use crate::study::DB_FILE;
use std::path::Path;

pub const PATCH_FILE: &str = "changes.patch";
pub const BEFORE_FILE: &str = "before.tar";
pub const HANDOFF_FILE: &str = "handoff.json";

/// Refuses a folder where a file that we would write is someone else's, such as a project's recording.
pub fn check(dir: &Path) -> Result<()> {
    let starts = |file, text: &str| std::fs::read(dir.join(file)).is_ok_and(|bytes| bytes.starts_with(text.as_bytes()));
    if dir.join(DB_FILE).exists() || (dir.join(PAGE_FILE).exists() && starts(report::MARKDOWN_FILE, report::TITLE)) {
        return Ok(());
    }
    let ours = report::FILES.into_iter().chain([trials_file::FILE_NAME, PATCH_FILE, BEFORE_FILE, HANDOFF_FILE]);
    match ours.map(|file| dir.join(file)).find(|path| path.exists()) {
        Some(path) => {
            Err(Error::in_file(&path, "would be overwritten, and is no study's; move it, or choose another --out"))
        }
        None => Ok(()),
    }
}
