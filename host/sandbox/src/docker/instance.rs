//! One Docker sandbox: what it holds, how it becomes ready, and how it is copied.

use super::container::{Caller, Running};
use super::engine::Engine;
use super::launch::{Launched, launch, mounts};
use super::pristine::Pristine;
use super::{image, portable};
use crate::blueprint::Blueprint;
use crate::container::{Compose, Healthcheck, Separate};
use crate::entry::{Entry, open_folder};
use crate::error::{SandboxError, unavailable};
use crate::layout::HARNESS_LOGS;
use crate::once::Once;
use bollard::models::HostConfig;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

pub struct Docker {
    pub container: Running,
    pub blueprint: Arc<Blueprint>,
    pub caller: Caller,
    /// The id of the task's image, and the user that it names.
    pub image: String,
    pub image_user: String,
    pub pristine: Arc<Pristine>,
    /// The workspace as the task starts it, once a diff has needed it.
    pub first_files: Arc<OnceCell<Vec<Entry>>>,
}

impl Docker {
    pub async fn start(engine: &Arc<Engine>, blueprint: Arc<Blueprint>) -> Result<Self, SandboxError> {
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
        let timeout = seconds(healthcheck.timeout_sec);
        while self.container.exec(&self.caller, &healthcheck.command, timeout).await?.exit_code != 0 {
            failures += u32::from(started.elapsed() >= seconds(healthcheck.start_period_sec));
            if failures >= healthcheck.retries.max(1) {
                return Err(unavailable(format!("its healthcheck `{}` does not pass", healthcheck.command)));
            }
            tokio::time::sleep(seconds(healthcheck.interval_sec)).await;
        }
        Ok(())
    }

    /// A new container with this one's files and limits, and none of its processes.
    pub async fn copy(&self, adjust: impl FnOnce(&mut HostConfig)) -> Result<Running, SandboxError> {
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
    pub fn moved_to(&self, container: Running) -> Self {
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
