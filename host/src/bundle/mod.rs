//! A finished study as a folder of text that sits well in git, and from which anyone can run it again.
//!
//! A bundle is a project (config, specs, plugins, tasks, recording) with the study's trials and outcome beside it.

mod difference;
mod export;
mod manifest;
mod plugins;
mod tasks;
mod trials;

pub use difference::{between_outcomes, between_trials};
pub use export::export;
pub use trials::Stored;

use crate::error::{Error, Result};
use crate::files;
use crate::plugin::{Registry, resolve_path};
use crate::report::JSON_FILE;
use crate::search::Outcome;
use crate::study::{CONFIG_FILE, Config, Db};
use crate::task::Task;
use manifest::Manifest;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const TASKS: &str = "tasks";
/// What the search learned or decided that its trials do not hold: a name and a value on each line.
const FACTS: &str = "search.jsonl";
const MAX_JSON_BYTES: u64 = 1 << 30;

pub struct Bundle {
    dir: PathBuf,
    manifest: Manifest,
    /// As it was exported, with its plugins' paths resolved.
    pub outcome: Outcome,
}

impl Bundle {
    pub fn open(dir: &Path) -> Result<Self> {
        let manifest = Manifest::read(dir)?;
        let mut outcome: Outcome = read_json(&dir.join(JSON_FILE))?;
        for uses in outcome.search.candidates.iter_mut().flat_map(|candidate| candidate.spec.plugins_mut()) {
            resolve_path(uses, dir);
        }
        tasks::restore_empty_folders(dir, &manifest.empty_folders)?;
        Ok(Self { dir: dir.into(), manifest, outcome })
    }

    pub fn config(&self) -> Result<Config> {
        Config::read(&self.dir.join(CONFIG_FILE))
    }

    /// Under `seconds`, the random number that went into the seeds of the gate.
    pub fn timing(&self) -> Option<u64> {
        self.manifest.timing
    }

    /// The first task or plugin that is not as it was exported.
    pub fn changed_input(&self, tasks: &[Arc<Task>]) -> Result<Option<String>> {
        let task = tasks::first_change(&self.manifest.tasks, tasks);
        Ok(task.or(manifest::first_change(&self.dir, &self.manifest.plugins, manifest::digest_of_bytes)?))
    }

    /// The first file of calls or results that is not as it was exported.
    pub fn changed_record(&self) -> Result<Option<String>> {
        manifest::first_change(&self.dir, &self.manifest.files, manifest::digest_of_lines)
    }

    /// Takes out the built-ins that the study did not have, so that no move proposes them.
    /// If the others are not the study's own, says so.
    pub fn match_built_ins(&self, registry: &mut Registry) -> Option<String> {
        let Manifest { built_ins, harnest, .. } = &self.manifest;
        registry.retain(|plugin| !plugin.built_in || built_ins.contains_key(plugin.name()));
        let same = |name: &str, digest: &str| registry.named(name).iter().any(|plugin| plugin.digest() == digest);
        let rebuilt = built_ins.iter().filter(|(name, digest)| !same(name, digest)).count();
        (rebuilt > 0).then(|| {
            format!(
                "{rebuilt} of the {} built-in plugins have other digests here than in the harnest {harnest} that ran \
                 the study. The results are compared all the same.",
                built_ins.len()
            )
        })
    }

    /// In the order of the ranking, each spec's together.
    pub fn trials(&self) -> Result<impl Iterator<Item = Result<Stored>> + use<>> {
        read_lines(&self.dir.join(trials::JSON_FILE))
    }

    /// The first trial on which the two files of trials disagree.
    pub fn changed_table(&self) -> Result<Option<String>> {
        trials::first_change(&self.dir.join(trials::CSV_FILE), self.trials()?)
    }

    /// Fills a study with the search's facts and the trials that are `wanted`.
    pub async fn unpack(&self, db: &Db, wanted: impl Fn(&Stored) -> bool) -> Result<()> {
        for fact in read_lines::<(String, Value)>(&self.dir.join(FACTS))? {
            let (name, value) = fact?;
            db.set_fact(&name, &value).await?;
        }
        if let Some(tested) = &self.outcome.gate {
            db.set_fact("query", &tested.query).await?;
        }
        for stored in self.trials()? {
            if let Some(stored) = Some(stored?).filter(&wanted) {
                db.put_trial(&stored.key(), &stored.trial).await?;
            }
        }
        Ok(())
    }
}

const RESTORE: &str = "restore it from version control, or export the study again";

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path, MAX_JSON_BYTES)?)
        .map_err(|cause| Error::in_file(path, format!("{cause}; {RESTORE}")))
}

/// The lines that hold anything, each with its number, however an editor saved them.
fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(usize, String)>> + use<>> {
    let unreadable = |path: &Path, cause| Error::in_file(path, format!("cannot be read: {cause}; {RESTORE}"));
    let file = std::fs::File::open(path).map_err(|cause| unreadable(path, cause))?;
    let path = path.to_owned();
    let numbered = (1..).zip(BufReader::new(file).lines()).map(move |(number, line)| {
        let line = line.map_err(|cause| unreadable(&path, cause))?;
        Ok((number, line.trim_start_matches('\u{feff}').trim_end().to_owned()))
    });
    Ok(numbered.filter(|line| !matches!(line, Ok((_, text)) if text.is_empty())))
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let file = path.to_owned();
    Ok(lines(path)?.map(move |line| {
        let (number, text) = line?;
        serde_json::from_str(&text).map_err(|cause| {
            let cause = cause.to_string().replace(" at line 1 column ", " at column ");
            Error::in_file(&file, format!("line {number}: {cause}; {RESTORE}"))
        })
    }))
}
