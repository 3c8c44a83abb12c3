//! The repository under review: its commits, its worktrees, and ways to run git in it.

use crate::git::{self, git};
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Repository {
    pub root: PathBuf,
}

fn path_of(line: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)))
}

pub(super) fn scratch() -> Result<Scratch> {
    Scratch::new().map_err(|cause| Error::io(&std::env::temp_dir(), cause))
}

/// What `git` prints for `input`, which may be more than a command line or a pipe holds.
pub(super) fn feed(git: &mut Command, input: impl AsRef<[u8]>) -> Result<Vec<u8>> {
    let scratch = scratch()?;
    let file = scratch.path().join("input");
    let opened = std::fs::write(&file, input).and_then(|()| std::fs::File::open(&file));
    git::output(git.stdin(opened.map_err(|cause| Error::io(&file, cause))?))
}

impl Repository {
    /// The one that the current folder is in.
    pub fn here() -> Result<Self> {
        let root = git(Path::new("."), ["rev-parse", "--show-toplevel"])
            .map_err(|cause| Error::Input(format!("run `harnest review` in a git working tree ({cause})")))?;
        Ok(Self { root: path_of(&root).into() })
    }

    pub(super) fn git(&self) -> Command {
        git::command(&self.root)
    }

    pub(super) fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&git(&self.root, args)?).trim_end().into())
    }

    /// The id of the object that `name` stands for.
    pub(super) fn object(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok()
    }

    pub(super) fn commit(&self, name: &str) -> Result<String> {
        self.object(&format!("{name}^{{commit}}")).ok_or_else(|| {
            Error::Input(format!(
                "git knows no commit `{name}`; name a branch, a commit, or a range such as main..HEAD"
            ))
        })
    }

    /// A path that `git rev-parse` gives for `args`.
    pub(super) fn path(&self, args: &[&str]) -> Result<PathBuf> {
        Ok(self.root.join(path_of(&git(&self.root, ["rev-parse"].iter().chain(args))?)))
    }

    /// The git folder that all worktrees share.
    pub(super) fn common_dir(&self) -> Result<PathBuf> {
        let dir = self.path(&["--git-common-dir"])?;
        dir.canonicalize().map_err(|cause| Error::io(&dir, cause))
    }

    /// The main worktree, or the bare repository, and then the linked ones that still exist.
    pub(super) fn worktrees(&self) -> Result<Vec<Self>> {
        let list = git(&self.root, ["worktree", "list", "--porcelain"])?;
        let roots = list.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"worktree "));
        Ok(roots.map(path_of).filter(|root| root.is_dir()).map(|root| Self { root: root.into() }).collect())
    }
}
