//! `harnest apply`: applies the work that `run --workspace` kept, or undoes it.

use super::progress::note;
use super::{print, print_json};
use crate::error::{Error, Result};
use crate::workspace::{self, Record};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder that `run --workspace` wrote
    run: PathBuf,
    /// Put the files back as they were before the work
    #[arg(long)]
    undo: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Args { run, undo, json }: Args) -> Result<()> {
    let (mut record, change) = Record::read(&run)?;
    if undo && !record.applied {
        return Err(Error::in_file(&run, "holds work that harnest has not applied, so there is nothing to undo"));
    }
    if !record.accepted {
        return Err(Error::in_file(
            &run,
            "holds work that was not accepted; read its patch, and take from that what you want",
        ));
    }
    let change = if undo { change.reversed() } else { change };
    recover(&record.folder)?;
    let (changed, folder) = (record.apply(&change, undo, &run)?, record.folder);
    if json {
        return print_json(&serde_json::json!({ "folder": folder.to_string_lossy(), "changed": changed }));
    }
    let (folder, command) = (folder.display(), apply_command(&run));
    print(&match (changed, undo) {
        (false, _) => format!("{folder} is that way already."),
        (true, false) => format!("Applied to {folder}: {}. To undo: {command} --undo", change.summary()),
        (true, true) => format!("Undone in {folder}. To apply it again: {command}"),
    })
}

/// Undoes an apply to `dir` that was cut off, if there is one, and says so.
pub fn recover(dir: &Path) -> Result<()> {
    if let Some(kept) = workspace::recover(dir)? {
        let (dir, kept) = (dir.display(), kept.display());
        note(&format!(
            "An apply to {dir} had been cut off, and is now undone. {kept} has what that took out, and may be deleted."
        ));
    }
    Ok(())
}

pub fn apply_command(run: &Path) -> String {
    format!("harnest apply {}", shell_word(run))
}

pub fn shell_word(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
