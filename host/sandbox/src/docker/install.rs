//! Installs a program in a container of its own, and copies the result to its volume.

use super::container::{Caller, Running};
use super::image;
use super::instance::Docker;
use super::volume::StoreVolume;
use crate::error::{SandboxError, unavailable};
use crate::install::{Installation, System, failed};
use crate::sandbox::Sandbox;
use bollard::models::{ContainerCreateBody, HostConfig, Mount};
use std::time::Duration;

/// Where a builder has the store.
const STORE: &str = "/opt/harnest-store";

impl Docker {
    pub(super) async fn provide(&self, command: &str) -> Result<String, SandboxError> {
        let about = self.container.engine.api.inspect_image(&self.image).await.map_err(unavailable)?;
        let architecture = about.architecture.unwrap_or_default();
        let name = match (&self.blueprint.container.image, &self.blueprint.container.build) {
            (Some(image), _) => format!("the image {image}"),
            (_, Some(folder)) => format!("the image of {}", folder.join("Dockerfile").display()),
            _ => format!("the image of {}", self.blueprint.task.display()),
        };
        let system = System { kind: "docker", architecture: &architecture, identity: &self.image, name };
        let installation = Installation::new(command, &self.blueprint, system)?;
        let is_there = || self.container.has(&installation.prefix);
        installation.provide(self, is_there, self.make(&installation, &architecture)).await
    }

    async fn make(&self, installation: &Installation<'_>, architecture: &str) -> Result<(), SandboxError> {
        let engine = &self.container.engine;
        let image = match installation.per_platform {
            Some(_) => image::builder(engine, architecture).await?,
            None => self.image.clone(),
        };
        let store =
            Mount { target: Some(STORE.into()), read_only: None, ..StoreVolume::new(&installation.store).mount() };
        let body = ContainerCreateBody {
            image: Some(image),
            entrypoint: Some(vec![String::new()]),
            host_config: Some(HostConfig { mounts: Some(vec![store]), ..Default::default() }),
            ..Default::default()
        };
        let mut builder = self.moved_to(Running::start(engine, body).await?);
        builder.caller = Caller { user: Some("0".into()), ..Caller::default() };
        installation.run(&builder).await?;

        // A rename fails if another machine has been quicker. A draft that is a day old is what a kill left.
        let Installation { prefix, folder, .. } = installation;
        let draft = format!(".draft-{:032x}", rand::random::<u128>());
        let script = format!(
            "cd {STORE} || exit; find . -maxdepth 1 -name '.draft-*' -mtime +0 -exec rm -rf {{}} +
             cp -a {prefix} {draft} && touch {draft} && sync -f . && mv -T {draft} {folder}
             rm -rf {draft}; [ -d {folder} ]"
        );
        let stored = builder.exec(&script, Duration::from_secs(1800)).await.map_err(failed)?;
        if stored.exit_code == 0 { Ok(()) } else { Err(failed(harnest_base::text::clip(stored.stderr.trim(), 600))) }
    }
}
