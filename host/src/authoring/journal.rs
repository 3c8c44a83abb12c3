//! What is known of each commit that was tried, so that a run can go on, and so that what a later commit shows reaches
//! the tasks that are made already: that a test is flaky, or that two tasks are of one family.

use super::families;
use super::folder::{self, DRAFT, MUST_PASS};
use super::image::{Recipe, STATE};
use super::reason::Reason;
use super::results::{EXIT_CODE, Names};
use super::scripts::HOME;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use harnest_sandbox::quote;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
/// A visible check that would have to excuse more is left out.
const MAX_CHECK_BYTES: usize = 32 << 10;

/// What all tasks of a folder were made with.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    format: u32,
    #[serde(flatten)]
    recipe: Recipe,
    model: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub commit: String,
    /// Its place in the order in which commits were tried.
    pub turn: usize,
    pub flaky: Names,
    pub outcome: Result<Made, Reason>,
    /// What the tests printed, for a commit that gave no task.
    pub output: String,
}

/// A task, as its files were last written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Made {
    pub name: String,
    pub family: String,
    pub check: Option<String>,
    /// The tests that may fail in the visible check.
    pub excused: Names,
    pub mended: Names,
    pub subjects: BTreeSet<String>,
    pub is_model_written: bool,
}

/// The command that runs the workspace's tests, of which the `excused` may fail.
pub fn visible_check(test: &str, excused: &Names) -> Option<String> {
    let names: String = excused.iter().map(|name| format!(" {}", quote(name))).collect();
    let check = if excused.is_empty() { test.into() } else { format!("bash {HOME}/check{names}") };
    (check.len() <= MAX_CHECK_BYTES).then_some(check)
}

pub struct Journal {
    out: PathBuf,
    test: String,
    records: BTreeMap<String, Record>,
    flaky: Names,
    _lock: std::fs::File,
}

impl Journal {
    pub fn open(out: &Path, recipe: &Recipe, model: Option<&str>) -> Result<Self> {
        let state = out.join(STATE);
        let unusable = |cause| Error::in_file(out, format!("cannot be made a folder of tasks: {cause}"));
        let lock = std::fs::create_dir_all(state.join("commits")).and_then(|()| std::fs::File::open(&state));
        let lock = lock.map_err(unusable)?;
        lock.try_lock().map_err(|_| Error::in_file(out, "is being written by another harnest; wait for it to end"))?;

        let mut records = BTreeMap::new();
        for file in state.join("commits").read_dir().map_err(unusable)?.flatten() {
            let record: Record = read(&file.path())?;
            records.insert(record.commit.clone(), record);
        }
        let flaky = records.values().flat_map(|record| record.flaky.clone()).collect();
        let mut journal = Self { out: out.into(), test: recipe.test.clone(), records, flaky, _lock: lock };
        journal.finish_drafts()?;
        journal.adopt(&Settings { format: FORMAT, recipe: recipe.clone(), model: model.map(String::from) })?;
        // The last run may have been stopped halfway through this.
        journal.settle(true)?;
        Ok(journal)
    }

    /// Publishes each draft that has a record, and so is whole, and removes the others.
    pub fn finish_drafts(&self) -> Result<()> {
        let names = BTreeSet::from_iter(self.made().map(|made| made.name.as_str()));
        for entry in self.out.read_dir().into_iter().flatten().flatten() {
            match entry.file_name().to_string_lossy().strip_prefix(DRAFT) {
                Some(name) if names.contains(name) && !self.out.join(name).exists() => {
                    folder::publish(&self.out, name)?
                }
                Some(_) => folder::remove(&entry.path())?,
                None => {}
            }
        }
        Ok(())
    }

    /// Until there is a task, the user may try other settings.
    fn adopt(&mut self, settings: &Settings) -> Result<()> {
        let file = self.out.join(STATE).join("settings.json");
        if file.exists() {
            let earlier: Settings = read(&file)?;
            if earlier == *settings {
                return Ok(());
            } else if earlier.format > FORMAT {
                return Err(Error::newer_format(&file, "task journal", earlier.format, FORMAT));
            } else if self.tasks().next().is_some() {
                let problem = "holds tasks that were made with another --test, --image, --setup, --network or --model";
                let fix = format!("give the ones in {}, or name another --out", file.display());
                return Err(Error::in_file(&self.out, format!("{problem}; {fix}")));
            }
        }
        for commit in std::mem::take(&mut self.records).keys() {
            std::fs::remove_file(self.file_of(commit)).map_err(|cause| Error::io(&self.file_of(commit), cause))?;
        }
        self.flaky.clear();
        write_whole(&file, serde_json::to_string_pretty(settings).expect("plain data is JSON"))
    }

    fn file_of(&self, commit: &str) -> PathBuf {
        self.out.join(STATE).join("commits").join(format!("{commit}.json"))
    }

    fn made(&self) -> impl Iterator<Item = &Made> {
        self.records.values().filter_map(|record| record.outcome.as_ref().ok())
    }

    /// Those that the user has not deleted.
    pub fn tasks(&self) -> impl Iterator<Item = &Made> {
        self.made().filter(|made| self.out.join(&made.name).exists())
    }

