//! Opens a bundle, and tells whether it is as it was exported.

use super::files::{FACTS, TASKS, read_json, read_lines};
use super::manifest::{self, Manifest};
use super::tasks;
use super::trials::{self, Stored};
use crate::plugin::{Binary, MAX_COMPONENT_BYTES, plugin_name, resolve_path};
use crate::report::JSON_FILE;
use crate::search::{Candidate, Outcome, facts};
use crate::study::{CONFIG_FILE, Config, Db, FORMAT_1_AGENT, Fact, format_1_built_ins};
use crate::task::{Task, starter};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::scratch::Scratch;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Bundle {
    dir: PathBuf,
    manifest: Manifest,
    /// Holds the starter's tasks, for a bundle that ran those and has no copy of them.
    starter: Option<Scratch>,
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
        let starter = manifest.starter_tasks.then(Scratch::new).transpose();
        let starter = starter.map_err(|cause| Error::io(&std::env::temp_dir(), cause))?;
        starter.iter().try_for_each(|folder| starter::write(&folder.path().join(TASKS)))?;
        Ok(Self { dir: dir.into(), manifest, starter, outcome })
    }

    pub fn config(&self) -> Result<Config> {
        let mut config = Config::read(&self.dir.join(CONFIG_FILE))?;
        // The bundle of an earlier search names that search, and may leave the unit to a default that has changed.
        (config.search.strategy, config.search.cost) = (None, Some(self.outcome.unit));
        let read = |(path, _): &(String, String)| {
            let bytes = files::read_bytes(&self.dir.join(path), MAX_COMPONENT_BYTES)?;
            Ok(Binary::built_in(plugin_name(path), &bytes))
        };
        config.plugins.built_ins = Some(match self.manifest.format {
            ..=1 => format_1_built_ins(),
            _ => self.manifest.built_in_files.iter().map(read).collect::<Result<_>>()?,
        });
        let holder = self.starter.as_ref().map_or(&*self.dir, Scratch::path);
        config.fence = Some(holder.canonicalize().map_err(|cause| Error::io(holder, cause))?);
        if self.starter.is_some() {
            config.tasks = Some(holder.join(TASKS));
        }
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
            db.set_fact(Fact::named(name), &value).await?;
        }
        if let Some(query) = self.outcome.first_query() {
            db.set_fact(facts::QUERY, &query).await?;
        }
        for stored in self.trials()? {
            if let Some(stored) = Some(stored?).filter(&wanted) {
                db.put_trial(&stored.key(), &stored.trial).await?;
            }
        }
        Ok(())
    }
}
