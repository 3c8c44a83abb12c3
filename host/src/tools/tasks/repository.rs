//! What `tasks from-git` and `tasks import` share: their options, and the first start of a repository's image.

use crate::authoring::folder::{self, RepositoryTask};
use crate::authoring::image::{Image, LONGEST_TESTS, Recipe};
use crate::authoring::paths::Runners;
use crate::authoring::probe::{self, Checkout};
use crate::authoring::scripts::Tests;
use crate::events::Listener;
use crate::study::{Config, open_sandboxes};
use crate::task::Task;
use harnest_base::error::{Error, Result};
use harnest_sandbox::Sandboxes;
use std::path::Path;
use std::sync::Arc;

/// Where and how a repository's tests run. Start from the default, and set the fields that you need.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RepositoryOptions {
    /// The command that runs the tests, at the top of the repository.
    pub test: Option<String>,
    /// The Docker image to start from.
    pub image: Option<String>,
    /// A command that installs the dependencies, once.
    pub setup: Option<String>,
    /// Whether the tests and the harness have the network.
    pub network: bool,
    /// The most tasks to make.
    pub max: Option<usize>,
}

impl RepositoryOptions {
    pub(super) fn recipe(&self, test: &str) -> Recipe {
        let setup = self.setup.clone().filter(|setup| !setup.trim().is_empty());
        Recipe { test: test.into(), image: self.image.clone(), setup, network: self.network }
    }

    pub(super) fn max_or(&self, default: usize) -> Result<usize> {
        Some(self.max.unwrap_or(default))
            .filter(|max| *max > 0)
            .ok_or(Error::Input("--max is 0; give 1 or more".into()))
    }
}

/// A task whose workspace is the tree that the set-up ran on, and whose tests are that tree's.
pub struct Newest {
    task: Arc<Task>,
    pub sandboxes: Sandboxes,
}

impl Newest {
    pub async fn open(out: &Path, recipe: &Recipe, image: &Image, tree: &str, listener: &Listener) -> Result<Self> {
        let draft = folder::draft_of(out, "newest");
        let task = RepositoryTask {
            instruction: "Run the tests.",
            about: toml::Table::new(),
            family: None,
            check: None,
            workspace: image.workspace(tree),
            has_network: recipe.network,
            tests: &Tests { command: recipe.test.clone(), seconds: LONGEST_TESTS },
            test_paths: Runners::of(&recipe.test).test_pathspecs(),
            tests_patch: &[],
            must_pass: Vec::new(),
            solution_patch: &[],
        };
        task.write(&draft)?;
        let task = probe::load(&draft)?;
        let sandboxes = open_sandboxes(&Config::default(), std::slice::from_ref(&task), listener).await?;
        listener.note("Preparing the image. The first time, this installs what the tests need, and may take minutes.");
        Ok(Self { task, sandboxes })
    }

    /// Builds the image, unless Docker has it.
    pub async fn start(&self) -> Result<Checkout<'_>> {
        let started = Checkout::start(&self.sandboxes, &self.task).await;
        folder::remove(&self.task.dir)?;
        let advice = "Check --image and --setup, and run the command again.";
        started.map_err(|error| Error::Input(format!("{}\n{advice}", error.cause())))
    }
}

/// What to do about a copy of the repository's `file` in the image.
pub fn advice_on_copy(file: &Path, copy: &str) -> String {
    format!(
        "The image holds the newest {} as {copy}, where an agent could read its solution. Have --setup install only \
         the dependencies, or the project in place, as `pip install -e .` does.",
        file.display()
    )
}
