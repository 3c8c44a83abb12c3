//! Names the plugins that keep failing. A study goes on without their answers, which its reader must know.

use super::db::Db;
use super::rows::from_json;
use crate::trial::Trial;
use harnest_base::error::Result;
use std::collections::BTreeMap;

/// Fewer failures may be chance, unless there were no more trials than that.
const LEAST_TRIALS: usize = 3;

impl Db {
    /// A sentence for each.
    pub async fn failing_plugins(&self) -> Result<Vec<String>> {
        self.with(|db| {
            let all: u32 = db.query_row("SELECT count(*) FROM trials", [], |row| row.get(0))?;
            let sql =
                r#"SELECT trial FROM trials WHERE instr(trial, '"failed_plugins"') ORDER BY candidate, phase, task"#;
            let mut failures = BTreeMap::<String, (usize, String)>::new();
            for trial in db.prepare(sql)?.query_map([], from_json::<Trial>)? {
                for (plugin, error) in trial?.failed_plugins {
                    failures.entry(plugin).or_insert((0, error)).0 += 1;
                }
            }
            failures.retain(|_, (count, _)| *count >= LEAST_TRIALS.min(all as usize));
            let sentence = |(plugin, (count, error)): (String, (usize, String))| {
                format!("The plugin {plugin} failed in {count} of {all} trials, as in: {error}")
            };
            Ok(failures.into_iter().map(sentence).collect())
        })
        .await
    }
}
