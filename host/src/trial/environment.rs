//! Joins tasks to sandboxes: starts a task's environment, and runs its reference solution there.

use super::guarded::Guarded;
use crate::flow::Caps;
use crate::task::{Content, File, Part, SOLUTION_SCRIPT, Step, Task};
use crate::workspace::Workspace;
use harnest_sandbox::{Blueprint, Entry, Executed, Kind, Sandbox, SandboxError, Sandboxes, Script, Stage};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// For a solution whose task gives the agent no timeout.
const SOLUTION_TIMEOUT: Duration = Duration::from_secs(600);

/// What bounds a trial of `task` that may spend `usd`.
pub fn caps(task: &Task, usd: Option<f64>) -> Caps {
    Caps {
        usd,
        online: task.steps.iter().any(|step| step.container.online && !step.container.portable),
        is_proposal: false,
    }
}

/// A new sandbox that holds the task's first files, and neither its tests nor its solution. It is ready for the
/// first step.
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
    let is_plain = secrets.is_empty() && workspace.is_none();
    let sandbox = if is_plain { inner } else { Arc::new(Guarded { inner, secrets, workspace }) };
    match task.steps.first().filter(|step| step.name.is_some()) {
        Some(step) => begin_step(step, sandbox).await.map_err(|error| SandboxError::Unavailable(error.cause())),
        None => Ok(sandbox),
    }
}

/// The sandbox to use for `step`, which is the one that the step before it left.
pub async fn begin_step(step: &Step, sandbox: Arc<dyn Sandbox>) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let Step { container, files, healthcheck, .. } = step;
    let stage = Stage { container: container.clone(), files: entries(files), healthcheck: healthcheck.clone() };
    Ok(sandbox.begin_step(&stage).await?.unwrap_or(sandbox))
}

fn blueprint(sandboxes: &Sandboxes, task: &Task) -> Blueprint {
    Blueprint {
        files: entries(&task.environment.files),
        env: task.environment.env.clone(),
        hidden: hidden(task),
        container: task.container.clone(),
        task: task.dir.clone(),
        installs: Default::default(),
        notes: sandboxes.notes.clone(),
        surroundings: None,
    }
}

/// Runs the step's reference solution, if it has one.
pub async fn solve(step: &Step, sandbox: &dyn Sandbox) -> Result<Option<Executed>, SandboxError> {
    let Some(solution) = &step.solution else { return Ok(None) };
    let timeout = step.agent_timeout.unwrap_or(SOLUTION_TIMEOUT);
    sandbox.solve(script(solution, SOLUTION_SCRIPT, timeout)).await.map(Some)
}

pub fn script(part: &Part, name: &'static str, timeout: Duration) -> Script {
    Script { name, files: entries(&part.files), env: part.env.clone(), timeout }
}

fn entries(files: &[File]) -> Vec<Entry> {
    let entries = files.iter().map(|file| match &file.content {
        Content::Regular { bytes, executable } => Entry::new(&file.path, Kind::File, *executable, bytes.clone()),
        Content::Digest { .. } => unreachable!("an image's files are in no part"),
        Content::Folder => Entry::new(&file.path, Kind::Folder, true, Vec::new()),
        Content::Symlink(target) => {
            Entry::new(&file.path, Kind::Symlink, true, target.as_os_str().as_encoded_bytes().into())
        }
    });
    entries.collect()
}

/// The task, its neighbours and the user's own folders, wherever links have put them.
fn hidden(task: &Task) -> Vec<PathBuf> {
    let own = [task.dir.join("tests"), task.dir.join("solution"), task.dir.join("steps"), task.dir.clone()];
    let around = [task.dir.parent().map(Path::to_owned), std::env::current_dir().ok(), dirs::home_dir()];
    own.into_iter().chain(around.into_iter().flatten()).filter_map(|folder| folder.canonicalize().ok()).collect()
}
