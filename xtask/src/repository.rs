//! Where the repository is, and how a chore runs programs in it.

use anyhow::Result;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;
use xshell::{Cmd, Shell};

/// What `cargo run` tells xtask of its own package.
const OWN_VARIABLES: [&str; 2] = ["CARGO_MANIFEST_", "CARGO_PKG_"];

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}

/// A shell whose commands run in `dir`.
pub fn shell_in(dir: &Path) -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(dir);
    Ok(sh)
}

/// For a command that starts cargo. Some build scripts watch these variables, so they would all run again.
pub fn without_own_variables(command: Cmd<'_>) -> Cmd<'_> {
    without_variables(command, &OWN_VARIABLES)
}

/// Withholds from `command` each variable whose name starts with one of `prefixes`.
pub fn without_variables<'a>(command: Cmd<'a>, prefixes: &[&str]) -> Cmd<'a> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))).fold(command, Cmd::env_remove)
}

/// Every file of that name under `dir`, in a fixed order.
pub fn files_named(name: &str, dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries.into_iter().filter(|entry| entry.file_name() == name).map(|entry| entry.into_path()).collect())
}
