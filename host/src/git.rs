//! Runs the user's git.

use harnest_base::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Git sets these for a hook, and they would turn every git command under it to that repository.
pub const VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

pub fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir).args(["--literal-pathspecs", "-c", "core.quotepath=false"]).stdin(Stdio::null());
    for name in VARIABLES {
        git.env_remove(name);
    }
    git
}

/// What it prints, if it succeeds.
pub fn output(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().map_err(|cause| Error::Failed(format!("cannot run git: {cause}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Failed(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

pub fn git<S: AsRef<OsStr>>(dir: &Path, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
    output(command(dir).args(args))
}

/// The names in a list that git printed under `-z`.
pub fn names(list: &[u8]) -> impl Iterator<Item = OsString> {
    list.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).into())
}

/// As [`command`], as if `dir` were in no repository, and with none of the user's settings.
pub fn plain(dir: &Path) -> Command {
    let mut git = command(dir);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH")
    {
        git.env_remove(name);
    }
    git.envs([("GIT_DIR", "/dev/null"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    git
}
