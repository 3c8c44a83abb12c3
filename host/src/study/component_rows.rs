//! The table in which a study holds its components.

use super::rows::compress;
use crate::plugin::Binary;
use rusqlite::{Connection, params};

pub const TABLE: &str = "components (
    digest TEXT, built_in INTEGER, name TEXT NOT NULL, zstd BLOB NOT NULL, PRIMARY KEY (digest, built_in))";

pub fn insert(db: &Connection, binary: &Binary) -> rusqlite::Result<()> {
    let Binary { digest, built_in, name, bytes } = binary;
    if db.prepare("SELECT 1 FROM components WHERE digest = ?1 AND built_in = ?2")?.exists(params![digest, built_in])? {
        return Ok(());
    }
    let values = params![digest, built_in, name, compress(bytes, &[])];
    db.execute("INSERT INTO components VALUES (?1, ?2, ?3, ?4)", values).map(drop)
}
