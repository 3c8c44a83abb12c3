//! All that an unsolved trial needs to go on in another process: a JSON file, and its workspace in a tar file beside it.

use crate::flow::NodeState;
use crate::spec::Settings;
use crate::workspace::{Workspace, read_files, write_files};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_sandbox::Entry;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// Users keep these, so fields are only ever added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Handoff {
    pub format: u32,
    /// The policy's own, with its question for a person.
    pub handoff: Value,
    /// The spec and the work, as the command wrote them down.
    pub origin: Value,
    pub attempts: u32,
    /// The next attempt's input.
    pub feedback: String,
    pub overrides: Settings,
    pub policy_state: String,
    pub node_state: NodeState,
}

/// Where a trial leaves its handoff, and what it starts from.
#[derive(Default)]
pub struct HandoffSetup {
    pub file: PathBuf,
    pub origin: Value,
    /// For work on a user's folder. What it comes to is kept beside `file`.
    pub workspace: Option<Arc<Workspace>>,
    pub resumes: Option<(Handoff, Vec<Entry>)>,
}

impl Handoff {
    /// With its workspace.
    pub fn read(file: &Path) -> Result<(Self, Vec<Entry>)> {
        let not_one =
            |cause| Error::in_file(file, format!("{cause}; name the .json file that `harnest run` left as a handoff"));
        let json: Value = serde_json::from_str(&files::read_text(file, MAX_BYTES)?).map_err(not_one)?;
        if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            return Err(Error::newer_format(file, "handoff", format, FORMAT));
        }
        Ok((serde_json::from_value(json).map_err(not_one)?, read_files(&file.with_extension("tar"))?))
    }
}

impl HandoffSetup {
    fn workspace_file(&self) -> PathBuf {
        self.file.with_extension("tar")
    }

    /// Without a handoff, an earlier checkpoint is removed.
    pub(super) fn write(&self, handoff: Option<Handoff>, files: &[Entry]) -> Result<()> {
        let Some(handoff) = handoff else {
            let _ = std::fs::remove_file(&self.file);
            let _ = std::fs::remove_file(self.workspace_file());
            return Ok(());
        };
        write_files(&self.workspace_file(), files)?;
        let handoff = Handoff { format: FORMAT, origin: self.origin.clone(), ..handoff };
        files::write_private(
            &self.file,
            serde_json::to_vec_pretty(&handoff).map_err(|cause| Error::at(&self.file, cause))?,
        )
    }
}
