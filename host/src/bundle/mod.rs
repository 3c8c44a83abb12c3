//! A finished study as a folder that sits well in git, and from which anyone can run it again.
//!
//! A bundle is a project (config, specs, components, tasks, recording) with the study's trials and outcome beside it.

mod difference;
mod export;
mod manifest;
mod plugins;
mod quotes;
mod tasks;
mod trials;

pub use difference::{between_gates, between_outcomes, between_trials};
pub use export::{Exported, Request, export};
pub use trials::Stored;

use crate::error::{Error, Result};
use crate::files;
use crate::plugin::{Binary, MAX_COMPONENT_BYTES, resolve_path};
use crate::report::JSON_FILE;
use crate::search::{Candidate, Outcome};
use crate::study::{CONFIG_FILE, Config, Db, FORMAT_1_AGENT, format_1_built_ins};
use crate::task::Task;
use manifest::Manifest;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeSet;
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
        let mut config = Config::read(&self.dir.join(CONFIG_FILE))?;
        let read = |(path, _): &(String, String)| {
            let bytes = files::read_bytes(&self.dir.join(path), MAX_COMPONENT_BYTES)?;
            Ok(Binary::built_in(plugins::file_name(path), &bytes))
        };
        config.plugins.built_ins = Some(match self.manifest.format {
            ..=1 => format_1_built_ins(),
            _ => self.manifest.built_in_files.iter().map(read).collect::<Result<_>>()?,
        });
        Ok(config)
    }

    /// The paths that its export left out.
    pub fn absent(&self) -> &[String] {
        &self.manifest.absent
    }

    /// Whether so much is absent that only the gate can be computed anew.
    pub fn is_gate_only(&self) -> bool {
        self.manifest.gate_only
    }

    /// The number of the search and gate that gave the verdict.
    pub fn method(&self) -> u32 {
        self.manifest.method
    }

    /// Under `seconds`, the random number that went into the seeds of the gate.
    pub fn timing(&self) -> Option<u64> {
        self.manifest.timing
    }

    /// The first task or plugin that is not as it was exported.
    pub fn changed_input(&self, tasks: &[Arc<Task>]) -> Result<Option<String>> {
        let task = tasks::first_change(&self.manifest.tasks, tasks);
        let built_ins = self.manifest.built_in_files.iter().map(|(path, digest)| (path, digest));
        let components = built_ins.chain(&self.manifest.plugins);
        Ok(task.or(manifest::first_change(&self.dir, components, manifest::digest_of_bytes)?))
    }

    /// The first file of calls or results that is not as it was exported.
    pub fn changed_record(&self) -> Result<Option<String>> {
        manifest::first_change(&self.dir, &self.manifest.files, manifest::digest_of_lines)
    }

    /// In the order of the ranking, each spec's together.
    pub fn trials(&self) -> Result<impl Iterator<Item = Result<Stored>> + use<>> {
        let has_agent = |spec: &&Candidate| spec.spec.nodes.iter().any(|node| node.uses == FORMAT_1_AGENT);
        let candidates = self.outcome.search.candidates.iter().filter(|_| self.manifest.format == 1);
        let old: BTreeSet<String> = candidates.filter(has_agent).map(|spec| spec.id.clone()).collect();
        let mark =
            move |stored: Stored| Stored { offline_only: stored.offline_only || old.contains(&stored.spec), ..stored };
        Ok(read_lines(&self.dir.join(trials::JSON_FILE))?.map(move |stored| stored.map(&mark)))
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
