//! What a project remembers across studies: its splits, the tasks it searched on, and each query of the gate.

use crate::study::Config;
use crate::task::Task;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) const FILE: &str = "harnest-ledger.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

/// The names of the tasks on each side of a split.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitNames {
    pub search: BTreeSet<String>,
    pub holdout: BTreeSet<String>,
}

/// The share of families that is held out, unless the config or the ledger has a split.
const SHARE: f64 = 2.0 / 3.0;

/// It knows a task by its name or by its content, so that neither an edit nor a new name makes it a new one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    format: u32,
    /// By the seed and share that made them.
    splits: BTreeMap<String, SplitNames>,
    /// Digests of the tasks' content.
    searched: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    searched_names: BTreeSet<String>,
    queries: Vec<Query>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Query {
    /// A digest of the question, so that asking the very same one again is no new query.
    question: String,
    number: u32,
    /// The number of its second pick, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    second: Option<u32>,
    /// Digests of the tasks' content.
    tasks: BTreeSet<String>,
    /// Where it has none, it is taken to have asked all that the ledger's splits hold out.
    #[serde(default)]
    names: BTreeSet<String>,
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
        Self::update(config, |ledger| {
            ledger.add_split(ledger.share(config).map(|it| split_name(config, it)), split, &[])
        })
    }

    /// The share to hold out: the config's, or else that of a split that is kept for its seed. None if the config lists
    /// the tasks of either side.
    pub fn share(&self, config: &Config) -> Option<f64> {
        let prefix = format!("seed {}, share ", config.seed);
        let kept = self.splits.keys().filter_map(|name| name.strip_prefix(&prefix)?.parse().ok());
        // Of several, the smallest holds out only tasks that no study has searched on.
        let share = config.holdout.share.or(kept.reduce(f64::min)).unwrap_or(SHARE);
        (config.holdout.tasks.is_none() && config.search.tasks.is_none()).then_some(share)
    }

    pub fn split(&self, name: &str) -> SplitNames {
        self.splits.get(name).cloned().unwrap_or_default()
    }

    /// One that the user listed has no name, and needs no keeping.
    pub fn add_split(&mut self, name: Option<String>, names: &SplitNames, searched: &[Arc<Task>]) {
        self.searched.extend(searched.iter().map(|task| task.content.clone()));
        match name {
            Some(name) => {
                let known = self.splits.entry(name).or_default();
                known.search.extend(names.search.iter().cloned());
                known.holdout.extend(names.holdout.iter().cloned());
            }
            None => self.searched_names.extend(names.search.iter().cloned()),
        }
    }

    /// Whether its file was missing.
    pub fn is_blank(&self) -> bool {
        self.format == 0
    }

    pub fn has_question(&self, question: &str) -> bool {
        self.queries.iter().any(|query| query.question == question)
    }

    /// Whether a task with this content is held out, if it has been on either side.
    pub fn side_of(&self, content: &str) -> Option<bool> {
        let was_asked = || self.queries.iter().any(|query| query.tasks.contains(content));
        if self.searched.contains(content) { Some(false) } else { was_asked().then_some(true) }
    }

    pub fn was_searched(&self, task: &Task) -> bool {
        let mut lists = self.splits.values().map(|split| &split.search).chain([&self.searched_names]);
        self.searched.contains(&task.content) || lists.any(|names| names.contains(&task.name))
    }

    /// One more than the highest number that any of these tasks has answered.
    pub fn next_query(&self, asked: &Asked) -> u32 {
        let is_in_a_split = self.splits.values().any(|split| !split.holdout.is_disjoint(&asked.names));
        let overlaps = |query: &&Query| {
            let by_name = if query.names.is_empty() { is_in_a_split } else { !query.names.is_disjoint(&asked.names) };
            by_name || !query.tasks.is_disjoint(&asked.contents)
        };
        let numbers = self.queries.iter().filter(overlaps).map(|query| query.second.unwrap_or(query.number));
        numbers.max().unwrap_or(0).saturating_add(1)
    }

    /// This question's number. One with a second pick takes the next number too.
    pub fn query(&mut self, question: String, asked: Asked, has_second: bool) -> u32 {
        let same = self.queries.iter().find(|query| query.question == question && query.tasks == asked.contents);
        same.map(|same| same.number).unwrap_or_else(|| {
            let number = self.next_query(&asked);
            self.add_query(question, asked, number, has_second);
            number
        })
    }

    pub fn add_query(&mut self, question: String, asked: Asked, number: u32, has_second: bool) {
        let second = has_second.then(|| number.saturating_add(1));
        self.queries.push(Query { question, number, second, tasks: asked.contents, names: asked.names });
    }
}

/// What a split is kept under.
pub(super) fn split_name(config: &Config, share: f64) -> String {
    format!("seed {}, share {share}", config.seed)
}

/// The held-out tasks of a query.
#[derive(Default)]
pub struct Asked {
    pub names: BTreeSet<String>,
    pub contents: BTreeSet<String>,
}

impl Asked {
    pub fn of(tasks: &[Arc<Task>]) -> Self {
        let (names, contents) = tasks.iter().map(|task| (task.name.clone(), task.content.clone())).unzip();
        Self { names, contents }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of the `tasks` is a letter for its name, and a digit for its content.
    fn asked(tasks: &str) -> Asked {
        let (names, contents) = tasks.split(' ').map(|task| (task[..1].to_owned(), task[1..].to_owned())).unzip();
        Asked { names, contents }
    }

    #[test]
    fn only_a_new_question_of_the_same_tasks_raises_the_query_number() {
        let mut ledger = Ledger::default();
        let mut ask = |question: &str, tasks: &str| ledger.query(question.into(), asked(tasks), question == "two");
        assert_eq!(ask("first", "a1 b2"), 1);
        assert_eq!(ask("second", "b2 c3"), 2);
        assert_eq!(ask("first", "a1 b2"), 1);
        assert_eq!(ask("third", "x8 y9"), 1);
        assert_eq!(ask("edited", "c4"), 3);
        assert_eq!(ask("two", "d4"), 4);
        assert_eq!(ask("after two", "d4"), 6);
    }

    #[test]
    fn a_query_that_was_kept_without_names_counts_for_the_tasks_that_the_splits_hold_out() {
        let stored = r#"{ "splits": { "seed 1, share 0.5": { "search": ["a"], "holdout": ["b"] } },
                          "queries": [{ "question": "", "number": 1, "tasks": ["2"] }] }"#;
        let ledger: Ledger = serde_json::from_str(stored).unwrap();
        assert_eq!(["b7", "c7"].map(|tasks| ledger.next_query(&asked(tasks))), [2, 1]);
        assert_eq!(ledger.share(&Config::default()), Some(0.5));
    }
}
