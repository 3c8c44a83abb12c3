//! Writes a bundle from a study and the project that it ran on.

use super::files::{FACTS, TASKS};
use super::manifest::{Digests, FORMAT, Manifest, digest_of_lines, first_method};
use super::plugins::Plugins;
use super::{quotes, tasks, trials};
use crate::report::{self, BEST_FILE, BEST_QUALITY_FILE, CALLS_FILE, Components, JSON_FILE, MARKDOWN_FILE, PAGE_FILE};
use crate::search::{self, Ledger, Outcome};
use crate::study::{CONFIG_FILE, Config, Db, Identity, facts};
use crate::task::{self, Access, Task};
use harnest_base::error::{Error, Result};
use harnest_base::files::{write_whole, write_whole_with};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

const RECORDS: [&str; 8] =
    [CALLS_FILE, FACTS, trials::JSON_FILE, trials::CSV_FILE, JSON_FILE, MARKDOWN_FILE, BEST_FILE, BEST_QUALITY_FILE];

pub struct Request<'a> {
    /// The study's folder, canonical.
    pub study: &'a Path,
    /// The bundle's folder, which must be new or empty.
    pub dir: &'a Path,
    /// Leave out the tasks, and every prompt and reply.
    pub redacted: bool,
}

#[derive(Serialize)]
pub struct Exported {
    pub tasks: usize,
    pub trials: usize,
    pub calls: u64,
    pub plugins: usize,
    /// By their paths in the bundle.
    pub left_out: Vec<String>,
    /// A file that is left out, for whose sake the calls are too.
    pub quoted: Option<String>,
    pub gate_only: bool,
    /// A sandbox had something that is left out.
    #[serde(skip)]
    pub may_differ: bool,
}

/// `tasks` are the project's as they are now.
pub async fn export(db: &Db, outcome: Outcome, tasks: Vec<Arc<Task>>, request: Request<'_>) -> Result<Exported> {
    let dir = request.dir;
    if dir.symlink_metadata().is_ok() && !dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::in_file(dir, "is not an empty folder, and export overwrites nothing; choose another --out"));
    }
    let existed = dir.exists();
    let exported = write(db, outcome, tasks, request).await;
    // So that the same command can be tried again.
    if exported.is_err() && std::fs::remove_dir_all(dir).is_ok() && existed {
        drop(std::fs::create_dir(dir));
    }
    exported
}

async fn write(db: &Db, mut outcome: Outcome, mut tasks: Vec<Arc<Task>>, request: Request<'_>) -> Result<Exported> {
    let Request { study, dir, redacted } = request;
    let identity = db.required_fact(facts::IDENTITY).await?;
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

    write_project(dir, db.required_fact(facts::CONFIG).await?.without_secrets(), &identity, &outcome, &plugins)?;
    let mut copied = tasks::Copied::default();
    tasks.iter().filter(|_| !redacted).try_for_each(|task| copied.add(task, study, dir))?;
    let mut trials = write_records(dir, db, &mut outcome, &plugins.components(), redacted).await?;
    // The specs stay in any case.
    let texts = [CALLS_FILE, FACTS, trials::JSON_FILE, JSON_FILE, MARKDOWN_FILE].map(|file| dir.join(file));
    let quoted = if redacted { None } else { quotes::first(&copied.withheld, dir, &texts)? };
    if quoted.is_some() {
        trials = write_records(dir, db, &mut outcome, &plugins.components(), true).await?;
    }
    let has_calls = !redacted && quoted.is_none();
    // A trace has what commands printed, which may be a withheld file that no model call quotes.
    report::write_page(&dir.join(PAGE_FILE), &outcome, db, has_calls && copied.withheld.is_empty()).await?;
    let mut absent = Vec::from_iter(copied.absent.iter().map(|path| path.to_string_lossy().into_owned()));
    absent.extend(redacted.then(|| TASKS.into()));
    absent.extend([CALLS_FILE, FACTS].into_iter().filter(|_| !has_calls).map(String::from));
    let kept = if copied.absent.is_empty() { Some(digests.clone()) } else { digests_of_copies(dir, &digests) };

    let records = RECORDS.iter().filter(|file| dir.join(file).exists());
    let files = records.map(|file| Ok((file.to_string(), digest_of_lines(&dir.join(file))?)));
    let manifest = Manifest {
        format: FORMAT,
        harnest: db.required_fact(facts::VERSION).await?,
        timing: db.fact(facts::TIMING).await?,
        files: files.collect::<Result<_>>()?,
        built_ins: plugins.built_ins(),
        built_in_files: plugins.digests(true),
        method: db.fact(search::facts::METHOD).await?.unwrap_or_else(first_method),
        plugins: plugins.digests(false),
        gate_only: !has_calls || kept.is_none(),
        tasks: kept.unwrap_or(digests),
        starter_tasks: false,
        images: db.fact(facts::IMAGES).await?.unwrap_or_default(),
        empty_folders: copied.empty_folders,
        absent,
    };
    // Last, so that a folder left half written is no bundle.
    manifest.write(dir)?;
    let calls = db.call_totals().await?;
    Ok(Exported {
        tasks: if redacted { 0 } else { tasks.len() },
        trials,
        calls: if has_calls { calls.paid + calls.recorded } else { 0 },
        plugins: manifest.plugins.len(),
        left_out: manifest.absent,
        quoted: quoted.map(|file| file.to_string_lossy().into()),
        gate_only: manifest.gate_only,
        may_differ: !copied.withheld.is_empty(),
    })
}

