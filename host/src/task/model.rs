//! A task as it is held once it is loaded.

use super::folder::{self, File};
use super::offers::Offers;
use crate::reward::Rewards;
use harnest_base::secrets::Secrets;
use harnest_sandbox::container::{Container, Healthcheck};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The verifier's script, in `tests/`.
pub(super) const VERIFIER_SCRIPT: &str = "test.sh";
/// The same in the older format.
pub(super) const RUN_TESTS: &str = "run-tests.sh";
/// The reference solution's script, in `solution/`.
pub const SOLUTION_SCRIPT: &str = "solve.sh";

#[derive(Debug, Clone, Default)]
pub struct Task {
    pub name: String,
    pub dir: PathBuf,
    /// Related tasks share a family. A task that names none is a family of its own.
    pub family: String,
    pub category: Option<String>,
    pub difficulty: Option<String>,
    /// A command that the harness may run, weaker than the verifier.
    pub check: Option<String>,
    /// Covers the content, but neither the folder's name nor the files' modes.
    pub digest: String,
    /// Covers only the instruction, environment and tests: a copy under another name or timeout has the same one.
    pub content: String,
    /// A digest of which files are executable, if any is but the scripts that are always run.
    pub modes: Option<String>,
    /// That of its first step.
    pub container: Arc<Container>,
    /// Its files are those that no image brings.
    pub environment: Part,
    pub offers: Offers,
    pub grading: Grading,
    /// Which of several rewards counts, if the task says.
    pub reward_key: Option<String>,
    /// Never empty. A task that lists none has one with no name.
    pub steps: Vec<Step>,
    /// The last step that ran gives the reward, and not the mean of all that did.
    pub last_step_counts: bool,
    /// It is `offline`, which Harbor does not know of.
    pub is_open_under_harbor: bool,
    /// How its files were changed on the way in, and what else its user should know.
    pub notes: Vec<String>,
}

/// One instruction, and the verifier that follows it. A task's steps share their sandbox.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub name: Option<String>,
    pub instruction: String,
    pub agent_timeout: Option<Duration>,
    pub verifier_timeout: Duration,
    pub container: Arc<Container>,
    /// They join the workspace before the step.
    pub files: Vec<File>,
    pub healthcheck: Option<Healthcheck>,
    /// Of tests that a separate verifier's image holds, only the small files, in which to look for answers.
    pub tests: Part,
    pub solution: Option<Part>,
    /// With any reward below its value here, no later step runs.
    pub min_rewards: Rewards,
}

/// Where the reward comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Grading {
    RewardFile,
    Pytest,
    /// Real work, which no verifier of ours follows.
    #[default]
    None,
}

/// One of a task's folders, with the variables that go with it.
#[derive(Debug, Clone, Default)]
pub struct Part {
    /// Sorted by name, each folder before its contents.
    pub files: Vec<File>,
    pub env: BTreeMap<String, String>,
}

impl Task {
    /// Work outside a benchmark, on a folder with these files if there is one.
    pub fn unverified(
        folder: Option<(&Path, Vec<File>)>,
        instruction: String,
        check: Option<String>,
        image: Option<String>,
    ) -> Self {
        let (dir, files) = folder.unwrap_or((Path::new("."), Vec::new()));
        let digest = folder::digest(
            &[&instruction, check.as_deref().unwrap_or_default(), image.as_deref().unwrap_or_default()],
            &[&files],
        );
        let container = Arc::new(Container {
            portable: image.is_none(),
            image,
            workdir: Some("/app".into()),
            ..Container::default()
        });
        Self {
            name: "workspace".into(),
            dir: dir.into(),
            family: "workspace".into(),
            check,
            content: digest.clone(),
            digest,
            steps: vec![Step { instruction, container: container.clone(), ..Step::default() }],
            container,
            ..Self::default()
        }
    }

    /// Those of all its steps.
    pub fn instruction(&self) -> String {
        Vec::from_iter(self.steps.iter().map(|step| step.instruction.as_str())).join("\n\n")
    }

    /// What it got from the host, each under the name that its commands know it by.
    pub fn secrets(&self) -> Secrets {
        let passed = &self.container.variables.passed;
        let own = self.environment.env.iter().filter(|(_, value)| passed.values().any(|passed| passed == *value));
        Secrets::new(own.chain(passed))
    }

    /// The one among a step's `tests` to run.
    pub fn verifier_script(&self) -> &'static str {
        if self.grading == Grading::Pytest { RUN_TESTS } else { VERIFIER_SCRIPT }
    }
}
