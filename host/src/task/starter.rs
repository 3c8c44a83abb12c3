//! The starter's tasks, which are built into harnest.

use harnest_base::error::{Error, Result};
use include_dir::{Dir, DirEntry, include_dir};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

static TASKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/starter/tasks");

pub fn count() -> usize {
    TASKS.dirs().count()
}

/// Writes them all into the new folder `to`.
pub fn write(to: &Path) -> Result<()> {
    write_tasks(&TASKS, to).map_err(|cause| Error::io(to, cause))
}

/// Plain writes, since these replace nothing, and syncing each of some 600 files is slow.
fn write_tasks(from: &Dir, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to.join(from.path()))?;
    for entry in from.entries() {
        match entry {
            DirEntry::Dir(dir) => write_tasks(dir, to)?,
            DirEntry::File(file) => {
                let path = to.join(file.path());
                std::fs::write(&path, file.contents())?;
                // Embedding loses modes. Only the verifiers and solutions have one.
                if path.ends_with("tests/test.sh") || path.ends_with("solution/solve.sh") {
                    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
                }
            }
        }
    }
    Ok(())
}
