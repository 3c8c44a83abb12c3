//! A bundle's trials: whole in `trials.jsonl`, and as a table for people in `trials.csv`.

use crate::events::Phase;
use crate::flow::Script;
use crate::search::Outcome;
use crate::study::{Db, TrialKey, has_format_1_agent};
use crate::trial::Trial;
use harnest_base::error::{Error, Result};
use harnest_base::text::spreadsheet_cell;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub const JSON_FILE: &str = "trials.jsonl";
pub const CSV_FILE: &str = "trials.csv";
const COLUMNS: [&str; 11] =
    ["spec", "phase", "task", "family", "repeat", "reward", "tokens", "usd", "seconds", "attempts", "status"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    pub spec: String,
    pub phase: String,
    #[serde(flatten)]
    pub trial: Trial,
    /// The calls that its agents made themselves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<Script>,
    /// Its agent was recorded in format 1, which kept requests only in part, so it cannot run again from them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offline_only: bool,
}

impl Stored {
    pub fn key(&self) -> TrialKey {
        TrialKey::of(&self.spec, &self.phase, &self.trial)
    }

    /// None if it has no part in `outcome`.
    pub fn phase_in(&self, outcome: &Outcome) -> Option<Phase> {
        let held_out = outcome.first_query().into_iter().flat_map(|query| [Phase::Gate(query), Phase::Control(query)]);
        [Phase::Search].into_iter().chain(held_out).find(|phase| phase.to_string() == self.phase)
    }

    fn row(&self) -> [String; COLUMNS.len()] {
        let Self { spec, phase, trial, .. } = self;
        [
            spec.clone(),
            phase.clone(),
            spreadsheet_cell(&trial.task),
            spreadsheet_cell(&trial.family),
            trial.repeat.to_string(),
            trial.reward.map_or(String::new(), |reward| reward.to_string()),
            trial.cost.tokens.to_string(),
            trial.cost.usd.to_string(),
            format!("{:.3}", trial.cost.seconds),
            trial.attempts.to_string(),
            trial.status.to_string(),
        ]
    }
}

/// Writes both files, one spec at a time, and returns the number of trials. One that is `redacted` keeps only figures.
pub async fn write(dir: &Path, db: &Db, outcome: &Outcome, redacted: bool) -> Result<usize> {
    let failed = |cause: std::io::Error| Error::io(dir, cause);
    let mut json = BufWriter::new(File::create(dir.join(JSON_FILE)).map_err(failed)?);
    let mut table = csv::Writer::from_writer(File::create(dir.join(CSV_FILE)).map_err(failed)?);
    table.write_record(COLUMNS).map_err(|cause| failed(cause.into()))?;
    let mut count = 0;
    let controls = outcome.tests().filter_map(|tested| tested.control_spec.as_ref());
    let searched = outcome.search.candidates.iter().map(|candidate| &candidate.id);
    for id in searched.chain(controls.filter(|id| outcome.candidate(id).is_none())) {
        let trials = db.trials_of(id).await?.into_iter();
        let stored = trials.map(|(phase, trial)| Stored {
            spec: id.clone(),
            phase,
            trial,
            agents: Vec::new(),
            offline_only: false,
        });
        for mut stored in stored.filter(|stored| stored.phase_in(outcome).is_some()) {
            let runs = db.runs(&stored.key()).await?;
            (stored.agents, stored.offline_only) = (Script::all(&runs), runs.iter().any(has_format_1_agent));
            if redacted {
                (stored.agents, stored.trial.note, stored.trial.handoff, stored.trial.notices) = Default::default();
                stored.trial.failed_plugins.clear();
            }
            writeln!(json, "{}", serde_json::to_string(&stored).expect("plain data is JSON")).map_err(failed)?;
            table.write_record(stored.row()).map_err(|cause| failed(cause.into()))?;
            count += 1;
        }
    }
    json.flush().and(table.flush()).map_err(failed)?;
    Ok(count)
}

/// Columns are found by name, so that a later release may add one.
pub fn first_change(path: &Path, trials: impl Iterator<Item = Result<Stored>>) -> Result<Option<String>> {
    let unreadable = |cause| Error::in_file(path, format!("cannot be read: {cause}; {}", super::files::RESTORE));
    let mut table = csv::Reader::from_path(path).map_err(unreadable)?;
    let header = table.headers().map_err(unreadable)?.clone();
    for (row, stored) in table.records().zip(trials) {
        let (row, stored) = (row.map_err(unreadable)?, stored?);
        for (column, value) in COLUMNS.into_iter().zip(stored.row()) {
            let cell = header.iter().zip(&row).find(|(name, _)| *name == column);
            if let Some((_, cell)) = cell.filter(|(_, cell)| *cell != value) {
                let key = stored.key();
                return Ok(Some(format!(
                    "the trial {key} has {column} `{value}` in {JSON_FILE}, but `{cell}` in {CSV_FILE}"
                )));
            }
        }
    }
    Ok(None)
}