    pub fn flaky(&self) -> &Names {
        &self.flaky
    }

    pub fn get(&self, commit: &str) -> Option<&Record> {
        self.records.get(commit)
    }

    /// What became of a commit that was tried.
    pub fn outcome(&self, commit: &str) -> Option<Result<&Made, Reason>> {
        let outcome = self.get(commit)?.outcome.as_ref().map_err(|reason| *reason);
        Some(outcome.and_then(|made| if self.out.join(&made.name).exists() { Ok(made) } else { Err(Reason::Removed) }))
    }

    /// A task's draft must be written already.
    pub fn add(&mut self, mut record: Record) -> Result<()> {
        record.turn = self.records.len();
        // It stands for other tests in each commit.
        record.flaky.remove(EXIT_CODE);
        let is_news = !record.flaky.is_subset(&self.flaky);
        self.flaky.extend(record.flaky.clone());
        self.save(record.clone())?;
        if let Ok(made) = &record.outcome {
            folder::publish(&self.out, &made.name)?;
            self.stop_grading_flaky_tests(&record.commit)?;
        }
        if is_news || record.outcome.is_ok() { self.settle(is_news) } else { Ok(()) }
    }

    fn save(&mut self, record: Record) -> Result<()> {
        write_whole(&self.file_of(&record.commit), serde_json::to_vec(&record).expect("plain data is JSON"))?;
        self.records.insert(record.commit.clone(), record);
        Ok(())
    }

    fn commits_with_tasks(&self) -> Vec<String> {
        let has_task = |record: &&Record| matches!(self.outcome(&record.commit), Some(Ok(_)));
        let mut records = Vec::from_iter(self.records.values().filter(has_task));
        records.sort_by_key(|record| record.turn);
        records.into_iter().map(|record| record.commit.clone()).collect()
    }

    fn settle(&mut self, has_new_flaky: bool) -> Result<()> {
        for commit in self.commits_with_tasks().iter().filter(|_| has_new_flaky) {
            self.stop_grading_flaky_tests(commit)?;
        }
        let commits = self.commits_with_tasks();
        let tasks = Vec::from_iter(commits.iter().filter_map(|commit| self.records[commit].outcome.as_ref().ok()));
        let firsts = families::firsts(&Vec::from_iter(tasks.iter().map(|made| &made.subjects)));
        let families = Vec::from_iter(firsts.into_iter().map(|first| tasks[first].name.clone()));
        for (commit, family) in commits.iter().zip(families) {
            self.revise(commit, |made| made.family = family)?;
        }
        Ok(())
    }

    fn stop_grading_flaky_tests(&mut self, commit: &str) -> Result<()> {
        let record = &self.records[commit];
        let Some(made) = record.outcome.as_ref().ok().filter(|_| !self.flaky.is_empty()) else { return Ok(()) };
        let dir = self.out.join(&made.name);
        if made.mended.is_subset(&self.flaky) {
            // It is moved and not deleted, since the user may have worked on it.
            let aside = self.out.join(STATE).join(format!("flaky-{}", made.name));
            std::fs::rename(&dir, &aside).map_err(|cause| Error::io(&aside, cause))?;
            return self.save(Record { outcome: Err(Reason::Flaky), ..record.clone() });
        }
        edit(&dir.join("tests").join(MUST_PASS), |text| {
            text.lines().filter(|name| !self.flaky.contains(*name)).flat_map(|name| [name, "\n"]).collect()
        })?;
        let check = made.check.as_ref().and_then(|_| visible_check(&self.test, &(&made.excused | &self.flaky)));
        self.revise(commit, |made| made.check = check.or(made.check.take()))
    }

    /// Changes a task's family or check. A value that the user has edited is left as it is.
    fn revise(&mut self, commit: &str, change: impl FnOnce(&mut Made)) -> Result<()> {
        let Record { outcome: Ok(old), .. } = &self.records[commit] else { return Ok(()) };
        let mut new = old.clone();
        change(&mut new);
        if (&new.family, &new.check) == (&old.family, &old.check) {
            return Ok(());
        }
        let line = |key, value: &str| toml::Table::from_iter([(String::from(key), value.into())]).to_string();
        let check = |made: &Made| line("check", made.check.as_deref().unwrap_or_default());
        edit(&self.out.join(&old.name).join("task.toml"), |text| {
            text.replace(&line("family", &old.family), &line("family", &new.family)).replace(&check(old), &check(&new))
        })?;
        self.save(Record { outcome: Ok(new), ..self.records[commit].clone() })
    }
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> Result<T> {
    let bytes = std::fs::read(file).map_err(|cause| Error::io(file, cause))?;
    serde_json::from_slice(&bytes).map_err(|cause| Error::in_file(file, format!("is damaged ({cause}); delete it")))
}

fn edit(file: &Path, change: impl FnOnce(&str) -> String) -> Result<()> {
    let old = std::fs::read_to_string(file).map_err(|cause| Error::io(file, cause))?;
    let new = change(&old);
    if new == old { Ok(()) } else { write_whole(file, new) }
}
