//! The difference between two states of a folder.

use harnest_sandbox::{Entry, Kind};
use nix::sys::stat::{Mode, umask};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// It can be read only by setting it. For that moment it is at its strictest.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let usual = umask(Mode::from_bits_truncate(0o077));
    umask(usual);
    usual.bits() as _
});

pub struct Change {
    pub(super) before: BTreeMap<PathBuf, Entry>,
    pub(super) after: BTreeMap<PathBuf, Entry>,
}

pub(super) struct Edit<'a> {
    pub path: &'a Path,
    pub old: Option<&'a Entry>,
    pub new: Option<&'a Entry>,
}

pub(super) fn same(a: &Entry, b: &Entry) -> bool {
    a.kind == b.kind && a.mode == b.mode && a.bytes == b.bytes
}

impl Change {
    pub fn new(before: Vec<Entry>, after: Vec<Entry>) -> Self {
        let by_path = |files: Vec<Entry>| files.into_iter().map(|file| (file.path().into(), file)).collect();
        Self { before: by_path(before), after: by_path(after) }
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    pub fn is_empty(&self) -> bool {
        self.edits().is_empty()
    }

    /// Each folder comes before its contents.
    pub(super) fn edits(&self) -> Vec<Edit<'_>> {
        let paths: BTreeSet<&PathBuf> = self.before.keys().chain(self.after.keys()).collect();
        let edits = paths.into_iter().map(|path| Edit { path, old: self.before.get(path), new: self.after.get(path) });
        edits.filter(|edit| !edit.old.zip(edit.new).is_some_and(|(old, new)| same(old, new))).collect()
    }

    /// Such as "2 changed, 1 added and 3 deleted", of its files and links.
    pub fn summary(&self) -> String {
        let is_file = |entry: Option<&Entry>| entry.is_some_and(|entry| entry.kind != Kind::Folder);
        let edits = self.edits();
        let count = |wanted| edits.iter().filter(|edit| (is_file(edit.old), is_file(edit.new)) == wanted).count();
        format!("{} changed, {} added, {} deleted", count((true, true)), count((false, true)), count((true, false)))
    }
}

/// Turns the modes that a sandbox left into those for the user's disk.
///
/// A tool that writes a file anew gives it 644 or 755, whatever it had. So these two say only whether it is executable.
pub(super) fn settle_modes(before: &[Entry], after: &mut [Entry]) {
    let before: HashMap<&Path, &Entry> = before.iter().map(|file| (file.path(), file)).collect();
    for file in after {
        let given = before.get(file.path()).filter(|old| old.kind == file.kind).map(|old| old.mode);
        file.mode = match (file.kind, given, file.mode & 0o777) {
            (Kind::Symlink, ..) => 0o777,
            (_, Some(given), left @ (0o644 | 0o755)) if given & 0o100 == left & 0o100 => given,
            (_, Some(given), 0o644) => given & !0o111,
            (_, Some(given), 0o755) => given | (given & 0o444) >> 2,
            (_, Some(_), left) => left,
            (_, None, 0o644) => 0o666 & !*UMASK,
            (_, None, 0o755) => 0o777 & !*UMASK,
            (Kind::Folder, None, left) => left & !*UMASK | 0o700,
            (_, None, left) => left & !*UMASK | 0o400,
        };
    }
}