/// Of the bundle's own tasks. None if one of those `wanted` is no task without what was left out.
fn digests_of_copies(dir: &Path, wanted: &Digests) -> Option<Digests> {
    let copies = task::load(&dir.join(TASKS), &Default::default(), &Access::reading(), |_| None).ok()?.tasks;
    let digests = Digests::from_iter(copies.iter().map(|task| (task.name.clone(), task.digest.clone())));
    digests.keys().eq(wanted.keys()).then_some(digests)
}

/// Returns the number of trials. What is `redacted` holds no text that a model, a task or a command wrote, but the specs.
async fn write_records(
    dir: &Path,
    db: &Db,
    outcome: &mut Outcome,
    components: &Components,
    redacted: bool,
) -> Result<usize> {
    if redacted {
        for candidate in &mut outcome.search.candidates {
            (candidate.reason, candidate.evidence) = (candidate.by_move.clone().unwrap_or_default(), None);
        }
        (outcome.search.notes, outcome.notices) = Default::default();
        for file in [CALLS_FILE, FACTS].map(|file| dir.join(file)).iter().filter(|file| file.exists()) {
            std::fs::remove_file(file).map_err(|cause| Error::io(file, cause))?;
        }
    } else {
        write_facts(dir, db).await?;
        db.export_calls(&dir.join(CALLS_FILE)).await?;
    }
    report::write_texts(dir, outcome, components)?;
    trials::write(dir, db, outcome, redacted).await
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
        let spec = plugins.components().pin(&report::spec_of(outcome, id)?.spec, file.matches('/').count());
        report::write_spec(&dir.join(&file), outcome, &spec, &format!("As the study ran it ({id})"))
            .map(|()| file.into())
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
    (config.select, config.search.tasks, config.search.strategy) = Default::default();
    (config.search.cost, config.holdout.repeats) = (Some(outcome.unit), Some(config.holdout.passes()));
    // Commands for this machine, which no study runs.
    (config.review.programs, config.review.validate) = Default::default();
    config.file = dir.join(CONFIG_FILE);
    write_whole(&config.file, toml::to_string(&config).map_err(|cause| Error::at(&config.file, cause))?)?;
    Ledger::start(&config, &outcome.split)?;

    // A task is the same only if git leaves out none of its files, and changes no line end.
    write_whole(&dir.join(".gitignore"), "!*\n/studies\n")?;
    write_whole(&dir.join(".gitattributes"), "* -text\n")
}

/// The evidence that moves got, which stands in for the traces, and the rounds that the budget allowed.
async fn write_facts(dir: &Path, db: &Db) -> Result<()> {
    let facts = search::facts::for_replay(db).await?;
    write_whole_with(&dir.join(FACTS), |file| facts.iter().try_for_each(|fact| writeln!(file, "{}", json!(fact))))
}
