//! The Docker sandbox: a task's own image or compose file, or for a portable task, a likeness of the embedded sandbox.

mod artifacts;
mod cleanup;
mod collect;
mod command;
mod compose;
mod container;
mod engine;
mod grade;
mod image;
mod install;
mod janitor;
mod portable;
mod relay;
mod separate;
mod workspace;

pub use cleanup::shut_down;
pub use engine::Engine;
pub use janitor::{dismiss, serve_if_asked};

use super::entry::placed_in;
use super::once::Once;
use super::shell::Shell;
use super::{
    Blueprint, Entry, Executed, Graded, HARNESS_LOGS, Kind, Listener, PORTABLE_ENV, PORTABLE_USER, Sandbox,
    SandboxError, Script, WORKSPACE, unavailable,
};
use crate::container::{Compose, Container, Healthcheck, Separate};
use async_trait::async_trait;
use bollard::models::{ContainerCreateBody, HostConfig, Mount};
use container::{Caller, Running};
use futures::future::BoxFuture;
use grade::Pristine;
use install::Shelf;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

const MAX_PROCESSES: i64 = 4096;

struct Docker {
    container: Running,
    blueprint: Arc<Blueprint>,
    caller: Caller,
    /// The id of the task's image, and the user that it names.
    image: String,
    image_user: String,
    pristine: Arc<Pristine>,
    /// The workspace as the task starts it, once a diff has needed it.
    first_files: Arc<OnceCell<Vec<Entry>>>,
}

pub async fn start(engine: &Arc<Engine>, blueprint: Arc<Blueprint>) -> Result<Arc<dyn Sandbox>, SandboxError> {
    // No harness has run yet, so none can be to blame.
    let docker = Docker::start(engine, blueprint).await;
    Ok(Arc::new(
        docker.map_err(|error| if let SandboxError::Broken(cause) = error { unavailable(cause) } else { error })?,
    ))
}

