//! The difference between two saved workspaces as a git patch, and its application to the user's folder.
//!
//! Git does both: its patches carry binary files and modes, and it applies one whole or not at all, and never through a link.

use crate::error::{Error, Result};
use crate::files::{unignored, write_whole};
use crate::git;
use crate::scratch::Scratch;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// As if `dir` were in no repository, and with none of the user's settings.
fn plain_git(dir: &Path) -> Command {
    let mut git = git::command(dir);
    git.envs([("GIT_DIR", "/dev/null"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    git
}

/// Writes the patch from one tar file to another, without new files that `.gitignore` names. False if it is empty.
pub fn write(before: &Path, after: &Path, patch: &Path) -> Result<bool> {
    let failed = |cause: std::io::Error| Error::io(patch, cause);
    let scratch = Scratch::new().map_err(failed)?;
    let [old, all, new] = ["a", "all", "b"].map(|name| scratch.path().join(name));
    for (archive, folder) in [(before, &old), (after, &all)] {
        std::fs::create_dir(folder)
            .and_then(|()| tar::Archive::new(std::fs::File::open(archive)?).unpack(folder))
            .map_err(failed)?;
    }
    std::fs::create_dir(&new).map_err(failed)?;
    let mut folders = BTreeSet::from([Path::new("").to_owned()]);
    for path in BTreeSet::from_iter([unignored(&old)?, unignored(&all)?].concat()) {
        // What was a folder may be a link now, and nothing is reached through that.
        let found = path
            .parent()
            .filter(|parent| folders.contains(*parent))
            .and_then(|_| all.join(&path).symlink_metadata().ok());
        match found {
            Some(found) if found.is_dir() => {
                std::fs::create_dir(new.join(&path)).map_err(failed)?;
                folders.insert(path);
            }
            Some(_) => std::fs::hard_link(all.join(&path), new.join(&path)).map_err(failed)?,
            None => {}
        }
    }
    let words = ["diff", "--no-index", "--binary", "--no-prefix", "--no-renames", "--", "a", "b"];
    let diff = plain_git(scratch.path())
        .args(words)
        .output()
        .map_err(|cause| Error::Failed(format!("cannot run git: {cause}")))?;
    if !diff.status.success() && diff.stdout.is_empty() {
        return Err(Error::io(patch, String::from_utf8_lossy(&diff.stderr)));
    }
    write_whole(patch, &diff.stdout).map(|()| !diff.stdout.is_empty())
}

pub fn apply(patch: &Path, dir: &Path) -> Result<()> {
    let whole = std::path::absolute(patch).map_err(|cause| Error::io(patch, cause))?;
    let applied = git::output(plain_git(dir).args(["apply", "--whitespace=nowarn", "--"]).arg(whole));
    applied
        .map(drop)
        .map_err(|cause| Error::io(patch, format!("does not apply, so {} is unchanged. {cause}", dir.display())))
}
