//! What a move would propose in a study. It only reads the study.

use super::dry_call::{NO_MODEL, has_model, prepare};
use super::find::load;
use super::try_middleware::{best_without, try_middleware};
use super::words::{describe_proposal, labelled};
use crate::events::Listener;
use crate::plugin::{Configured, Kind, Registry};
use crate::project::Options;
use crate::report::Printout;
use crate::search::{self, Admission, Novelty, Preview, SearchTasks, Subject};
use crate::spec::{MiddlewareSpec, Settings};
use crate::study::{Config, Db, facts};
use crate::task::{self, Access};
use crate::trial::configure_middleware;
use harnest_base::error::{Error, Result};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

/// `harnest plugin try`: what the move `uses` would propose in a study, judged as the search would. No trial runs.
/// If `uses` is middleware, it gives an estimate of the bill with that, from the study's recorded calls.
///
/// It edits the spec whose id starts with `spec`, or else the best. It gets the settings `with`, and a model only if
/// the options name one. If the study's tasks have moved, the options' `tasks` name them.
pub async fn try_move(
    uses: &str,
    study: impl AsRef<Path>,
    spec: Option<&str>,
    with: &Settings,
    options: &Options,
) -> Result<Printout> {
    let db = Db::open(study.as_ref())?;
    let subject = Subject::stored(&db, spec).await.map_err(|error| match error {
        Error::Input(problem) => Error::in_file(study.as_ref(), problem),
        other => other,
    })?;
    let mut config: Config = db.fact(facts::CONFIG).await?.unwrap_or_default();
    config.plugins.load.clear();
    (config.search.strategy, config.search.cost) = (None, db.fact(facts::UNIT).await?);
    let own_models = config.models.clone();
    // The study may be someone else's, and must not choose where a key is sent.
    config.models.values_mut().for_each(|model| *model = Default::default());
    let mut registry = Registry::new(&config.plugins).await?;
    let uses = load(&mut registry, uses).await?;
    if registry.named(&uses).iter().all(|plugin| plugin.description.kind == Kind::Middleware) {
        let subject = best_without(&uses, &db).await?.filter(|_| spec.is_none()).unwrap_or(subject);
        let given = MiddlewareSpec { uses, digest: None, with: with.clone(), tune: BTreeMap::new() };
        let middleware = configure_middleware(&given, &registry, Some(&config.model_names())).await;
        return try_middleware(middleware.map_err(Error::Input)?, &db, &subject, own_models).await;
    }

    let models = prepare(&mut config, options)?;
    // A move gets the limits that go with its model.
    let mut registry = Registry::new(&config.plugins).await?;
    registry.load(&uses).await?;
    let plugin = registry.get(&uses, Kind::Move, None).map_err(Error::Input)?;
    load_catalog(&mut registry, db.fact(facts::PLUGINS).await?.unwrap_or_default(), &options.listener).await;
    let mut settings = config.search.with.get(plugin.name()).cloned().unwrap_or_default();
    settings.extend(with.clone());
    let mover = Configured::new(plugin, &settings).await.map_err(Error::Input)?;

    let can_fork = db.fact(facts::CAN_FORK).await?.unwrap_or(true);
    let tasks = search_tasks(&db, &config, options).await?;
    let admission = Admission::new(&registry, config.model_names(), can_fork, tasks.as_ref());
    let Preview { proposed, step } = subject.preview(&mover, &config, &admission, models).await?;
    let name = mover.plugin.name();
    let error = proposed.as_ref().err().map(|error| match step.passed_call_limit && !has_model(options) {
        true => format!("`{name}` proposed nothing: {NO_MODEL}"),
        false => error.clone(),
    });
    let proposed = proposed.unwrap_or_default();

    let Subject { id, evidence, .. } = &subject;
    let count = |status| proposed.iter().filter(|candidate| candidate.status == status).count();
    let mut lines = vec![format!(
        "`{name}` on the spec {id}, from its {} search trials: {} new, {} duplicate, {} invalid.",
        evidence["trials"],
        count(Novelty::New),
        count(Novelty::Duplicate),
        count(Novelty::Invalid)
    )];
    lines.extend(step.log.iter().map(|line| labelled("log", line)));
    lines.extend(describe_proposal(&subject.spec, &proposed));
    let json = json!({
        "move": name, "spec": id, "evidence": evidence, "candidates": proposed, "log": step.log, "error": error,
    });
    Ok(Printout::new(lines.join("\n"), json).failing(error.map(Error::Input)))
}

/// The tasks that the study searched on, of which a proposal may give nothing away. None, with a note, if they are gone.
async fn search_tasks(db: &Db, config: &Config, options: &Options) -> Result<Option<SearchTasks>> {
    let split = db.required_fact(search::facts::SPLIT).await?;
    let apart = db.fact(facts::SEARCH_TASKS).await?.flatten();
    let selection = if apart.is_some() { Default::default() } else { config.select.clone() };
    let read = |dir: &Path| {
        let tasks = task::load(dir, &selection, &Access::reading(), |_| None)?.tasks;
        match split.search.iter().find(|name| tasks.iter().all(|task| task.name != **name)) {
            Some(name) => Err(Error::in_file(dir, format!("has no task `{name}`, which the study searched on"))),
            None => Ok(SearchTasks::of(&tasks, config.seed, &split)),
        }
    };
    if let Some(dir) = &options.tasks {
        return read(dir).map(Some);
    }
    let recorded = apart.or(db.fact(facts::TASKS).await?.flatten()).unwrap_or("tasks".into());
    // Nor may someone else's study choose a server for us to fetch from.
    let found = match task::is_remote(Path::new(&recorded)) {
        true => Err(Error::Input(format!("its tasks are at {recorded}"))),
        false => read(Path::new(&recorded)),
    };
    let unchecked = |cause: &Error| {
        options.listener.note(&format!(
            "A search refuses a spec that copies a task's name or answer, and that is not checked here: {cause}. \
             To check it, name the study's tasks with --tasks."
        ));
    };
    Ok(found.inspect_err(unchecked).ok())
}

/// Loads the files that the study used, as far as they are still there. `digests` are by `uses`.
async fn load_catalog(registry: &mut Registry, digests: BTreeMap<String, String>, listener: &Listener) {
    for (uses, digest) in digests {
        if let Err(error) = registry.load(&uses).await {
            listener.note(&format!("A plugin of the study is left out, so specs that use it are invalid: {error}"));
        }
        let in_specs = |kind| matches!(kind, Kind::Node | Kind::Policy | Kind::Middleware);
        let named = registry.named(&uses);
        if named.iter().any(|plugin| !plugin.built_in && in_specs(plugin.description.kind) && plugin.digest() != digest)
        {
            listener.note(&format!("{uses} has changed since the study, so specs that use it count as new."));
        }
    }
}
