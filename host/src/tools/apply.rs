//! Applies the work that a run on a folder kept, or undoes it.

use crate::events::Listener;
use crate::project::Options;
use crate::report::Printout;
use crate::workspace::{self, Record};
use harnest_base::error::{Error, Result};
use std::path::Path;

/// `harnest apply`: applies the accepted work that [`run_in_folder`](super::run_in_folder) kept in `run`, all or nothing.
pub fn apply(run: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    change_folder(run.as_ref(), false, &options.listener)
}

/// `harnest apply --undo`: puts the files back as they were before that work.
pub fn undo(run: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    change_folder(run.as_ref(), true, &options.listener)
}

fn change_folder(run: &Path, undo: bool, listener: &Listener) -> Result<Printout> {
    let (mut record, change) = Record::read(run)?;
    if undo && !record.applied {
        return Err(Error::in_file(run, "holds work that harnest has not applied, so there is nothing to undo"));
    }
    if !record.accepted {
        return Err(Error::in_file(
            run,
            "holds work that was not accepted; read its patch, and take from that what you want",
        ));
    }
    let change = if undo { change.reversed() } else { change };
    recover(&record.folder, listener)?;
    let (changed, folder) = (record.apply(&change, undo, run)?, record.folder);
    let json = serde_json::json!({ "folder": folder.to_string_lossy(), "changed": changed });
    let (folder, command) = (folder.display(), apply_command(run));
    let text = match (changed, undo) {
        (false, _) => format!("{folder} is that way already."),
        (true, false) => format!("Applied to {folder}: {}. To undo: {command} --undo", change.summary()),
        (true, true) => format!("Undone in {folder}. To apply it again: {command}"),
    };
    Ok(Printout::new(text, json))
}

/// Undoes an apply to `dir` that was cut off, if there is one, and says so.
pub fn recover(dir: &Path, listener: &Listener) -> Result<()> {
    if let Some(kept) = workspace::recover(dir)? {
        let (dir, kept) = (dir.display(), kept.display());
        listener.note(&format!(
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
