//! Opens a study: checks all that can be checked for free, and stores what its trials depend on.

use super::config::Config;
use super::db::Db;
use super::facts;
use super::identity::Identity;
use super::loading::{load_extractors, open_models, open_sandboxes};
use super::replay::Replay;
use super::tracker::Tracker;
use crate::events::Listener;
use crate::plugin::Registry;
use crate::task::{self, Task};
use crate::trial::{Trial, TrialRunner};
use harnest_base::error::{Error, Result};
use harnest_gateway::{Models, Recording};
use harnest_sandbox::{Runner, Sandboxes};
use harnest_stats::{Sample, Unit};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const OPEN_UNDER_HARBOR: &str = "Under Harbor, `offline` tasks have the network, where an agent may find their \
                                 solutions. To cut it, set network_mode = \"no-network\" under their [environment].";

pub struct StudySetup<'a> {
    pub config: &'a Config,
    pub registry: &'a Registry,
    pub identity: &'a Identity,
    pub tasks: &'a [Arc<Task>],
    /// The study's folder; with none, nothing is kept.
    pub dir: Option<&'a Path>,
    /// The models that may be called.
    pub models: BTreeSet<&'a str>,
    pub jobs: usize,
    pub listener: Listener,
}

/// A study that is open for trials.
pub struct Study {
    pub db: Db,
    pub listener: Listener,
    pub tracker: Tracker,
    /// How many trials run at once.
    pub jobs: usize,
    pub(super) runner: Arc<TrialRunner>,
    pub(super) seed: u64,
    /// Under `seconds`, a random number of this study's own.
    pub(super) timing: Option<u64>,
    per_trial: f64,
    /// A trial may take its first attempt from another. In a replay, each runs from its own recorded calls.
    pub(super) shares_attempts: bool,
    /// No trial may run.
    pub(super) stored_only: bool,
    /// There is a list of tasks, so one that hands off is parked and revisited.
    pub(super) revisits: bool,
    /// Stands in for running a trial, in the benchmarks of the search.
    #[cfg(feature = "bench")]
    pub simulation: Option<Arc<dyn Simulation>>,
}

#[cfg(feature = "bench")]
pub trait Simulation: Send + Sync {
    /// Whether the search may try this spec.
    fn allows(&self, harness: &crate::trial::ReadySpec) -> bool;
    fn trial(&self, phase: crate::events::Phase, plan: &crate::trial::Plan) -> Trial;
}

impl Study {
    pub async fn open(setup: StudySetup<'_>) -> Result<Self> {
        let StudySetup { config, registry, identity, tasks, dir, listener, jobs, .. } = setup;
        config.check_unit(&setup.models)?;
        let extractors = load_extractors(config, registry).await?;
        let recording = match config.replay.is_some_and(Replay::calls_no_model) {
            true => Some(Recording::sealed(config.reuse.as_deref())?),
            false => config.reuse.as_deref().map(Recording::open).transpose()?,
        };
        let stored_only = config.replay == Some(Replay::Stored);
        let sandboxes = open_sandboxes(config, if stored_only { &[] } else { tasks }, &listener).await?;

        let db = dir.map_or_else(Db::temporary, Db::create_or_resume)?;
        if let Some(dir) = dir {
            check_identity(&db, dir, identity).await?;
        }
        // A finished study may never need a server.
        let finished = db.fact(facts::FINISHED).await? == Some(true);
        let called = if finished { BTreeSet::new() } else { setup.models };
        let models = open_models(config, &db, recording, &called, &listener).await?;

        if let Some(original) = db.upgrade().await? {
            listener.note(&format!("This study goes on in today's format. {} keeps it as it was.", original.display()));
            db.fact(facts::NOTICES).await?.iter().flatten().for_each(|notice| listener.note(notice));
        }
        if dir.is_some() {
            db.keep_components(registry).await?;
        }
        db.set_fact(facts::IDENTITY, identity).await?;
        describe_project(&db, config, registry).await?;
        let timing = db.fact(facts::TIMING).await?.or(config.replay.and_then(Replay::timing));
        let timing = timing.or_else(|| (config.unit() == Unit::Seconds).then(rand::random));
        if let Some(salt) = timing {
            db.set_fact(facts::TIMING, &salt).await?;
        }
        tracing::info!(?dir, tasks = tasks.len(), jobs, "opened the study");
        let models = Arc::new(models);
        let runner = TrialRunner {
            models,
            sandboxes,
            extractors,
            unit: config.unit(),
            trial_usd: config.budget.trial_usd,
            reward_key: config.reward_key.clone(),
            references: Default::default(),
        };
        let study = Self {
            db,
            listener,
            tracker: Tracker::default(),
            jobs,
            runner: Arc::new(runner),
            seed: config.seed,
            timing,
            per_trial: config.search.per_trial,
            shares_attempts: config.replay.is_none_or(|replay| replay == Replay::Live),
            stored_only,
            revisits: tasks.len() > 1,
            #[cfg(feature = "bench")]
            simulation: None,
        };
        if config.placement.runner != Runner::Local && tasks.iter().any(|task| task.is_open_under_harbor) {
            study.take_notice([OPEN_UNDER_HARBOR.to_owned()].iter()).await?;
        }
        Ok(study)
    }

    pub fn models(&self) -> &Arc<Models> {
        &self.runner.models
    }

    pub fn sandboxes(&self) -> &Sandboxes {
        &self.runner.sandboxes
    }

    pub fn samples<'a>(&self, trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Sample> {
        trials.into_iter().map(|trial| trial.sample(self.runner.unit, self.per_trial)).collect()
    }
}

/// Results are resumed only under the identity that they were made with.
async fn check_identity(db: &Db, dir: &Path, identity: &Identity) -> Result<()> {
    match db.fact(facts::IDENTITY).await? {
        Some(earlier) if earlier != *identity && db.has_results().await? => {
            let changes = identity.changes_from(&earlier);
            let fix = "undo the change to resume, or choose a new --out";
            Err(Error::in_file(dir, format!("holds results from before a change ({changes}); {fix}")))
        }
        _ => Ok(()),
    }
}

/// Stores what a report, a bundle and `plugin try` need of the project, since they load none of it.
async fn describe_project(db: &Db, config: &Config, registry: &Registry) -> Result<()> {
    let plugins = registry.all().iter();
    let digests = plugins.clone().map(|plugin| (plugin.uses.clone(), plugin.digest().to_owned())).collect();
    let descriptions = plugins.map(|plugin| (plugin.uses.clone(), plugin.description.clone())).collect();
    let place = |tasks: &Option<PathBuf>| {
        let found = tasks.as_deref().and_then(|tasks| match task::is_remote(tasks) {
            true => Some(task::pinned(tasks)),
            false => std::path::absolute(tasks).ok(),
        });
        found.map(|tasks| tasks.to_string_lossy().into_owned())
    };
    db.set_fact(facts::CONFIG, &config.clone().without_secrets()).await?;
    db.set_fact(facts::UNIT, &config.unit()).await?;
    db.set_fact(facts::PLUGINS, &digests).await?;
    db.set_fact(facts::VERSION, &env!("CARGO_PKG_VERSION").into()).await?;
    db.set_fact(facts::DESCRIPTIONS, &descriptions).await?;
    db.set_fact(facts::CAN_FORK, &config.placement.can_fork()).await?;
    db.set_fact(facts::SEARCH_TASKS, &place(&config.search.tasks)).await?;
    db.set_fact(facts::TASKS, &place(&config.tasks)).await
}
