//! What a project remembers across studies: its splits, the tasks it searched on, and each query of the gate.

use crate::study::Config;
use crate::task::Task;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const FILE: &str = "harnest-ledger.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

/// The names of the tasks on each side of a split.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitNames {
    pub search: BTreeSet<String>,
    pub holdout: BTreeSet<String>,
}

/// What the ledger keeps a config's split under.
pub(super) fn ledger_name(config: &Config) -> String {
    format!("seed {}, share {}", config.seed, config.holdout.share())
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    format: u32,
    /// By the seed and share that made them.
    splits: BTreeMap<String, SplitNames>,
    /// Digests of the tasks' content.
    searched: BTreeSet<String>,
    queries: Vec<Query>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Query {
    /// A digest of the question, so that asking the very same one again is no new query.
    question: String,
    number: u32,
    /// Digests of the tasks' content.
    tasks: BTreeSet<String>,
}

impl Ledger {
    pub fn read(config: &Config) -> Result<Self> {
        let path = config.dir().join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let ledger: Self = serde_json::from_str(&files::read_text(&path, MAX_BYTES)?)
            .map_err(|cause| Error::in_file(&path, format!("{cause}; restore it from version control")))?;
        if ledger.format > FORMAT {
            return Err(Error::newer_format(&path, "ledger", ledger.format, FORMAT));
        }
        Ok(ledger)
    }

    /// Changes the ledger under a lock, since two studies of one project may run at once.
    pub fn update<T>(config: &Config, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        if config.replay.is_some() {
            return Ok(change(&mut Self::default()));
        }
        // The ledger itself is replaced at each write, so the lock is on the config beside it.
        let lock = std::fs::File::open(&config.file).map_err(|cause| Error::io(&config.file, cause))?;
        lock.lock().map_err(|cause| Error::io(&config.file, cause))?;
        let mut ledger = Self { format: FORMAT, ..Self::read(config)? };
        let result = change(&mut ledger);
        files::write_whole(
            &config.dir().join(FILE),
            serde_json::to_string_pretty(&ledger).expect("plain data is JSON") + "\n",
        )?;
        Ok(result)
    }

    /// Gives a new project the split of an earlier one.
    pub fn start(config: &Config, split: &SplitNames) -> Result<()> {
        Self::update(config, |ledger| ledger.add_split(Some(&ledger_name(config)), split.clone(), &[]))
    }

    pub fn split(&self, name: &str) -> SplitNames {
        self.splits.get(name).cloned().unwrap_or_default()
    }

    pub fn add_split(&mut self, name: Option<&str>, names: SplitNames, searched: &[Arc<Task>]) {
        self.searched.extend(searched.iter().map(|task| task.content.clone()));
        if let Some(name) = name {
            let known = self.splits.entry(name.into()).or_default();
            known.search.extend(names.search);
            known.holdout.extend(names.holdout);
        }
    }

    pub fn was_searched(&self, task: &Task) -> bool {
        self.searched.contains(&task.content)
    }

    /// One more than the highest number that any of these tasks has answered.
    pub fn next_query(&self, tasks: &BTreeSet<String>) -> u32 {
        let earlier = self.queries.iter().filter(|query| !query.tasks.is_disjoint(tasks));
        earlier.map(|query| query.number).max().unwrap_or(0).saturating_add(1)
    }

    /// This question's number.
    pub fn query(&mut self, question: String, tasks: BTreeSet<String>) -> u32 {
        if let Some(same) = self.queries.iter().find(|query| query.question == question && query.tasks == tasks) {
            return same.number;
        }
        let number = self.next_query(&tasks);
        self.queries.push(Query { question, number, tasks });
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_question_of_the_same_tasks_raises_the_query_number() {
        let mut ledger = Ledger::default();
        let mut ask =
            |question: &str, tasks: &str| ledger.query(question.into(), tasks.split(' ').map(String::from).collect());
        assert_eq!(ask("first", "a b"), 1);
        assert_eq!(ask("second", "b c"), 2);
        assert_eq!(ask("first", "a b"), 1);
        assert_eq!(ask("third", "x y"), 1);
        assert_eq!(ask("fourth", "c x"), 3);
    }
}
