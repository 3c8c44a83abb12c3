//! The components that a study ran, built-ins too. It holds them, so that no later release or rebuild can change it.

use super::component_rows::insert;
use super::db::Db;
use super::migrate;
use super::rows::decompress;
use crate::plugin::{Binary, Registry};
use harnest_base::error::Result;
use rusqlite::Row;

impl Db {
    /// Makes the study hold the components of `registry`, and no others.
    pub(super) async fn keep_components(&self, registry: &Registry) -> Result<()> {
        let binaries = registry.binaries().to_vec();
        let digests = serde_json::json!(Vec::from_iter(binaries.iter().map(|binary| &binary.digest))).to_string();
        self.with(move |db| {
            let change = db.unchecked_transaction()?;
            // The order of the built-ins is that of their rows, so they go together.
            let gone = "SELECT built_in FROM components WHERE digest NOT IN (SELECT value FROM json_each(?1))";
            db.execute(&format!("DELETE FROM components WHERE built_in IN ({gone})"), [digests])?;
            binaries.iter().try_for_each(|binary| insert(db, binary))?;
            change.commit()
        })
        .await
    }

    /// The built-ins, or else the user's own, in the order that they were loaded.
    pub async fn components(&self, built_in: bool) -> Result<Vec<Binary>> {
        self.with(move |db| {
            if !db.table_exists(None, "components")? {
                migrate::add_components(db, "temp")?;
            }
            let binary = |row: &Row| {
                let bytes = decompress(&row.get::<_, Vec<u8>>(2)?, &[])?.into();
                Ok(Binary { digest: row.get(0)?, name: row.get(1)?, built_in, bytes })
            };
            let sql = "SELECT digest, name, zstd FROM components WHERE built_in = ?1 ORDER BY rowid";
            db.prepare(sql)?.query_map([built_in], binary)?.collect()
        })
        .await
    }
}
