//! A change as a git patch, for people and their tools. harnest itself applies the change, and never the patch.

use super::change::Change;
use super::repository::Repository;
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use harnest_sandbox::{Entry, Kind};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

impl Change {
    /// For the folder `dir`. Its paths start at the top of the repository, as `git apply` takes them anywhere in one.
    pub fn write_patch(&self, dir: &Path, patch: &Path) -> Result<()> {
        let failed = |cause: io::Error| Error::io(&std::env::temp_dir(), cause);
        let top = Repository::around(dir).map_or(dir.into(), |repository| repository.top);
        let scratch = Scratch::new().map_err(failed)?;
        let [old, new] = ["a", "b"].map(|side| scratch.path().join(side).join(dir.strip_prefix(&top).unwrap_or(dir)));
        fs::create_dir_all(&old).and(fs::create_dir_all(&new)).map_err(failed)?;
        for edit in self.edits() {
            edit.old.iter().try_for_each(|file| place(file, &old)).map_err(failed)?;
            edit.new.iter().try_for_each(|file| place(file, &new)).map_err(failed)?;
        }
        let words = ["diff", "--no-index", "--binary", "--no-prefix", "--no-renames", "--", "a", "b"];
        let diff = crate::git::plain(scratch.path()).args(words).output().map_err(failed)?;
        // With 1 it says that they differ.
        if !matches!(diff.status.code(), Some(0 | 1)) || !diff.stderr.is_empty() {
            return Err(Error::at(patch, format!("git failed: {}", String::from_utf8_lossy(&diff.stderr).trim())));
        }
        harnest_base::files::write_private(patch, diff.stdout)
    }
}

fn place(file: &Entry, side: &Path) -> io::Result<()> {
    let path = side.join(&file.path);
    path.parent().map(fs::create_dir_all).transpose()?;
    match file.kind {
        Kind::File => fs::write(&path, &file.bytes)
            .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(file.mode | 0o600))),
        Kind::Symlink => std::os::unix::fs::symlink(OsStr::from_bytes(&file.bytes), path),
        Kind::Folder | Kind::Fifo => Ok(()),
    }
}
