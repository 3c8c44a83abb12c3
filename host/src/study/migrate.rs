//! Opens format 1, whose studies and bundles named their components and did not hold them.

use super::component_rows::{self, TABLE};
use crate::flow::Run;
use crate::plugin::{Binary, MAX_COMPONENT_BYTES, component_file};
use rusqlite::{Connection, OptionalExtension};
use std::collections::BTreeMap;
use std::path::Path;

/// A study that goes on in a later format leaves its first one here, beside `study.db`.
pub const ORIGINAL_FILE: &str = "study-format-1.db";

const MIXED_TRIALS: &str = "This study began with a harnest that dropped parts of an agent's requests, so its \
    earlier `cli` trials may score below what the agent does. For a clean result, start a new study with --out.";

/// The built-ins of the release that wrote format 1.
pub fn format_1_built_ins() -> Vec<Binary> {
    let files: [(&str, &'static [u8]); 4] = [
        ("nodes.wasm", include_bytes!("../../builtins/format-1/nodes.wasm")),
        ("extractors.wasm", include_bytes!("../../builtins/format-1/extractors.wasm")),
        ("moves.wasm", include_bytes!("../../builtins/format-1/moves.wasm")),
        ("policies.wasm", include_bytes!("../../builtins/format-1/policies.wasm")),
    ];
    files.map(|(name, bytes)| Binary::built_in(name, bytes)).into()
}

/// The built-in node that ran agents in format 1. Their calls were rewritten on the way, and recorded so.
pub const FORMAT_1_AGENT: &str = "cli";

pub fn has_format_1_agent(run: &Run) -> bool {
    run.trace.iter().any(|step| step.uses == FORMAT_1_AGENT && step.agent.is_none() && !step.calls.is_empty())
}

/// Gives a study of format 1 its table of components. In the schema `temp`, that leaves its file as it is.
pub(super) fn add_components(db: &Connection, schema: &str) -> rusqlite::Result<()> {
    db.execute_batch(&format!("CREATE TABLE {schema}.{TABLE}"))?;
    let known: Option<BTreeMap<String, String>> =
        db.query_row("SELECT value FROM facts WHERE name = 'plugins'", [], super::rows::from_json).optional()?;
    // The user's own, where they are still what the study ran.
    let own = known.unwrap_or_default().into_iter().filter_map(|(uses, digest)| {
        let file = component_file(&uses)?;
        let bytes = harnest_base::files::read_bytes(Path::new(file), MAX_COMPONENT_BYTES).ok()?;
        Some(Binary::own(file, bytes)).filter(|binary| binary.digest == digest)
    });
    format_1_built_ins().into_iter().chain(own).try_for_each(|binary| component_rows::insert(db, &binary))
}

/// Rewrites the study in `dir` as format 2, beside a copy of what it was.
pub(super) fn upgrade(db: &Connection, dir: &Path) -> rusqlite::Result<()> {
    let original = dir.join(ORIGINAL_FILE);
    // A copy that a kill cut short. While the study is in format 1, it is its own original.
    drop(std::fs::remove_file(&original));
    db.execute("VACUUM main INTO ?1", [original.to_string_lossy()])?;
    let change = db.unchecked_transaction()?;
    db.execute_batch("DROP TABLE IF EXISTS temp.components")?;
    add_components(db, "main")?;
    let ran_an_agent = "SELECT 1 FROM runs, json_each(run, '$.trace') WHERE value ->> 'uses' = ?1";
    if db.prepare(ran_an_agent)?.exists([FORMAT_1_AGENT])? {
        db.execute("INSERT OR REPLACE INTO facts VALUES ('notices', json_array(?1))", [MIXED_TRIALS])?;
    }
    db.pragma_update(None, "user_version", 2)?;
    change.commit()
}
