//! A file, folder or link on its way into or out of a sandbox.

use serde::{Deserialize, Serialize};
use std::borrow::Borrow;
use std::ffi::OsString;
use std::path::Path;

/// 2024-01-01 00:00 UTC. A task's files all bear it, so that a listing is the same on every machine.
pub(super) const FIXED_TIME: (i64, i64) = (1_704_067_200, 0);

pub const IGNORE_FILE: &str = ".gitignore";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Symlink,
    Fifo,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Not a `PathBuf`, which serde refuses unless it is UTF-8.
    pub path: OsString,
    pub kind: Kind,
    pub mode: u32,
    /// Seconds and nanoseconds since 1970.
    pub modified: (i64, i64),
    /// Equal for the hard links to one file.
    pub inode: Option<(u64, u64)>,
    /// A file's content or a symlink's target.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Entry {
    /// An entry that keeps nothing of the machine it came from: its mode is 644 or 755, and its time is fixed.
    pub fn new(path: impl Into<OsString>, kind: Kind, executable: bool, bytes: Vec<u8>) -> Self {
        let mode = match kind {
            Kind::Symlink => 0o777,
            Kind::Folder => 0o755,
            _ if executable => 0o755,
            _ => 0o644,
        };
        Self { path: path.into(), kind, mode, modified: FIXED_TIME, inode: None, bytes }
    }

    /// What a listing holds of the file `on_disk`, which it names `path`: its kind and, of a `.gitignore`, its text.
    /// A socket or a device counts as a FIFO.
    pub fn listed(path: &Path, on_disk: &Path) -> std::io::Result<Self> {
        let (kind, text) = match on_disk.symlink_metadata()?.file_type() {
            kind if kind.is_file() && path.ends_with(IGNORE_FILE) => (Kind::File, std::fs::read(on_disk)?),
            kind if kind.is_file() => (Kind::File, Vec::new()),
            kind if kind.is_dir() => (Kind::Folder, Vec::new()),
            kind if kind.is_symlink() => (Kind::Symlink, Vec::new()),
            _ => (Kind::Fifo, Vec::new()),
        };
        Ok(Self::new(path, kind, false, text))
    }

    /// Whether it bears the time of a task's first files, and so has not been written since.
    pub fn is_as_laid_out(&self) -> bool {
        self.modified == FIXED_TIME
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }
}

/// A folder in which any user may write.
pub fn open_folder(path: &str) -> Entry {
    Entry { mode: 0o777, ..Entry::new(path, Kind::Folder, true, Vec::new()) }
}

/// `folder` itself, then `files` inside it.
pub fn placed_in(folder: &str, files: Vec<Entry>) -> Vec<Entry> {
    let inside = files.into_iter().map(|file| Entry { path: Path::new(folder).join(&file.path).into(), ..file });
    std::iter::once(Entry::new(folder, Kind::Folder, true, Vec::new())).chain(inside).collect()
}

/// The entries inside `folder`, by their paths from there.
pub(super) fn taken_from(folder: &str, entries: Vec<Entry>) -> Vec<Entry> {
    let relative =
        |entry: Entry| Some(Entry { path: Path::new(&entry.path).strip_prefix(folder).ok()?.into(), ..entry });
    entries.into_iter().filter_map(relative).filter(|entry| !entry.path.is_empty()).collect()
}

/// Orders `entries` so that, once they are created one by one in memory, a listing shows their present order.
pub(super) fn in_creation_order(entries: &mut [impl Borrow<Entry>], lists_newest_first: bool) {
    if lists_newest_first {
        entries.reverse();
        entries.sort_by_cached_key(|entry| Path::new(&entry.borrow().path).components().count());
    }
}
