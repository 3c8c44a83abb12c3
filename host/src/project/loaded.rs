//! A project with all its input loaded and checked, before anything is spent on it.

use super::inputs::{check_forks, load_study_tasks};
use crate::events::Listener;
use crate::plugin::{Configured, Registry};
use crate::search::{Search, Split};
use crate::study::{Config, Identity, Study, StudySetup, load_harness, load_moves};
use crate::task::Task;
use crate::trial::ReadySpec;
use harnest_base::error::Result;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct LoadedProject {
    pub config: Config,
    pub registry: Registry,
    pub baseline: Arc<ReadySpec>,
    /// The user's own specs, each with the name of its file.
    pub given: Vec<(String, Arc<ReadySpec>)>,
    pub moves: Vec<Configured>,
    pub tasks: Vec<Arc<Task>>,
    pub split: Split,
    pub identity: Identity,
}

impl LoadedProject {
    /// `out` is the folder of its study, if the user names it.
    pub async fn load(config: Config, out: Option<&Path>, listener: &Listener) -> Result<Self> {
        let required = |path: &Option<PathBuf>, line: &str| {
            path.clone().ok_or_else(|| config.problem(format!("add a first line such as {line}")))
        };
        let harness = required(&config.harness, "harness = \"harness.toml\"")?;
        let tasks = required(&config.tasks, "tasks = \"tasks\"")?;

        let models = config.model_names();
        let mut registry = Registry::new(&config.plugins).await?;
        let baseline = load_harness(&harness, &mut registry, Some(&models)).await?;
        check_forks(&baseline, &harness, &config)?;
        let mut given = Vec::new();
        for file in &config.search.candidates {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let candidate = load_harness(file, &mut registry, Some(&models)).await?;
            check_forks(&candidate, file, &config)?;
            given.push((name, candidate));
        }
        let moves = load_moves(&config, &mut registry).await?;
        let tasks = load_study_tasks(&tasks, &config, listener)?;
        let (split, tasks) = (Split::new(&config, &tasks, out).await?, tasks.all);

        let mut identity = Identity::new(&config, &registry, &tasks);
        let (search, holdout) = (&config.search, &config.holdout);
        let searchable = |harness: &ReadySpec| {
            let nodes = harness.spec.nodes.iter();
            let tunes =
                nodes.flat_map(|node| std::iter::once(&node.tune).chain(node.middleware.iter().map(|it| &it.tune)));
            json!([harness.id, tunes.collect::<Vec<_>>()])
        };
        identity.add("the harness", &searchable(&baseline));
        identity.add("search.candidates", &given.iter().map(|(_, harness)| searchable(harness)).collect::<Vec<_>>());
        identity.add("search.moves", &moves.iter().map(|configured| configured.plugin.identity()).collect::<Vec<_>>());
        identity
            .add("[search]", &(search.objective, search.max_cost, search.generations, search.width, search.parents));
        match &search.strategy {
            // A study that began with an earlier search keeps the identity that it was stored under.
            Some(strategy) => identity.add("[search]", &(strategy, search.trials, search.evidence, search.diagnoses)),
            None => {
                identity.add("[search]", &(search.trials, search.evidence, search.diagnoses));
                identity.add("holdout.max_loss", &holdout.max_loss);
            }
        }
        identity.add("review.models", &(&config.review.models, config.review.min_reviewers));
        identity.add("[holdout]", &(holdout.passes(), holdout.margin, &split.names().holdout));
        Ok(Self { config, registry, baseline, given, moves, tasks, split, identity })
    }

    /// Opens its study in `dir`, or one that is not kept.
    pub async fn open_study(&self, dir: Option<&Path>, jobs: usize, listener: &Listener) -> Result<Study> {
        let Self { config, registry, identity, tasks, .. } = self;
        // A move may turn to any of them.
        let models = config.models.keys().map(String::as_str).collect();
        Study::open(StudySetup { config, registry, identity, tasks, dir, models, jobs, listener: listener.clone() })
            .await
    }

    pub fn search<'a>(&'a self, study: &'a Study) -> Search<'a> {
        let (baseline, given, moves) = (self.baseline.clone(), self.given.clone(), self.moves.clone());
        Search { config: &self.config, registry: &self.registry, study, baseline, given, moves, question: None }
    }
}
