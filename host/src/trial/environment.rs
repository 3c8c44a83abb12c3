//! Joins tasks to sandboxes: starts a task's environment, and runs its reference solution there.

use super::Harness;
use crate::sandbox::{Blueprint, Entry, Executed, Kind, Sandbox, SandboxError, Sandboxes, Script};
use crate::task::{Content, Part, SOLUTION_SCRIPT, Task};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// For a solution whose task gives the agent no timeout.
const SOLUTION_TIMEOUT: Duration = Duration::from_secs(600);

/// A new sandbox that holds the task's first files, and neither its tests nor its solution.
pub async fn start(sandboxes: &Sandboxes, task: &Task) -> Result<Arc<dyn Sandbox>, SandboxError> {
    sandboxes.start(blueprint(sandboxes, task)).await
}

/// As [`start`], with a place for each agent that `harness` may install, and for no other.
pub async fn start_for(
    harness: &Harness,
    sandboxes: &Sandboxes,
    task: &Task,
) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let given = harness.nodes.iter().filter_map(|node| node.settings.get("install"));
    let tuned = harness.spec.nodes.iter().filter_map(|node| node.tune.get("install")).flatten();
    let installs = given.chain(tuned).filter_map(|command| Some(command.as_str()?.to_owned())).collect();
    sandboxes.start(Blueprint { installs, ..blueprint(sandboxes, task) }).await
}

fn blueprint(sandboxes: &Sandboxes, task: &Task) -> Blueprint {
    Blueprint {
        files: entries(&task.environment),
        env: task.environment.env.clone(),
        hidden: hidden(task),
        container: task.container.clone(),
        task: task.dir.clone(),
        installs: Default::default(),
        notes: sandboxes.notes.clone(),
    }
}

/// Runs the task's reference solution, if it has one.
pub async fn solve(task: &Task, sandbox: &dyn Sandbox) -> Result<Option<Executed>, SandboxError> {
    let Some(solution) = &task.solution else { return Ok(None) };
    let timeout = task.agent_timeout.unwrap_or(SOLUTION_TIMEOUT);
    sandbox.solve(script(solution, SOLUTION_SCRIPT, timeout)).await.map(Some)
}

pub(super) fn script(part: &Part, name: &'static str, timeout: Duration) -> Script {
    Script { name, files: entries(part), env: part.env.clone(), timeout }
}

pub fn entries(part: &Part) -> Vec<Entry> {
    let entries = part.files.iter().map(|file| match &file.content {
        Content::Regular { bytes, executable } => Entry::new(&file.path, Kind::File, *executable, bytes.clone()),
        Content::Digest(_) => unreachable!("an image's files are in no part"),
        Content::Folder => Entry::new(&file.path, Kind::Folder, true, Vec::new()),
        Content::Symlink(target) => {
            Entry::new(&file.path, Kind::Symlink, true, target.as_os_str().as_encoded_bytes().into())
        }
    });
    entries.collect()
}

/// The task, its neighbours and the user's own folders, wherever links have put them.
fn hidden(task: &Task) -> Vec<PathBuf> {
    let own = [task.dir.join("tests"), task.dir.join("solution"), task.dir.clone()];
    let around = [task.dir.parent().map(Path::to_owned), std::env::current_dir().ok(), dirs::home_dir()];
    own.into_iter().chain(around.into_iter().flatten()).filter_map(|folder| folder.canonicalize().ok()).collect()
}
