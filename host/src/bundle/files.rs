//! The names of a bundle's own files, and reading those that hold JSON.

use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::decode;
use serde::de::DeserializeOwned;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub const TASKS: &str = "tasks";
/// What the search learned or decided that its trials do not hold: a name and a value on each line.
pub const FACTS: &str = "search.jsonl";
const MAX_JSON_BYTES: u64 = 1 << 30;

pub const RESTORE: &str = "restore it from version control, or export the study again";

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path, MAX_JSON_BYTES)?)
        .map_err(|cause| Error::in_file(path, format!("{cause}; {RESTORE}")))
}

/// The lines that hold anything, each with its number, however an editor saved them.
pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(usize, String)>> + use<>> {
    let unreadable = |path: &Path, cause| Error::in_file(path, format!("cannot be read: {cause}; {RESTORE}"));
    let file = std::fs::File::open(path).map_err(|cause| unreadable(path, cause))?;
    let path = path.to_owned();
    let numbered = (1..).zip(BufReader::new(file).split(b'\n')).map(move |(number, line)| {
        let line = line.map_err(|cause| unreadable(&path, cause))?;
        let text =
            decode(&line).ok_or_else(|| Error::in_file(&path, format!("line {number} is not UTF-8; {RESTORE}")))?;
        Ok((number, text.trim_end().to_owned()))
    });
    Ok(numbered.filter(|line| !matches!(line, Ok((_, text)) if text.is_empty())))
}

pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let file = path.to_owned();
    Ok(lines(path)?.map(move |line| {
        let (number, text) = line?;
        serde_json::from_str(&text).map_err(|cause| {
            let cause = cause.to_string().replace(" at line 1 column ", " at column ");
            Error::in_file(&file, format!("line {number}: {cause}; {RESTORE}"))
        })
    }))
}
