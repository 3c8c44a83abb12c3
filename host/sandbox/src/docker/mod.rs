//! The Docker sandbox: a task's own image or compose file, or for a portable task, a likeness of the embedded sandbox.

mod artifacts;
mod audit;
mod cleanup;
mod collect;
mod command;
mod compose;
mod container;
mod daemon;
mod ending;
mod engine;
mod entrypoint;
mod grade;
mod image;
mod install;
mod instance;
mod janitor;
mod launch;
mod login;
mod overlay;
mod portable;
mod project;
mod relay;
mod separate;
mod volume;
mod workspace;

pub use cleanup::shut_down;
pub use engine::Engine;
pub use janitor::{serve_if_asked, stop as stop_janitor};

use crate::audit::{Audit, Undo};
use crate::blueprint::Blueprint;
use crate::container::Compose;
use crate::diff;
use crate::entry::{Entry, Kind, placed_in};
use crate::error::{SandboxError, unavailable};
use crate::executed::Executed;
use crate::listener::Listener;
use crate::sandbox::{Graded, Sandbox, Script, Stage};
use crate::shell::Shell;
use async_trait::async_trait;
use container::{Caller, assignments};
use futures::future::BoxFuture;
use instance::Docker;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub async fn start(engine: &Arc<Engine>, blueprint: Arc<Blueprint>) -> Result<Arc<dyn Sandbox>, SandboxError> {
    // No harness has run yet, so none can be to blame.
    let docker = Docker::start(engine, blueprint).await;
    Ok(Arc::new(
        docker.map_err(|error| if let SandboxError::Broken(cause) = error { unavailable(cause) } else { error })?,
    ))
}

#[async_trait]
impl Shell for Docker {
    async fn pipe(&self, script: &str, input: &[u8]) -> Result<Vec<u8>, SandboxError> {
        self.container.pipe(&self.caller, script, input).await
    }

    async fn pack(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        workspace::fetch(&self.container, &self.caller, left_out).await
    }
}

#[async_trait]
impl Sandbox for Docker {
    async fn exec(&self, command: &str, timeout: Duration) -> Result<Executed, SandboxError> {
        self.container.exec(&self.harness(), command, timeout).await
    }

    async fn exec_until(&self, command: &str, stop: BoxFuture<'_, ()>) -> Result<Executed, SandboxError> {
        self.container.exec_until(&self.harness(), command, stop).await
    }

    async fn read_file(&self, path: &str) -> Result<Vec<u8>, SandboxError> {
        self.read(path).await
    }

    async fn write_file(&self, path: &str, bytes: &[u8]) -> Result<(), SandboxError> {
        self.write(path, bytes).await
    }

    async fn fingerprint(&self) -> Result<String, SandboxError> {
        self.digest().await
    }

    async fn diff(&self) -> Result<String, SandboxError> {
        // It holds each file's inode, and so differs between any two containers.
        let index = &[".git/index".into()];
        let fresh = || async { start(&self.container.engine, self.blueprint.clone()).await?.save(index).await };
        diff::between(self.first_files.get_or_try_init(fresh).await?.clone(), self.pack(index).await?).await
    }

    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        workspace::list(&self.container, &self.caller, folders).await
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.pack(left_out).await
    }

    async fn restore(&self, files: Vec<Entry>) -> Result<(), SandboxError> {
        self.unpack(&files).await
    }

    async fn fork(&self) -> Result<Arc<dyn Sandbox>, SandboxError> {
        self.fork_with(&Undo::default()).await
    }

    async fn listen(&self) -> Result<Listener, SandboxError> {
        relay::listen(&self.container, &self.caller).await
    }

    async fn install(&self, command: &str) -> Result<String, SandboxError> {
        self.provide(command).await
    }

    async fn solve(&self, solution: Script) -> Result<Executed, SandboxError> {
        // Harbor's file for the solution's output exists while it runs, and some tasks look for it.
        let log = Entry { mode: 0o666, ..Entry::new("/logs/agent/oracle.txt", Kind::File, false, Vec::new()) };
        let is_harbors = !matches!(self.blueprint.container.compose, Some(Compose::Whole(_)));
        let mut files = placed_in("/solution", solution.files);
        files.extend(is_harbors.then_some(log));
        self.container.put(&files, 0).await?;
        let env = [self.caller.env.clone(), vec!["DEBIAN_FRONTEND=noninteractive".into()], assignments(&solution.env)]
            .concat();
        self.container
            .exec(&Caller { env, ..self.caller.clone() }, &format!("/solution/{}", solution.name), solution.timeout)
            .await
    }

    async fn grade(&self, verifier: Script, reports: &[&str]) -> Result<Graded, SandboxError> {
        let collected = self.collect().await?;
        match &self.blueprint.container.separate {
            Some(separate) => self.verify_separately(separate, collected, verifier, reports).await,
            None => self.verify(verifier, reports, collected.notes).await,
        }
    }

    async fn begin_step(&self, stage: &Stage) -> Result<Option<Arc<dyn Sandbox>>, SandboxError> {
        Ok(Some(Arc::new(self.staged(stage).await?)))
    }

    fn audit(&self) -> Option<&dyn Audit> {
        Some(self)
    }
}
