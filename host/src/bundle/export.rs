//! Writes a bundle from a study and the project that it ran on.

use super::manifest::{Digests, FORMAT, Manifest, digest_of_lines, first_method};
use super::plugins::Plugins;
use super::{FACTS, TASKS, tasks, trials};
use crate::error::{Error, Result};
use crate::files::{write_whole, write_whole_with};
use crate::report::{self, BEST_FILE, CALLS_FILE, JSON_FILE, MARKDOWN_FILE};
use crate::search::{Ledger, Outcome};
use crate::study::{CONFIG_FILE, Config, Db, Identity};
use crate::task::Task;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;

#[derive(Serialize)]
pub struct Exported {
    pub tasks: usize,
    pub trials: usize,
    pub calls: u64,
    pub plugins: usize,
}

/// Writes to `dir`, which must be new or empty. `tasks` are the project's as they are now.
pub async fn export(db: &Db, outcome: Outcome, tasks: Vec<Arc<Task>>, dir: &Path) -> Result<Exported> {
    if dir.symlink_metadata().is_ok() && !dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::in_file(dir, "is not an empty folder, and export overwrites nothing; choose another --out"));
    }
    let existed = dir.exists();
    let exported = write(db, outcome, tasks, dir).await;
    // So that the same command can be tried again.
    if exported.is_err() && std::fs::remove_dir_all(dir).is_ok() && existed {
        drop(std::fs::create_dir(dir));
    }
    exported
}

async fn write(db: &Db, mut outcome: Outcome, mut tasks: Vec<Arc<Task>>, dir: &Path) -> Result<Exported> {
    let identity: Identity = db.required_fact("identity").await?;
    let names = outcome.split.search.iter().chain(&outcome.split.holdout);
    let digest = |name: &String| (name.clone(), identity.part(&format!("task `{name}`")).unwrap_or_default());
    let digests: Digests = names.map(digest).collect();
    tasks.retain(|task| digests.contains_key(&task.name));
    if let Some(change) = tasks::first_change(&digests, &tasks) {
        return Err(Error::Input(format!(
            "{change} since the study ran; name the tasks as they were with --tasks DIR"
        )));
    }
    let plugins = Plugins::of(db).await?;
    for candidate in &mut outcome.search.candidates {
        candidate.spec.plugins_mut().for_each(|uses| plugins.relocate(uses));
        plugins.relocate_in(&mut candidate.reason);
    }
    outcome.search.notes.iter_mut().for_each(|note| plugins.relocate_in(note));

    write_project(dir, db.required_fact::<Config>("config").await?.without_secrets(), &identity, &outcome, &plugins)?;
    let mut empty_folders = Vec::new();
    for task in &tasks {
        empty_folders.extend(tasks::copy(task, dir)?);
    }
    let trials = trials::write(dir, db, &outcome).await?;
    write_facts(dir, db).await?;
    db.export_calls(&dir.join(CALLS_FILE)).await?;
    report::write_texts(dir, &outcome)?;

    let records = [CALLS_FILE, FACTS, trials::JSON_FILE, trials::CSV_FILE, JSON_FILE, MARKDOWN_FILE, BEST_FILE];
    let files = records.iter().map(|file| Ok((file.to_string(), digest_of_lines(&dir.join(file))?)));
    let manifest = Manifest {
        format: FORMAT,
        harnest: db.required_fact("version").await?,
        timing: db.fact("timing").await?,
        files: files.collect::<Result<_>>()?,
        built_ins: plugins.built_ins(),
        built_in_files: plugins.digests(true),
        method: db.fact("method").await?.unwrap_or_else(first_method),
        plugins: plugins.digests(false),
        tasks: digests,
        images: db.fact("images").await?.unwrap_or_default(),
        empty_folders,
    };
    // Last, so that a folder left half written is no bundle.
    manifest.write(dir)?;
    let calls = db.call_totals().await?;
    Ok(Exported { tasks: tasks.len(), trials, calls: calls.paid + calls.recorded, plugins: manifest.plugins.len() })
}

/// The config, with every default spelled out, and all that it names but the tasks and the recording.
fn write_project(
    dir: &Path,
    mut config: Config,
    identity: &Identity,
    outcome: &Outcome,
    plugins: &Plugins,
) -> Result<()> {
    let write_spec = |file: String, id: &str| {
        report::write_spec(&dir.join(&file), outcome, id, "As the study ran it").map(|()| file.into())
    };
    config.harness = Some(write_spec("harness.toml".into(), &outcome.search.baseline)?);
    let given: Vec<(String, IgnoredAny)> = identity.part("search.candidates").unwrap_or_default();
    config.search.candidates =
        given.iter().map(|(id, _)| write_spec(format!("candidates/{id}.toml"), id)).collect::<Result<_>>()?;
    // Pinned, since a later release may have more moves.
    let moves: Vec<String> = identity.part("search.moves").unwrap_or_default();
    let moves = config.search.moves.get_or_insert(moves.iter().map(|identity| plugins.named(identity)).collect());
    moves.iter_mut().chain(&mut config.plugins.load).for_each(|uses| plugins.relocate(uses));
    plugins.copy(dir)?;

    (config.tasks, config.reuse, config.holdout.tasks) = (Some(TASKS.into()), Some(CALLS_FILE.into()), None);
    config.select = Default::default();
    // Commands for this machine, which no study runs.
    (config.review.programs, config.review.validate) = Default::default();
    config.file = dir.join(CONFIG_FILE);
    write_whole(&config.file, toml::to_string(&config).map_err(|cause| Error::io(&config.file, cause))?)?;
    Ledger::start(&config, &outcome.split)?;

    // A task is the same only if git leaves out none of its files, and changes no line end.
    write_whole(&dir.join(".gitignore"), "!*\n/studies\n")?;
    write_whole(&dir.join(".gitattributes"), "* -text\n")
}

/// The evidence that moves got, which stands in for the traces, and the rungs that the budget allowed.
async fn write_facts(dir: &Path, db: &Db) -> Result<()> {
    let mut facts = db.facts_under::<Value>("afford/").await?;
    facts.extend(db.facts_under("told/").await?);
    write_whole_with(&dir.join(FACTS), |file| facts.iter().try_for_each(|fact| writeln!(file, "{}", json!(fact))))
}
