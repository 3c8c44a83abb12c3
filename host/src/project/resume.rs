//! A study goes on with the built-ins that it began with, whatever this release's are.

use crate::events::Listener;
use crate::plugin::{Binary, current_built_ins};
use crate::study::{Config, DB_FILE, Db};
use std::path::Path;
use walkdir::WalkDir;

/// `config` once for each set of built-ins, other than this release's, that a study with results holds.
/// The studies are looked for in `dir` and in its folders, `depth` levels down.
pub async fn earlier_configs(config: &Config, dir: &Path, depth: usize) -> Vec<Config> {
    let found = WalkDir::new(dir).max_depth(depth + 1).sort_by_file_name().into_iter().flatten();
    let mut sets = Vec::new();
    for study in found.filter(|found| found.file_name() == DB_FILE).collect::<Vec<_>>() {
        // One that cannot be read is no study to go on with. If it is the one asked for, opening it says why.
        let held = built_ins_of(study.path()).await;
        sets.extend(held.filter(|held| !sets.contains(held) && *held != current_built_ins()));
    }
    let with = |built_ins| {
        let mut config = config.clone();
        config.plugins.built_ins = Some(built_ins);
        config
    };
    sets.into_iter().map(with).collect()
}

async fn built_ins_of(study: &Path) -> Option<Vec<Binary>> {
    let db = Db::open(study).ok()?;
    db.has_results().await.ok()?.then_some(db.components(true).await.ok()?)
}

pub fn announce(dir: &Path, listener: &Listener) {
    listener.note(&format!(
        "{} goes on with the built-in plugins of the harnest that began it. For today's, name a new folder with --out.",
        dir.display()
    ));
}
