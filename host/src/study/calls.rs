//! A study's model calls.
//!
//! The calls of a conversation have much in common that no reference saves: the names of their fields, an agent's
//! settings, the frame of a reply. So the first call that follows another is kept as the dictionary for all.

use super::db::Db;
use super::rows::{compact, json_bytes, parse};
use async_trait::async_trait;
use harnest_base::error::Result;
use harnest_gateway::{Call, CallStore, Reply, Spent};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;

/// Its name among the facts.
const DICTIONARY: &str = "call-dictionary";
/// It is read anew for each call.
const MAX_DICTIONARY_BYTES: usize = 16 << 10;

/// The study's distinct model calls, over all resumes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CallTotals {
    pub recorded: u64,
    pub paid: u64,
    pub tokens: u64,
    pub usd: f64,
    pub seconds: f64,
}

/// Empty until there is one. It never changes after that.
fn dictionary(db: &Connection) -> rusqlite::Result<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT value FROM facts WHERE name = ?1")?;
    Ok(select.query_row([DICTIONARY], |row| row.get::<_, String>(0)).optional()?.unwrap_or_default().into_bytes())
}

/// Reads the calls in the order of their keys, as they were when it began, even while a search adds to them.
fn each_call(db: &Connection, mut take: impl FnMut(&[u8]) -> rusqlite::Result<()>) -> rusqlite::Result<()> {
    let snapshot = db.unchecked_transaction()?;
    let (dictionary, mut select) = (dictionary(&snapshot)?, db.prepare("SELECT call FROM calls ORDER BY key")?);
    select.query_map([], |row| take(&json_bytes(row, &dictionary)?))?.collect()
}

impl Db {
    pub async fn call(&self, key: &str) -> Result<Option<Call>> {
        let key = key.to_owned();
        self.with(move |db| {
            let mut select = db.prepare_cached("SELECT call FROM calls WHERE key = ?1")?;
            select.query_row([key], |row| parse(&json_bytes(row, &dictionary(db)?)?)).optional()
        })
        .await
    }

    /// Adds up every call, read as a `T` that holds some of its fields.
    pub async fn fold_calls<T: DeserializeOwned, A: Default + Send + 'static>(
        &self,
        add: impl Fn(&mut A, T) + Send + 'static,
    ) -> Result<A> {
        self.with(move |db| {
            let mut total = A::default();
            each_call(db, |json| parse(json).map(|call| add(&mut total, call)))?;
            Ok(total)
        })
        .await
    }

    pub async fn call_totals(&self) -> Result<CallTotals> {
        let sql = "SELECT count(*) - count(paid_tokens), count(paid_tokens), total(paid_tokens), total(paid_usd),
                          total(paid_seconds) FROM calls";
        let totals = |row: &Row| {
            let count = |column| row.get::<_, f64>(column).map(|count| count as u64);
            Ok(CallTotals {
                recorded: count(0)?,
                paid: count(1)?,
                tokens: count(2)?,
                usd: row.get(3)?,
                seconds: row.get(4)?,
            })
        };
        self.with(move |db| db.query_row(sql, [], totals)).await
    }

    /// Writes every call as a recording, in an order that does not depend on which finished first.
    pub async fn export_calls(&self, path: &Path) -> Result<()> {
        let path = path.to_owned();
        self.with(move |db| {
            let write = |file: &mut dyn Write| {
                let unwritten = |cause| rusqlite::Error::ToSqlConversionFailure(Box::new(cause));
                let line = |json: &[u8]| file.write_all(json).and_then(|()| file.write_all(b"\n")).map_err(unwritten);
                // A failed write keeps its kind, by which a full disk is told.
                each_call(db, line).map_err(|cause| match cause {
                    rusqlite::Error::ToSqlConversionFailure(inner) => {
                        inner.downcast().map_or_else(std::io::Error::other, |unwritten| *unwritten)
                    }
                    other => std::io::Error::other(other),
                })
            };
            Ok(harnest_base::files::write_whole_with(&path, write))
        })
        .await?
    }
}

#[async_trait]
impl CallStore for Db {
    async fn get(&self, key: &str) -> Result<Option<Reply>> {
        Ok(self.call(key).await?.map(|call| call.reply))
    }

    async fn put(&self, call: &Call, paid: Option<Spent>) -> Result<()> {
        let (tokens, usd, seconds) =
            (paid.map(|p| p.tokens as i64), paid.map(|p| p.usd), paid.map(|_| call.reply.seconds));
        let (key, line, follows) = (call.key.clone(), call.to_line(), call.packed.after.is_some());
        self.with(move |db| {
            let dictionary = dictionary(db)?;
            if dictionary.is_empty() && follows && line.len() <= MAX_DICTIONARY_BYTES {
                db.execute("INSERT INTO facts VALUES (?1, ?2)", [DICTIONARY, &line])?;
            }
            let values = (key, compact(line, &dictionary), tokens, usd, seconds);
            db.prepare_cached("INSERT OR IGNORE INTO calls VALUES (?1, ?2, ?3, ?4, ?5)")?.execute(values).map(drop)
        })
        .await
    }
}
