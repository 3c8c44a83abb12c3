//! The config for a worktree that has none of its own, as when `harnest.toml` is not committed.

use super::git::Repository;
use harnest_base::error::{Error, Result};
use harnest_base::files::{MAX_DOCUMENT_BYTES, read_text, write_whole};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// In the git folder that all worktrees share, so that it outlasts any of them.
const COPY: &str = "harnest-review.json";

/// A config's text, and where it was read.
#[derive(Serialize, Deserialize)]
pub struct SharedConfig {
    /// As the hook names it: from a worktree's root if it lies in one.
    pub name: PathBuf,
    pub file: PathBuf,
    pub text: String,
}

impl SharedConfig {
    /// Keeps a copy of the config in `file`, with which the hook is installed.
    pub fn save(repository: &Repository, file: &Path) -> Result<Self> {
        let file = file.canonicalize().map_err(|cause| Error::io(file, cause))?;
        // A hook runs in the root of whichever worktree is pushed from.
        let config = Self::read(file.strip_prefix(&repository.root).unwrap_or(&file), &file)?;
        config.write(repository)?;
        Ok(config)
    }

    /// Brings the copy up to date, if it is one of `file`.
    pub fn refresh(repository: &Repository, file: &Path) -> Result<()> {
        let is_of_file = |saved: &Self| file.canonicalize().is_ok_and(|file| file == saved.file);
        let Some(saved) = Self::saved(repository)?.filter(is_of_file) else { return Ok(()) };
        let now = Self::read(&saved.name, file)?;
        if now.text == saved.text { Ok(()) } else { Self { text: now.text, ..saved }.write(repository) }
    }

    /// The config called `name`, or the hook's under any name, or else the one called `usual`. It is looked for where
    /// the hook was installed from, then in the main worktree, and then in the copy.
    pub fn find(repository: &Repository, name: Option<&Path>, usual: &Path) -> Result<Option<Self>> {
        let saved = Self::saved(repository)?.filter(|saved| name.is_none_or(|name| name == saved.name));
        let name = saved.as_ref().map_or(name.unwrap_or(usual), |saved| &saved.name);
        let in_main = repository.worktrees()?.first().map(|main| main.root.join(name));
        match saved.iter().map(|saved| &saved.file).chain(&in_main).find(|file| file.is_file()) {
            Some(file) => Self::read(name, file).map(Some),
            None => Ok(saved),
        }
    }

    fn read(name: &Path, file: &Path) -> Result<Self> {
        Ok(Self { name: name.into(), file: file.into(), text: read_text(file, MAX_DOCUMENT_BYTES)? })
    }

    /// A damaged copy counts as none, and installing the hook again replaces it.
    fn saved(repository: &Repository) -> Result<Option<Self>> {
        let json = std::fs::read(repository.common_dir()?.join(COPY));
        Ok(json.ok().and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn write(&self, repository: &Repository) -> Result<()> {
        let json = serde_json::to_string(self).map_err(|cause| Error::in_file(&self.file, cause))?;
        write_whole(&repository.common_dir()?.join(COPY), json)
    }
}
