//! What a run on a user's folder keeps, so that its work can be applied or undone later.

use super::{Change, Contents};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_sandbox::{Entry, Kind, from_tar, to_tar};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// Users keep these, so fields are only ever added.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub folder: PathBuf,
    pub accepted: bool,
    /// Set before an apply begins, and cleared if it fails or is undone.
    pub applied: bool,
    /// What the work made and git would ignore.
    pub ignored: Vec<String>,
}

impl Record {
    /// It is written last and removed first, so `AFTER` beside it is always the end of the same work.
    pub const FILE: &str = "work.json";
    pub const BEFORE: &str = "before.tar";
    pub const AFTER: &str = "after.tar";

    pub fn write(out: &Path, folder: &Path, left: &Contents, accepted: bool) -> Result<()> {
        let file = out.join(Self::FILE);
        match std::fs::remove_file(&file) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => return Err(Error::io(&file, cause)),
            _ => write_files(&out.join(Self::AFTER), &left.files)?,
        }
        let ignored = left.left_out.iter().map(|path| path.to_string_lossy().into()).collect();
        let record = Self { format: FORMAT, folder: folder.into(), accepted, applied: false, ignored };
        record.store(out)
    }

    fn store(&self, out: &Path) -> Result<()> {
        files::write_whole_with(&out.join(Self::FILE), |file| Ok(serde_json::to_writer_pretty(file, self)?))
    }

    /// Applies `change` to the folder, as the work or else as its undoing. False if the folder was that way already.
    pub fn apply(&mut self, change: &Change, undoes: bool, out: &Path) -> Result<bool> {
        if !self.folder.is_dir() {
            let problem =
                format!("names the folder {}, which is gone; if it has moved, correct `folder`", self.folder.display());
            return Err(Error::in_file(&out.join(Self::FILE), problem));
        }
        let was_applied = std::mem::replace(&mut self.applied, true);
        self.store(out)?;
        let changed = super::apply::apply(change, &self.folder);
        self.applied = if changed.is_ok() { !undoes } else { was_applied };
        // The folder is as `changed` says, whether or not this can be noted.
        let _ = self.store(out);
        changed
    }

    pub fn read(out: &Path) -> Result<(Self, Change)> {
        let file = out.join(Self::FILE);
        if !file.exists() {
            return Err(Error::in_file(out, "holds no finished work; name the folder that `run --workspace` wrote"));
        }
        let record: Self = serde_json::from_str(&files::read_text(&file, MAX_BYTES)?)
            .map_err(|cause| Error::in_file(&file, format!("is damaged: {cause}; use the patch beside it")))?;
        if record.format > FORMAT {
            return Err(Error::newer_format(&file, "work", record.format, FORMAT));
        }
        Ok((record, Change::new(read_files(&out.join(Self::BEFORE))?, read_files(&out.join(Self::AFTER))?)))
    }
}

pub fn write_files(file: &Path, files: &[Entry]) -> Result<()> {
    files::write_private(file, to_tar(files, 0).map_err(|cause| Error::io(file, cause))?)
}

/// Each lies in a folder that comes before it, so that none is outside the workspace or behind a link.
pub fn read_files(file: &Path) -> Result<Vec<Entry>> {
    let damaged = |cause: String| Error::in_file(file, format!("is no saved workspace: {cause}"));
    let files = from_tar(&files::read_bytes(file, MAX_BYTES)?).map_err(|cause| damaged(cause.to_string()))?;
    let (mut folders, mut seen) = (HashSet::from([Path::new("")]), HashSet::new());
    for entry in &files {
        let path = entry.path();
        let is_plain = matches!(path.components().next_back(), Some(Component::Normal(_)));
        if !is_plain || !seen.insert(path) || !path.parent().is_some_and(|parent| folders.contains(parent)) {
            return Err(damaged(format!("{} is in none of its folders, or is there twice", path.display())));
        }
        folders.extend((entry.kind == Kind::Folder).then_some(path));
    }
    Ok(files)
}
