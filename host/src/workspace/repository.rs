//! The git repository around a user's folder. It is only ever read.

use crate::git;
use harnest_base::error::{Error, Result};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug, Clone)]
pub struct Repository {
    /// The top of its working tree.
    pub top: PathBuf,
}

impl Repository {
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let is_pointer = || dot_git.is_file() && std::fs::read(&dot_git).is_ok_and(|text| text.starts_with(b"gitdir:"));
        (dot_git.join("HEAD").exists() || is_pointer()).then(|| Self { top: folder.into() })
    }

    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// It is named outright, so that git reads it whoever owns it. So nothing that its config names may run.
    pub fn command(&self) -> Command {
        let mut git = git::command(&self.top);
        git.args(["--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=false"]);
        git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        git
    }

    pub fn ask<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
        git::output(self.command().args(args)).map_err(|cause| Error::at(&self.top.join(".git"), cause))
    }

    /// Where one of git's own files is, such as `info/exclude`.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.top.join(OsStr::from_bytes(self.ask(["rev-parse", "--git-path", name])?.trim_ascii_end())))
    }

    /// The files in `folder` that git tracks, by absolute path.
    pub fn tracked(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let inside = Path::new(".").join(folder.strip_prefix(&self.top).unwrap_or(Path::new("")));
        let list = self.ask(["ls-files".as_ref(), "-z".as_ref(), "--".as_ref(), inside.as_os_str()])?;
        Ok(git::names(&list).map(|name| self.top.join(name)).collect())
    }
}
