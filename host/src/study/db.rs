//! `study.db`, the only truth of a study. Each call, run and trial is committed as it finishes.

use super::rows::{compact, from_json, to_json};
use super::{component_rows, migrate};
use crate::flow::Run;
use crate::trial::Trial;
use harnest_base::error::{Error, Result};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::fs::File;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub const DB_FILE: &str = "study.db";

/// Stored as `user_version`.
const FORMAT: i32 = 2;

const SCHEMA: &str = "
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE calls (
        key TEXT PRIMARY KEY, call TEXT NOT NULL,
        -- All null for a call that came from a recording.
        paid_tokens INTEGER, paid_usd REAL, paid_seconds REAL);
    CREATE TABLE trials (
        candidate TEXT, phase TEXT, task TEXT, repeat INTEGER, trial TEXT NOT NULL,
        PRIMARY KEY (candidate, phase, task, repeat));
    CREATE TABLE runs (
        candidate TEXT, phase TEXT, task TEXT, repeat INTEGER, attempt INTEGER, run TEXT NOT NULL,
        PRIMARY KEY (candidate, phase, task, repeat, attempt));";

const WHERE_TRIAL: &str = "WHERE candidate = ?1 AND phase = ?2 AND task = ?3 AND repeat = ?4";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TrialKey {
    pub candidate: String,
    pub phase: String,
    pub task: String,
    pub repeat: u32,
}

impl std::fmt::Display for TrialKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}/{}/{}", self.candidate, self.phase, self.task, self.repeat)
    }
}

/// The name under which a study holds a `T` that is neither a call nor a trial: its config, its split, a decision.
pub struct Fact<T> {
    name: Cow<'static, str>,
    value: PhantomData<fn() -> T>,
}

impl<T> Fact<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), value: PhantomData }
    }

    pub fn named(name: String) -> Self {
        Self { name: Cow::Owned(name), value: PhantomData }
    }
}

#[derive(Clone)]
pub struct Db(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// The study's folder, locked for as long as we may write.
    _lock: Option<File>,
}

impl Db {
    /// Opens the study in `dir` for writing, or starts one. No second process can do the same.
    pub fn create_or_resume(dir: &Path) -> Result<Self> {
        let lock = std::fs::create_dir_all(dir).and_then(|()| File::open(dir));
        let lock = lock.map_err(|cause| {
            Error::in_file(dir, format!("cannot hold a study: {cause}; choose another folder with --out"))
        })?;
        // Whoever asks whether it is in use holds it for an instant.
        let is_taken = |_| {
            let is_taken = matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
            is_taken.then(|| std::thread::sleep(std::time::Duration::from_millis(20))).is_some()
        };
        if (0..3).all(is_taken) {
            return Err(Error::in_file(
                dir,
                "another harnest is working on this study; wait for it, or choose another --out",
            ));
        }
        let path = dir.join(DB_FILE);
        Self::is_study(&path)?;
        Self::prepare(Connection::open(&path), path, Some(lock), true)
    }

    /// False if there is no such file, or an empty database. Anything else is an error, and is left untouched.
    pub fn is_study(path: &Path) -> Result<bool> {
        let look = || {
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let format: i32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            let is_empty = !db.prepare("SELECT 1 FROM sqlite_master")?.exists([])?;
            let ours = "SELECT facts.value, calls.paid_usd, trials.trial, runs.run FROM facts, calls, trials, runs";
            Ok::<_, rusqlite::Error>((format, is_empty, db.prepare(ours).is_ok()))
        };
        match path.symlink_metadata().map(|_| look()) {
            Err(_) | Ok(Ok((0, true, _))) => Ok(false),
            Ok(Ok((1.., _, true))) => Ok(true),
            Ok(Ok((format, ..))) if format > FORMAT => Err(Error::in_file(
                path,
                format!(
                    "is no study, or has study format {format} where this harnest reads up to {FORMAT}; upgrade harnest, or choose another --out"
                ),
            )),
            Ok(Ok(_)) => Err(Error::in_file(path, "is not a harnest study; move it, or choose another --out")),
            Ok(Err(cause)) => Err(Error::in_file(
                path,
                format!("cannot be opened as a study: {cause}; move it, or choose another --out"),
            )),
        }
    }

    /// Whether a command has it open for writing.
    pub fn is_in_use(&self) -> bool {
        let folder = File::open(self.0.path.with_file_name("."));
        folder.is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
    }

    /// A study that is not kept.
    pub fn temporary() -> Result<Self> {
        Self::prepare(Connection::open(""), "a temporary study".into(), None, true)
    }

    /// Opens a study to look at it, even while a search goes on there.
    pub fn open(study: &Path) -> Result<Self> {
        let path = if study.is_file() { study.to_owned() } else { study.join(DB_FILE) };
        if !path.is_file() {
            return Err(Error::in_file(
                study,
                format!("holds no {DB_FILE}; name the folder that `optimize` or `run --out` wrote"),
            ));
        }
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        Self::prepare(Connection::open_with_flags(&path, flags), path, None, false)
    }

