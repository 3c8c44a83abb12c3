//! The table of trials that `run` writes, and `compare` reads back.

use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::spreadsheet_cell;
use std::path::Path;

/// The table's name in an output folder of `run`.
pub const FILE_NAME: &str = "trials.csv";

/// One trial of `run`. A missing one has no reward.
#[derive(Debug, Clone)]
pub struct Row {
    pub task: String,
    pub family: String,
    pub repeat: u32,
    pub reward: Option<f64>,
    pub tokens: Option<f64>,
    pub usd: Option<f64>,
    pub seconds: Option<f64>,
    pub status: String,
}

pub fn write(path: &Path, rows: &[Row]) -> Result<()> {
    let failed = |cause: csv::Error| Error::at(path, cause);
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["task", "family", "repeat", "reward", "tokens", "usd", "seconds", "status"]).map_err(failed)?;
    for row in rows {
        let [task, family, status] = [&row.task, &row.family, &row.status].map(|text| spreadsheet_cell(text));
        table
            .serialize((task, family, row.repeat, row.reward, row.tokens, row.usd, row.seconds, status))
            .map_err(failed)?;
    }
    files::write_whole(path, table.into_inner().map_err(|cause| Error::at(path, cause))?)
}
