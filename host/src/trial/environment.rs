//! Joins tasks to sandboxes: starts a task's environment, and runs its reference solution there.

use super::guarded::Guarded;
use crate::flow::Caps;
use crate::task::{Content, Part, SOLUTION_SCRIPT, Task};
use crate::workspace::Workspace;
use harnest_sandbox::{Blueprint, Entry, Executed, Kind, Sandbox, SandboxError, Sandboxes, Script};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// For a solution whose task gives the agent no timeout.
const SOLUTION_TIMEOUT: Duration = Duration::from_secs(600);

/// What bounds a trial of `task` that may spend `usd`.
pub fn caps(task: &Task, usd: Option<f64>) -> Caps {
    let seconds = task.agent_timeout.map(|timeout| timeout.as_secs_f64());
    Caps { seconds, usd, online: task.container.online && !task.container.portable }
}

/// A new sandbox that holds the task's first files, and neither its tests nor its solution.
pub async fn start(sandboxes: &Sandboxes, task: &Task) -> Result<Arc<dyn Sandbox>, SandboxError> {
    guarded(sandboxes, task, blueprint(sandboxes, task), None).await
}

/// As [`start`], with a place for what each of `installs` installs, and for nothing else. For work on a user's folder,
/// it holds a copy of that. `reached` are the files that an earlier run left.
pub async fn start_for(
    installs: BTreeSet<String>,
    sandboxes: &Sandboxes,
    task: &Task,
    workspace: Option<&Arc<Workspace>>,
    reached: Option<Vec<Entry>>,
) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let blueprint = Blueprint { installs, ..blueprint(sandboxes, task) };
    let Some(workspace) = workspace else {
        let sandbox = guarded(sandboxes, task, blueprint, None).await?;
        return match reached {
            Some(files) => sandbox.restore(files).await.map(|()| sandbox),
            None => Ok(sandbox),
        };
    };
    let files = reached.as_ref().unwrap_or(&workspace.files);
    let blueprint = Blueprint { files: files.clone(), surroundings: Some(workspace.surroundings.clone()), ..blueprint };
    let sandbox = guarded(sandboxes, task, blueprint, Some(workspace.clone())).await?;
    workspace.enter(&*sandbox, files).await.map(|()| sandbox)
}

async fn guarded(
    sandboxes: &Sandboxes,
    task: &Task,
    blueprint: Blueprint,
    workspace: Option<Arc<Workspace>>,
) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let secrets = task.secrets();
    let inner = sandboxes.start(blueprint).await.map_err(|error| error.hiding(&secrets))?;
    Ok(if secrets.is_empty() && workspace.is_none() { inner } else { Arc::new(Guarded { inner, secrets, workspace }) })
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
        surroundings: None,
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

fn entries(part: &Part) -> Vec<Entry> {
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
