//! Finds out whether a study's records quote a file that must stay out of its bundle, as when an agent printed it.

use crate::error::{Error, Result};
use aho_corasick::AhoCorasick;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// A shorter piece of text could be anyone's.
const SHORTEST: usize = 12;
const LONGEST: usize = 48;
/// Only the start of a file is looked at, and the smallest files come first.
const BYTES_OF_A_FILE: u64 = 256 << 10;
const MAX_PIECES: usize = 200_000;

/// The parts of a file's text that JSON spells as they are: of each line, and of each value after a `=`.
fn pieces(file: &Path) -> Vec<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let _ = std::fs::File::open(file).and_then(|file| file.take(BYTES_OF_A_FILE).read_to_end(&mut bytes));
    let text = if bytes.contains(&0) { "".into() } else { String::from_utf8_lossy(&bytes) };
    let parts = text.split(|c: char| c.is_control() || "\"'\\".contains(c));
    let parts = parts.flat_map(|part| [part, part.split_once('=').map_or("", |(_, value)| value)]).map(str::trim);
    let is_telling = |part: &&str| part.len() >= SHORTEST && part.contains(char::is_alphanumeric);
    parts.filter(is_telling).map(|part| part[..part.floor_char_boundary(LONGEST)].to_owned()).collect()
}

fn files_in(paths: &[PathBuf]) -> Vec<PathBuf> {
    // Below the top of a task, a link brings nothing into a sandbox.
    let is_followed =
        |path: &&PathBuf| !path.is_symlink() || path.ends_with("environment") || path.ends_with("instruction.md");
    let found = paths.iter().filter(is_followed).flat_map(WalkDir::new).flatten();
    let found = found.filter(|found| found.depth() == 0 || !found.path_is_symlink()).map(walkdir::DirEntry::into_path);
    let sized = found.filter_map(|path| Some((path.metadata().ok().filter(|about| about.is_file())?.len(), path)));
    std::collections::BTreeSet::from_iter(sized).into_iter().map(|(_, path)| path).collect()
}

/// A file among the `withheld` that one of the `records` quotes. Text that is also in the folder `public` is no quote.
pub fn first(withheld: &[PathBuf], public: &Path, records: &[PathBuf]) -> Result<Option<PathBuf>> {
    let files = files_in(withheld);
    let all = files.iter().flat_map(|file| pieces(file).into_iter().map(move |piece| (piece, file)));
    let mut sources: BTreeMap<String, &PathBuf> = all.take(MAX_PIECES).collect();
    if sources.is_empty() {
        return Ok(None);
    }
    for piece in files_in(&[public.into()]).iter().flat_map(|file| pieces(file)) {
        sources.remove(&piece);
    }
    let finder = AhoCorasick::new(sources.keys()).map_err(|cause| Error::io(public, cause))?;
    for record in records {
        let found = std::fs::File::open(record).and_then(|file| finder.stream_find_iter(file).next().transpose());
        if let Some(found) = found.map_err(|cause| Error::io(record, cause))? {
            return Ok(sources.values().nth(found.pattern().as_usize()).map(|file| file.to_path_buf()));
        }
    }
    Ok(None)
}