    fn prepare(
        connection: rusqlite::Result<Connection>,
        path: PathBuf,
        lock: Option<File>,
        write: bool,
    ) -> Result<Self> {
        let unreadable = |cause| Error::in_file(&path, format!("cannot be opened as a study: {cause}"));
        let connection = connection.map_err(unreadable)?;
        let format: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(unreadable)?;
        if format > FORMAT {
            return Err(Error::newer_format(&path, "study", format, FORMAT));
        }
        if format == 0 && !write {
            return Err(Error::in_file(&path, "is not a harnest study"));
        }
        if write {
            let schema = if format == 0 {
                format!(
                    "BEGIN; {SCHEMA} CREATE TABLE {}; PRAGMA user_version = {FORMAT}; COMMIT;",
                    component_rows::TABLE
                )
            } else {
                String::new()
            };
            let setup = format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {schema}");
            connection.execute_batch(&setup).map_err(|cause| failure(&path, cause))?;
        }
        Ok(Self(Arc::new(Shared { path, connection: Mutex::new(connection), _lock: lock })))
    }

    pub async fn has_format_1(&self) -> Result<bool> {
        self.with(|db| db.pragma_query_value(None, "user_version", |row| Ok(row.get::<_, i32>(0)? == 1))).await
    }

    /// Brings a study of format 1 to today's, before it is written to. Gives the file that keeps it as it was.
    pub(super) async fn upgrade(&self) -> Result<Option<PathBuf>> {
        let dir = self.0.path.with_file_name("");
        self.with(move |db| match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            1 => migrate::upgrade(db, &dir).map(|()| Some(dir.join(migrate::ORIGINAL_FILE))),
            _ => Ok(None),
        })
        .await
    }

    /// SQLite blocks, so it runs off the threads that wait for models and sandboxes.
    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let result =
            tokio::task::spawn_blocking(move || work(&shared.connection.lock().expect("no holder panics"))).await;
        result.map_err(|cause| Error::at(&self.0.path, cause))?.map_err(|cause| failure(&self.0.path, cause))
    }

    pub async fn fact<T: DeserializeOwned + Send + 'static>(&self, fact: Fact<T>) -> Result<Option<T>> {
        let sql = "SELECT value FROM facts WHERE name = ?1";
        self.with(move |db| db.query_row(sql, [&*fact.name], from_json).optional()).await
    }

    /// For a fact that every study has.
    pub async fn required_fact<T: DeserializeOwned + Send + 'static>(&self, fact: Fact<T>) -> Result<T> {
        let lacking = Error::Failed(format!("the study has no record of its {}", fact.name));
        self.fact(fact).await?.ok_or(lacking)
    }

    pub async fn set_fact<T: Serialize>(&self, fact: Fact<T>, value: &T) -> Result<()> {
        let values = [fact.name.into_owned(), to_json(value)];
        self.with(move |db| db.execute("INSERT OR REPLACE INTO facts VALUES (?1, ?2)", values).map(drop)).await
    }

    pub async fn trial(&self, key: &TrialKey) -> Result<Option<Trial>> {
        let (key, sql) = (key.clone(), format!("SELECT trial FROM trials {WHERE_TRIAL}"));
        self.with(move |db| db.prepare_cached(&sql)?.query_row(key.params(), from_json).optional()).await
    }

    pub async fn put_trial(&self, key: &TrialKey, trial: &Trial) -> Result<()> {
        let (key, json, attempts) = (key.clone(), to_json(trial), trial.attempts);
        self.with(move |db| {
            let TrialKey { candidate, phase, task, repeat } = &key;
            // An earlier try that was cut off may have got further.
            db.prepare_cached(&format!("DELETE FROM runs {WHERE_TRIAL} AND attempt > ?5"))?
                .execute(params![candidate, phase, task, repeat, attempts])?;
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO trials VALUES (?1, ?2, ?3, ?4, ?5)")?;
            insert.execute(params![candidate, phase, task, repeat, json]).map(drop)
        })
        .await
    }

    pub async fn trial_keys(&self) -> Result<Vec<TrialKey>> {
        let key = |row: &Row| {
            Ok(TrialKey { candidate: row.get(0)?, phase: row.get(1)?, task: row.get(2)?, repeat: row.get(3)? })
        };
        let sql = "SELECT candidate, phase, task, repeat FROM trials ORDER BY 1, 2, 3, 4";
        self.with(move |db| db.prepare(sql)?.query_map([], key)?.collect()).await
    }

    pub async fn runs(&self, key: &TrialKey) -> Result<Vec<Run>> {
        let (key, sql) = (key.clone(), format!("SELECT run FROM runs {WHERE_TRIAL} ORDER BY attempt"));
        self.with(move |db| db.prepare_cached(&sql)?.query_map(key.params(), from_json)?.collect()).await
    }

    pub async fn put_run(&self, key: &TrialKey, run: &Run) -> Result<()> {
        let (key, attempt, json) = (key.clone(), run.attempt, to_json(run));
        self.with(move |db| {
            let json = compact(json, &[]);
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
            insert.execute(params![key.candidate, key.phase, key.task, key.repeat, attempt, json]).map(drop)
        })
        .await
    }
}

fn failure(path: &Path, cause: rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DiskFull) => Error::disk_full(path, cause),
        _ => Error::at(path, cause),
    }
}

impl TrialKey {
    fn params(&self) -> (&str, &str, &str, u32) {
        (&self.candidate, &self.phase, &self.task, self.repeat)
    }
}
