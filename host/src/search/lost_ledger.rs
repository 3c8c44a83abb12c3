//! Notices that a project's ledger lacks what its studies did, and puts that back.
//!
//! Without this, to delete the ledger or leave it out of a commit would make spent tasks look fresh.

use super::facts;
use super::ledger::{Asked, FILE, Ledger, SplitNames, split_name};
use crate::study::{self, Config, DB_FILE, Db};
use crate::task::Task;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use walkdir::WalkDir;

/// What one study did with the project's tasks.
struct Record {
    dir: PathBuf,
    config: Config,
    split: SplitNames,
    /// The number of its query, and whether a second pick took the next.
    query: Option<(u32, bool)>,
}

/// The project's studies, if the ledger knows too little of one. That one is first.
pub struct Lost(Vec<Record>);

impl Lost {
    /// Looks in the project's `studies`, in its other folders as `--out` makes them, and in `out`.
    pub async fn find(config: &Config, ledger: &Ledger, tasks: &[Arc<Task>], out: Option<&Path>) -> Self {
        if config.replay.is_some() {
            return Self(Vec::new());
        }
        let places = [(config.dir().join("studies"), 3), (config.dir().into(), 2)];
        let places = places.into_iter().chain(out.map(|out| (out.into(), 2)));
        let found = places.flat_map(|(dir, depth)| WalkDir::new(dir).max_depth(depth).sort_by_file_name()).flatten();
        let (names, mut records) = (Asked::of(tasks).names, Vec::new());
        for file in Vec::from_iter(found.filter(|found| found.file_name() == DB_FILE)) {
            // One that cannot be read, or is on other tasks, says nothing of these.
            let record = Record::read(file.path()).await.filter(|record| !record.split.holdout.is_disjoint(&names));
            records.extend(record);
        }
        let is_known = |record: &Record| !ledger.is_blank() && record.lacking_query(ledger).is_none();
        records.sort_by_key(is_known);
        if records.first().is_some_and(is_known) {
            records.clear();
        }
        Self(records)
    }

    pub fn restore(&self, ledger: &mut Ledger) {
        self.0.iter().for_each(|record| record.restore(ledger));
    }

    pub fn notice(&self) -> Option<String> {
        let example = self.0.first()?.dir.file_name()?.to_string_lossy();
        Some(format!(
            "{FILE} was lost or is out of date: it lacked what the study `{example}` did with these tasks. The split and \
             the count of queries come from the studies that are still here, and others may be missing. Keep that file \
             in version control."
        ))
    }
}

impl Record {
    async fn read(file: &Path) -> Option<Self> {
        let db = Db::open(file).ok()?;
        db.has_results().await.ok()?.then_some(())?;
        let (config, split) = (db.fact(study::facts::CONFIG).await.ok()??, db.fact(facts::SPLIT).await.ok()??);
        let has_second =
            db.fact(facts::SEARCHED).await.ok()?.is_some_and(|searched| searched.second_finalist.is_some());
        let query = db.fact(facts::QUERY).await.ok()?.map(|number| (number, has_second));
        Some(Self { dir: file.parent()?.into(), config, split, query })
    }

    fn asked(&self) -> Asked {
        Asked { names: self.split.holdout.clone(), ..Asked::default() }
    }

    fn lacking_query(&self, ledger: &Ledger) -> Option<(u32, bool)> {
        self.query.filter(|&(number, has_second)| ledger.next_query(&self.asked()) <= number + u32::from(has_second))
    }

    fn restore(&self, ledger: &mut Ledger) {
        let name = ledger.share(&self.config).map(|share| split_name(&self.config, share));
        ledger.add_split(name, &self.split, &[]);
        if let Some((number, has_second)) = self.lacking_query(ledger) {
            ledger.add_query("restored from its study".into(), self.asked(), number, has_second);
        }
    }
}