fn assignments(env: &BTreeMap<String, String>) -> Vec<String> {
    env.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// A folder in which any user may write.
fn open_folder(path: &str) -> Entry {
    Entry { mode: 0o777, ..Entry::new(path, Kind::Folder, true, Vec::new()) }
}

struct Launched {
    container: Running,
    caller: Caller,
    image: String,
    image_user: String,
}

/// Starts a container or a compose project, with its first files.
async fn launch(engine: &Arc<Engine>, blueprint: &Blueprint) -> Result<Launched, SandboxError> {
    let wanted = &*blueprint.container;
    let mut caller = Caller { user: wanted.user.clone(), workdir: wanted.workdir.clone(), env: Vec::new() };
    if wanted.portable {
        let usual = PORTABLE_ENV.iter().chain(&[("HOME", "/tmp"), ("TMPDIR", "/tmp")]);
        let env = usual.map(|(name, value)| format!("{name}={value}")).collect();
        let user = Some(format!("{PORTABLE_USER}:{PORTABLE_USER}"));
        caller = Caller { user, workdir: Some(WORKSPACE.into()), env };
    } else if blueprint.surroundings.is_some() {
        // The daemon would make any other, and hide whether the image has it.
        caller.workdir = Some("/".into());
    }
    caller.env.extend(assignments(&blueprint.env));
    let container = match wanted.compose.as_ref().filter(|_| !wanted.portable) {
        Some(file) => {
            let (project, id) = compose::up(engine, blueprint, file).await?;
            Running::adopt(engine, id, project)
        }
        None => Running::start(engine, body(engine, blueprint, image::prepare(engine, wanted).await?, &caller)).await?,
    };

    let about = engine.api.inspect_container(&container.id, None).await.map_err(unavailable)?;
    let (image, config) = (about.image.unwrap_or_default(), about.config.unwrap_or_default());
    engine.note_image(config.image.unwrap_or_default(), image.clone());
    caller.workdir = caller.workdir.or(config.working_dir).filter(|dir| !dir.is_empty());
    if wanted.portable {
        portable::lay_out(&container, blueprint.files.clone()).await?;
    } else if let Some(surroundings) = &blueprint.surroundings {
        caller.workdir = Some(workspace::lay_out(&container, &caller, &blueprint.files, surroundings).await?);
    } else if !blueprint.files.is_empty() {
        let archive = super::to_tar(&blueprint.files, 0).map_err(unavailable)?;
        container.put_archive(caller.workdir.as_deref().unwrap_or("/"), archive).await?;
    }
    Ok(Launched { container, caller, image, image_user: config.user.unwrap_or_default() })
}

impl Docker {
    async fn start(engine: &Arc<Engine>, blueprint: Arc<Blueprint>) -> Result<Self, SandboxError> {
        static PRISTINE: Once<Result<Arc<Pristine>, SandboxError>> = Once::new();
        // A verifier's image that cannot be had is to show before any model is paid.
        if let Some(Separate { container, .. }) = &blueprint.container.separate
            && (container.image.is_some() || container.build.is_some())
        {
            image::prepare(engine, container).await?;
        }
        let Launched { container, caller, image, image_user } = launch(engine, &blueprint).await?;
        // The older format's /logs is a folder of the host's.
        if !matches!(blueprint.container.compose, Some(Compose::Whole(_))) {
            container.put(&HARNESS_LOGS.map(open_folder), 0).await?;
        }
        let pristine = PRISTINE.get(&image, async { Pristine::of(&container).await.map(Arc::new) }).await?;
        let first_files = Arc::default();
        let docker = Self { container, blueprint, caller, image, image_user, pristine, first_files };
        if let Some(healthcheck) = &docker.blueprint.container.healthcheck {
            docker.wait_until_healthy(healthcheck).await?;
        }
        Ok(docker)
    }

    async fn wait_until_healthy(&self, healthcheck: &Healthcheck) -> Result<(), SandboxError> {
        let seconds = |value: f32| Duration::try_from_secs_f32(value.min(86_400.0)).unwrap_or_default();
        let (started, mut failures) = (Instant::now(), 0);
        while self.exec(&healthcheck.command, seconds(healthcheck.timeout_sec)).await?.exit_code != 0 {
            failures += u32::from(started.elapsed() >= seconds(healthcheck.start_period_sec));
            if failures >= healthcheck.retries.max(1) {
                return Err(unavailable(format!("its healthcheck `{}` does not pass", healthcheck.command)));
            }
            tokio::time::sleep(seconds(healthcheck.interval_sec)).await;
        }
        Ok(())
    }

    /// A new container with this one's files and limits, and none of its processes.
    async fn copy(&self, adjust: impl FnOnce(&mut HostConfig)) -> Result<Running, SandboxError> {
        let copy = self.container.copy(|host| {
            host.mounts = Some(mounts(&self.blueprint));
            adjust(host);
        });
        let copy = copy.await?;
        if self.blueprint.container.portable {
            portable::carry(&self.container, &copy).await?;
        }
        Ok(copy)
    }

    /// The same sandbox in another container.
    fn moved_to(&self, container: Running) -> Self {
        Self {
            container,
            blueprint: self.blueprint.clone(),
            caller: self.caller.clone(),
            image: self.image.clone(),
            image_user: self.image_user.clone(),
            pristine: self.pristine.clone(),
            first_files: self.first_files.clone(),
        }
    }
}

fn mounts(blueprint: &Blueprint) -> Vec<Mount> {
    Shelf::all(blueprint)
        .iter()
        .map(Shelf::mount)
        .chain(blueprint.container.portable.then(portable::workspace))
        .collect()
}

fn body(engine: &Engine, blueprint: &Blueprint, image: String, caller: &Caller) -> ContainerCreateBody {
    let Container { portable, online, cpus, memory_mb, .. } = *blueprint.container;
    let host = HostConfig {
        network_mode: Some(if online && !portable { "bridge" } else { "none" }.into()),
        // The daemon refuses more cores than it has.
        nano_cpus: cpus.map(|cpus| (cpus.min(engine.cpus) * 1e9) as i64),
        memory: memory_mb.map(|megabytes| (megabytes.min(1 << 30) << 20) as i64),
        pids_limit: Some(MAX_PROCESSES),
        mounts: Some(mounts(blueprint)),
        security_opt: portable.then(|| vec!["no-new-privileges".into()]),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image),
        // For a user's folder an image only lends its programs, and may well be made to run one of them.
        entrypoint: blueprint.surroundings.as_ref().map(|_| vec![String::new()]),
        hostname: portable.then(|| "sandbox".into()),
        working_dir: caller.workdir.clone(),
        env: Some(assignments(&blueprint.env)),
        host_config: Some(host),
        ..Default::default()
    }
}

#[async_trait]
impl Shell for Docker {
    async fn pipe(&self, script: &str, input: &[u8]) -> Result<Vec<u8>, SandboxError> {
        self.container.pipe(&self.caller, script, input).await
    }

    async fn pack(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.fetch(left_out).await
    }
}

#[async_trait]
impl Sandbox for Docker {
    async fn exec(&self, command: &str, timeout: Duration) -> Result<Executed, SandboxError> {
        self.container.exec(&self.caller, command, timeout).await
    }

    async fn exec_until(&self, command: &str, stop: BoxFuture<'_, ()>) -> Result<Executed, SandboxError> {
        self.container.exec_until(&self.caller, command, stop).await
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
        let fresh = || async { start(&self.container.engine, self.blueprint.clone()).await?.save(&[]).await };
        super::diff::between(self.first_files.get_or_try_init(fresh).await?.clone(), self.pack(&[]).await?).await
    }

    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.list_folders(folders).await
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.pack(left_out).await
    }

    async fn restore(&self, files: Vec<Entry>) -> Result<(), SandboxError> {
        self.unpack(&files).await
    }

    async fn fork(&self) -> Result<Arc<dyn Sandbox>, SandboxError> {
        Ok(Arc::new(self.moved_to(self.copy(|_| ()).await?)))
    }

    async fn listen(&self) -> Result<Listener, SandboxError> {
        relay::listen(&self.container, &self.caller).await
    }

    async fn install(&self, command: &str) -> Result<String, SandboxError> {
        self.provide(command).await
    }

    async fn solve(&self, solution: Script) -> Result<Executed, SandboxError> {
        self.container.put(&placed_in("/solution", solution.files), 0).await?;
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
}
