//! The files that made tasks are written from.

use harnest_base::error::{Error, Result};
use include_dir::{Dir, include_dir};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/tasks");

/// Where an image holds the scripts.
pub const HOME: &str = "/opt/repository";

/// One of `templates/tasks/repository`.
pub fn script(name: &str) -> &'static str {
    let file = TEMPLATES.get_file(Path::new("repository").join(name));
    file.and_then(|file| file.contents_utf8()).expect("the script is among the templates")
}

/// Writes a file into a folder that is not in its final place yet. A script may be run.
pub fn put(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let mode = if bytes.as_ref().starts_with(b"#!") { 0o755 } else { 0o644 };
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(path, &bytes)?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode))
    };
    write().map_err(|cause| Error::io(path, cause))
}

pub fn put_scripts(folder: &Path, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| put(&folder.join(name), script(name)))
}

/// How a repository's tests are run.
#[derive(Debug, Clone)]
pub struct Tests {
    pub command: String,
    /// When they are stopped.
    pub seconds: u64,
}

impl Tests {
    /// Writes `run-tests`, and what that reads.
    pub fn put_in(&self, folder: &Path) -> Result<()> {
        put_scripts(folder, &["run-tests", "results.awk"])?;
        put(&folder.join("command"), naming_each_test(&self.command) + "\n")?;
        put(&folder.join("seconds"), format!("{}\n", self.seconds))
    }
}

/// With the flags that make a runner name every test and run them all, for the runners that take none from a variable.
fn naming_each_test(command: &str) -> String {
    let flags = [("-m unittest discover", "-v"), ("-m unittest", "-v"), ("cargo test", "--no-fail-fast")];
    match flags.into_iter().find(|(runner, _)| command.contains(runner)) {
        Some((runner, flag)) if !command.split_whitespace().any(|word| word == flag) => {
            command.replace(runner, &format!("{runner} {flag}"))
        }
        _ => command.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_gets_the_flag_that_it_lacks() {
        for (given, run) in [
            ("python3 -m unittest discover -s t", "python3 -m unittest discover -v -s t"),
            ("cd a && python -m unittest", "cd a && python -m unittest -v"),
            ("cargo test --lib", "cargo test --no-fail-fast --lib"),
            ("cargo test --no-fail-fast", "cargo test --no-fail-fast"),
            ("make check", "make check"),
        ] {
            assert_eq!(naming_each_test(given), run);
        }
    }
}
