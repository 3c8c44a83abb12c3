//! Loads what a config names: specs with their plugins, moves, extractors, models and sandboxes.

use super::config::Config;
use super::db::Db;
use crate::events::Listener;
use crate::plugin::{Configured, Kind, Plugin, Registry, resolve_path};
use crate::spec::Spec;
use crate::task::Task;
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::suggest;
use harnest_gateway::{Models, Recording, Setup, Spent, key_variables};
use harnest_sandbox::{Notes, Sandboxes};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

impl Spec {
    /// Reads a spec's file, such as a study's `best.toml`, for [`Builder::spec`](crate::Builder::spec).
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        let mut spec: Self = files::read_toml(file.as_ref())?;
        spec.resolve_paths(file.as_ref());
        Ok(spec)
    }

    /// A spec names its components from the folder of its own file.
    fn resolve_paths(&mut self, file: &Path) {
        self.plugins_mut().for_each(|uses| resolve_path(uses, file.parent().unwrap_or(Path::new(""))));
    }
}

/// `models` are the names that the spec may use; without them, any name passes.
pub async fn load_harness(file: &Path, registry: &mut Registry, models: Option<&[String]>) -> Result<Arc<ReadySpec>> {
    build_harness(files::read_toml(file)?, file, registry, models).await
}

/// For a spec that `file` holds.
pub async fn build_harness(
    mut spec: Spec,
    file: &Path,
    registry: &mut Registry,
    models: Option<&[String]>,
) -> Result<Arc<ReadySpec>> {
    spec.resolve_paths(file);
    for uses in spec.plugins_mut() {
        registry.load(uses).await.map_err(|error| Error::in_file(file, error))?;
    }
    let harness = ReadySpec::build(spec, registry, models).await.map_err(|problem| Error::in_file(file, problem))?;
    harness.check_tune(registry, models).await.map_err(|problem| Error::in_file(file, problem))?;
    harness.spec.nodes.iter().zip(&harness.nodes).for_each(|(node, configured)| configured.allow_installs(node));
    Ok(Arc::new(harness))
}

pub async fn load_moves(config: &Config, registry: &mut Registry) -> Result<Vec<Configured>> {
    let mut plugins = Vec::new();
    for uses in config.search.moves.iter().flatten() {
        registry.load(uses).await?;
        plugins.push(
            registry
                .get(uses, Kind::Move, None)
                .map_err(|problem| config.problem(format!("search.moves: {problem}")))?,
        );
    }
    if config.search.moves.is_none() {
        plugins.extend(registry.usable(Kind::Move).cloned());
    }
    let names = || registry.all().iter().map(|plugin| plugin.description.name.as_str());
    for (table, name) in [
        ("search.with", config.search.with.keys().collect::<Vec<_>>()),
        ("plugins.withhold", config.plugins.withhold.keys().collect()),
    ] {
        if let Some(name) = name.into_iter().find(|name| names().all(|known| known != *name)) {
            return Err(config.problem(format!("{table} names no plugin `{name}`{}", suggest(name, names()))));
        }
    }
    configure(config, plugins).await
}

pub async fn load_extractors(config: &Config, registry: &Registry) -> Result<Vec<Configured>> {
    configure(config, registry.usable(Kind::Extractor).cloned().collect()).await
}

async fn configure(config: &Config, plugins: Vec<Arc<Plugin>>) -> Result<Vec<Configured>> {
    let mut configured = Vec::new();
    for plugin in plugins {
        let name = plugin.description.name.clone();
        let with = config.search.with.get(&name).cloned().unwrap_or_default();
        let result = Configured::new(plugin, &with).await;
        configured.push(result.map_err(|problem| config.problem(format!("[search.with.{name}]: {problem}")))?);
    }
    Ok(configured)
}

/// The sandboxes for `tasks`, once it is sure that they start.
pub async fn open_sandboxes(config: &Config, tasks: &[Arc<Task>], listener: &Listener) -> Result<Sandboxes> {
    let containers: Vec<_> = tasks.iter().map(|task| &*task.container).collect();
    let mut placement = config.placement.clone();
    placement.withheld = key_variables(config.models.values());
    let mut sandboxes = match containers.is_empty() {
        true => Sandboxes::default(),
        false => Sandboxes::open(&placement, &containers).await.map_err(Error::Failed)?,
    };
    sandboxes.notice.iter().for_each(|notice| listener.note(notice));
    let listener = listener.clone();
    sandboxes.notes = Notes::to(move |text| listener.note(text));
    Ok(sandboxes)
}

/// The config's models, whose calls `db` keeps. Those that will be `called` must be within reach, or be recorded.
pub async fn open_models(
    config: &Config,
    db: &Db,
    recording: Option<Recording>,
    called: &BTreeSet<&str>,
    listener: &Listener,
) -> Result<Models> {
    let is_recorded = |name: &str| {
        let known = recording.as_ref().zip(config.models.get(name));
        known.is_some_and(|(recording, model)| recording.has_calls_to(&model.identity()))
    };
    let live: Vec<&str> = called.iter().copied().filter(|name| !is_recorded(name)).collect();
    let totals = db.call_totals().await?;
    let models = Models::new(Setup {
        configs: config.models.clone(),
        store: Arc::new(db.clone()),
        recording,
        budget: config.total_budget(),
        already_spent: Spent { usd: totals.usd, tokens: totals.tokens },
        is_serving: false,
        on_first_live: listener.on_first_live(),
    })?;
    for name in live {
        models.check_reachable(name).await?;
        let unpriced = config.models.get(name).is_some_and(|model| !model.has_price());
        if unpriced && config.budget.usd.or(config.budget.trial_usd).is_some() {
            listener.note(&format!("[models.{name}] has no price, so the budget in usd does not limit it."));
        }
    }
    Ok(models)
}
