//! What `harnest run` writes into a handoff, so that another process can take up the same work.

use crate::spec::Spec;
use crate::study::{Config, DB_FILE};
use crate::trial::handoff::HandoffSetup;
use harnest_base::error::{Error, Result};
use harnest_sandbox::IGNORE_FILE;
use serde::{Deserialize, Serialize};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const RUNS: &str = "harnest-runs";

/// Paths are absolute. Users keep these, so fields are only ever added.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub spec: Spec,
    pub config: Option<PathBuf>,
    pub work: Work,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    Task(PathBuf),
    Workspace(Folder),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Folder {
    pub dir: PathBuf,
    pub instruction: String,
    pub check: Option<String>,
    pub image: Option<String>,
    /// The folder as the first run found it. Patches start from there, so that they undo no later edit of the user's.
    pub before: Option<PathBuf>,
}

impl Origin {
    pub fn handoff_setup(spec: &Spec, config: &Config, work: Work, file: PathBuf) -> Result<HandoffSetup> {
        let origin = Self { spec: spec.clone(), config: config.file.canonicalize().ok(), work };
        let origin = serde_json::to_value(origin).map_err(|cause| Error::in_file(&file, cause))?;
        Ok(HandoffSetup { file, origin, workspace: None, resumes: None })
    }
}

/// For a run that was given no `--out`. Nothing is made until it is needed.
pub fn new_folder() -> PathBuf {
    Path::new(RUNS).join(format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id()))
}

/// Makes the folder for a run on `workspace`. It holds a copy of that, so it is private, and hidden from git.
pub fn hide(out: &Path, workspace: &Path) -> Result<()> {
    let folder = if out.starts_with(RUNS) { Path::new(RUNS) } else { out };
    let is_empty = !out.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let is_ours = (folder != out || is_empty) && !folder.canonicalize().is_ok_and(|folder| folder == workspace);
    let made = out
        .parent()
        .map(std::fs::create_dir_all)
        .transpose()
        .and_then(|_| DirBuilder::new().recursive(true).mode(0o700).create(out));
    made.map_err(|cause| Error::in_file(out, format!("cannot be made a folder: {cause}; choose another --out")))?;
    // The folder may be one that others can read, and the database holds the prompts.
    if !out.join(DB_FILE).exists() {
        harnest_base::files::write_private(&out.join(DB_FILE), "")?;
    }
    let file = folder.join(IGNORE_FILE);
    if is_ours && !file.exists() { harnest_base::files::write_whole(&file, "*\n") } else { Ok(()) }
}

/// What a person needs to know of a handoff.
pub fn describe(file: &Path, handoff: &serde_json::Value) -> String {
    let [reason, question] = ["reason", "question"].map(|key| handoff[key].as_str().unwrap_or_default());
    let file = crate::tools::apply::shell_word(file);
    format!("Handed off: {reason}.\n{question}\nTo go on: harnest run --resume {file} --hint \"...\"")
}
