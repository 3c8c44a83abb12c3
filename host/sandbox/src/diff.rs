//! The difference between two states of a workspace, as a unified diff with no times in it.

use crate::entry::{Entry, Kind};
use crate::error::{SandboxError, unavailable};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

/// A larger file is only said to differ.
const MAX_TEXT_BYTES: usize = 256 << 10;
/// After this long on one file, the diff is still right but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn between(before: Vec<Entry>, after: Vec<Entry>) -> Result<String, SandboxError> {
    tokio::task::spawn_blocking(move || unified(&before, &after)).await.map_err(unavailable)
}

fn unified(before: &[Entry], after: &[Entry]) -> String {
    let (before, after) = (by_path(before), by_path(after));
    let paths: BTreeSet<&Path> = before.keys().chain(after.keys()).copied().collect();
    paths.into_iter().map(|path| change(path, before.get(path).copied(), after.get(path).copied())).collect()
}

fn by_path(entries: &[Entry]) -> BTreeMap<&Path, &Entry> {
    entries.iter().map(|entry| (Path::new(&entry.path), entry)).collect()
}

fn change(path: &Path, old: Option<&Entry>, new: Option<&Entry>) -> String {
    let path = path.display();
    let mut shown = match (old.map(describe), new.map(describe)) {
        (None, Some(new)) => format!("new {new}: {path}\n"),
        (Some(old), None) => format!("deleted {old}: {path}\n"),
        (Some(old), Some(new)) if old != new => format!("{old} became {new}: {path}\n"),
        _ => String::new(),
    };
    if content(old) != content(new) {
        let from = old.map_or("/dev/null".into(), |_| format!("a/{path}"));
        let to = new.map_or("/dev/null".into(), |_| format!("b/{path}"));
        shown += &match (text(content(old)), text(content(new))) {
            (Some(old), Some(new)) => {
                let lines = similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
                lines.unified_diff().header(&from, &to).to_string()
            }
            _ => format!("Files {from} and {to} differ\n"),
        };
    }
    shown
}

fn describe(entry: &Entry) -> String {
    match entry.kind {
        Kind::File => format!("file {:o}", entry.mode),
        Kind::Folder => format!("folder {:o}", entry.mode),
        Kind::Fifo => format!("fifo {:o}", entry.mode),
        Kind::Symlink => format!("symlink to {}", String::from_utf8_lossy(&entry.bytes)),
    }
}

fn content(entry: Option<&Entry>) -> &[u8] {
    entry.filter(|entry| entry.kind == Kind::File).map_or(&[], |entry| &entry.bytes)
}

fn text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_TEXT_BYTES && !text.contains('\0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_edits_modes_and_removals_and_nothing_else() {
        let file = |path, executable, text: &str| Entry::new(path, Kind::File, executable, text.into());
        let before = [
            file("edit", false, "a\nb\n"),
            file("gone", false, "\0"),
            file("run", false, "x"),
            file("same", false, "x"),
        ];
        let after = [file("same", false, "x"), file("run", true, "x"), file("edit", false, "a\nc\n")];
        let expected = "--- a/edit\n+++ b/edit\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n\
            deleted file 644: gone\nFiles a/gone and /dev/null differ\n\
            file 644 became file 755: run\n";
        assert_eq!(unified(&before, &after), expected);
    }
}
