//! What `serve` keeps across a restart: its key, its port, and the edits of recent conversations.
//!
//! Edits may quote a conversation, as a summary does. So each record is encrypted with a key that is made from the
//! conversation itself, and is never stored: the file tells nothing to someone who lacks that conversation.

use crate::events::Listener;
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use harnest_base::error::{Error, Result};
use harnest_gateway::{Key, Memory};
use rusqlite::{Connection, OptionalExtension};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once};

const FILE: &str = "serve.db";
const TABLES: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS edits (id BLOB NOT NULL UNIQUE, sealed BLOB NOT NULL);";
/// Each call puts its conversation's record anew, so the oldest rows are those of conversations that rest.
const EVICT: &str = "DELETE FROM edits WHERE rowid <= (SELECT (7 * min(rowid) + max(rowid)) / 8 FROM edits)";
const USED: &str =
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";

pub struct Store {
    db: Mutex<Connection>,
    file: PathBuf,
    max_bytes: i64,
    listener: Listener,
    complained: Once,
}

impl Store {
    pub fn open(dir: &Path, max_bytes: u64, listener: Listener) -> Result<Self> {
        let file = dir.join(FILE);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(|cause| Error::io(dir, cause))?;
        // It holds the key that callers bring.
        let created = std::fs::OpenOptions::new().create(true).append(true).mode(0o600).open(&file);
        created.map_err(|cause| Error::io(&file, cause))?;
        let db = Connection::open(&file).and_then(|db| db.execute_batch(TABLES).map(|()| db));
        let db = Mutex::new(db.map_err(|cause| damaged(&file, &cause))?);
        Ok(Self { db, file, max_bytes: max_bytes.try_into().unwrap_or(i64::MAX), listener, complained: Once::new() })
    }

    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        let found = self.db().query_row("SELECT value FROM settings WHERE name = ?1", [name], |row| row.get(0));
        found.optional().map_err(|cause| damaged(&self.file, &cause))
    }

    /// Gives the value that stands, which is `value` unless there was one.
    pub fn set_once(&self, name: &str, value: &str) -> Result<String> {
        let set = self.db().execute("INSERT OR IGNORE INTO settings VALUES (?1, ?2)", [name, value]);
        set.map_err(|cause| damaged(&self.file, &cause))?;
        Ok(self.setting(name)?.unwrap_or_else(|| value.into()))
    }

    fn insert(&self, id: Key, sealed: &[u8]) -> rusqlite::Result<()> {
        let db = self.db();
        db.prepare_cached("INSERT OR REPLACE INTO edits VALUES (?1, ?2)")?.execute((id.0, sealed))?;
        // To measure takes longer than to insert, so it is done about 64 times while the store fills once.
        if rand::random_range(0..=self.max_bytes / 64) <= sealed.len() as i64 {
            while db.query_row(USED, [], |row| row.get::<_, i64>(0))? > self.max_bytes && db.execute(EVICT, [])? > 0 {}
        }
        Ok(())
    }

    /// A call goes on without the store, as it would after an eviction.
    fn complain(&self, cause: &rusqlite::Error) {
        let file = self.file.display();
        self.complained
            .call_once(|| self.listener.note(&format!("{file}: {cause}. Edits may be made anew at each call.")));
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        self.db.lock().expect("no holder panics")
    }
}

fn damaged(file: &Path, cause: &rusqlite::Error) -> Error {
    Error::in_file(file, format!("cannot be used ({cause}); remove it, or name another folder with --state"))
}

fn cipher(key: Key) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key.then("cipher").0).expect("a digest is as long as its key"))
}

impl Memory for Store {
    fn get(&self, key: Key) -> Option<Vec<u8>> {
        let select = || {
            let db = self.db();
            let mut select = db.prepare_cached("SELECT sealed FROM edits WHERE id = ?1")?;
            select.query_row([key.then("id").0], |row| row.get::<_, Vec<u8>>(0)).optional()
        };
        let mut sealed = select().inspect_err(|cause| self.complain(cause)).ok()??;
        let (packed, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
        let packed = cipher(key).open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), packed).ok()?;
        zstd::decode_all(&*packed).ok()
    }

    fn put(&self, key: Key, value: Vec<u8>) {
        let (mut sealed, nonce) = (zstd::bulk::compress(&value, 1).expect("memory takes any write"), rand::random());
        let seal = cipher(key).seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed);
        seal.expect("a record is far below the cipher's limit");
        sealed.extend(nonce);
        drop(self.insert(key.then("id"), &sealed).inspect_err(|cause| self.complain(cause)));
    }
}
