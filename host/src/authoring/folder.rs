//! Writes the folder of a task that asks for a change to a repository.

use super::scripts::{HOME, Tests, put, put_scripts};
use harnest_base::error::{Error, Result};
use std::path::{Path, PathBuf};
use toml::{Table, Value, toml};

const AGENT_SECONDS: i64 = 3600;
const BUILD_SECONDS: i64 = 3600;
/// What a verifier gets beyond the time of its tests, so that it is never the one to be stopped.
const VERIFIER_SLACK: i64 = 120;

/// Where a task's workspace comes from.
pub enum Workspace {
    /// A tree of the image in a folder that tasks share. The folder is relative to the task.
    Shared { image: PathBuf, tree: String },
    /// A commit of the clone that an image has as its workdir.
    Cloned { image: String, commit: String },
}

pub struct RepositoryTask<'a> {
    pub instruction: &'a str,
    /// For `[metadata]`.
    pub about: Table,
    pub family: Option<&'a str>,
    pub check: Option<String>,
    pub workspace: Workspace,
    pub has_network: bool,
    pub tests: &'a Tests,
    /// The pathspecs of the files that the verifier replaces.
    pub test_paths: Vec<String>,
    pub tests_patch: &'a [u8],
    pub must_pass: Vec<&'a str>,
    pub solution_patch: &'a [u8],
}

impl RepositoryTask<'_> {
    /// Replaces whatever is at `dir`.
    pub fn write(&self, dir: &Path) -> Result<()> {
        remove(dir)?;
        put(&dir.join("instruction.md"), format!("{}\n", self.instruction.trim()))?;
        put(&dir.join("task.toml"), self.config())?;

        let tests = dir.join("tests");
        put_scripts(&tests, &["test.sh"])?;
        self.tests.put_in(&tests)?;
        put(&tests.join("tests.patch"), self.tests_patch)?;
        put(&tests.join("test-paths.txt"), list(self.test_paths.iter().map(String::as_str)))?;
        put(&tests.join(MUST_PASS), list(self.must_pass.iter().copied()))?;
        if !self.solution_patch.is_empty() {
            put_scripts(&dir.join("solution"), &["solve.sh"])?;
            put(&dir.join("solution/solution.patch"), self.solution_patch)?;
        }

        let environment = dir.join("environment");
        match &self.workspace {
            Workspace::Shared { image, .. } => {
                std::os::unix::fs::symlink(image, &environment).map_err(|cause| Error::io(&environment, cause))
            }
            Workspace::Cloned { image, commit } => {
                put_scripts(&environment, &["forget-history", "first-commit"])?;
                let steps = format!("COPY . {HOME}/\nRUN bash {HOME}/forget-history {commit}\n");
                put(&environment.join("Dockerfile"), format!("FROM {image}\nUSER root\n{steps}"))
            }
        }
    }

    fn config(&self) -> String {
        let mut ours = Table::new();
        ours.extend(self.family.map(|family| ("family".into(), family.into())));
        ours.extend(self.check.clone().map(|check| ("check".into(), check.into())));
        ours.insert("offline".into(), Value::from(!self.has_network));
        let mut metadata = self.about.clone();
        metadata.insert("harnest".into(), ours.into());

        let mut environment = toml! { build_timeout_sec = BUILD_SECONDS };
        if let Workspace::Shared { tree, .. } = &self.workspace {
            // Harbor and harnest both run it once, before any agent.
            let command = format!("bash {HOME}/checkout {tree}");
            let checkout = toml! { command = command timeout_sec = 600 retries = 1 };
            environment.insert("healthcheck".into(), checkout.into());
        }
        let verifier_seconds = self.tests.seconds as i64 + VERIFIER_SLACK;
        let config = toml! {
            schema_version = "1.4"
            metadata = metadata
            agent = { timeout_sec = AGENT_SECONDS }
            verifier = { timeout_sec = verifier_seconds }
            environment = environment
        };
        config.to_string()
    }
}

/// In a task's `tests`, the names of those that it is graded on.
pub const MUST_PASS: &str = "must-pass.txt";

fn list<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Removes the folder, if there is one.
pub fn remove(dir: &Path) -> Result<()> {
    if dir.exists() { std::fs::remove_dir_all(dir).map_err(|cause| Error::io(dir, cause)) } else { Ok(()) }
}

/// Where the task `name` is written before it is whole. Being hidden, it is no task of `out`.
pub fn draft_of(out: &Path, name: &str) -> PathBuf {
    out.join(format!("{DRAFT}{name}"))
}

pub const DRAFT: &str = ".draft-";

/// Gives a draft its name.
pub fn publish(out: &Path, name: &str) -> Result<()> {
    std::fs::rename(draft_of(out, name), out.join(name)).map_err(|cause| Error::io(&out.join(name), cause))
}
