//! What the copy of a user's folder has around it: its repository's history, and the project's environment.

use crate::entry::Entry;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// Holds the repository's `.git` and, if the folder is not the top of its repository, the way down to it.
pub const REPOSITORY: &str = "/repo";
pub const GIT_FOLDER: &str = "/repo/.git";
pub const PACKS: &str = "/repo/.git/objects/pack";

#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    pub history: Option<History>,
    /// Only the embedded sandbox has these three, since they suit only this machine's programs.
    pub shared: Vec<Shared>,
    pub variables: BTreeMap<String, String>,
    /// The folder's path on the host, by which the project's environment may refer to it.
    pub own_path: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct History {
    /// By absolute path.
    pub files: Vec<Entry>,
    /// The host's folder with the commits, which belongs at `objects/pack` in [`GIT_FOLDER`].
    pub packs: PathBuf,
    /// For a subfolder, its place below [`REPOSITORY`]. Commands start there, so that git finds the repository.
    pub workdir: Option<String>,
}

/// A file or folder of the host that a sandbox can read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shared {
    pub from: OsString,
    pub to: OsString,
}

impl Surroundings {
    pub(super) fn workdir(&self) -> Option<&str> {
        self.history.as_ref()?.workdir.as_deref()
    }
}
