//! Installations for Docker, whose shelves are volumes. So the daemon need not see any folder of the host's.

use super::container::{Caller, Running};
use super::engine::Engine;
use super::{Docker, image};
use crate::sandbox::install::{self, Installation, System, failed};
use crate::sandbox::{Blueprint, Sandbox, SandboxError, unavailable};
use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, VolumeCreateRequest};
use std::time::Duration;

/// Where a workshop has the shelf.
const SHELF: &str = "/opt/harnest-shelf";

/// A shelf as a container mounts it.
pub struct Shelf {
    pub volume: String,
    pub path: String,
}

impl Shelf {
    fn new(name: &str) -> Self {
        Self { volume: format!("harnest-agent-{name}"), path: install::mount_point(name) }
    }

    pub fn all(blueprint: &Blueprint) -> Vec<Self> {
        blueprint.installs.iter().map(|command| Self::new(&install::shelf(command))).collect()
    }

    /// Compose, unlike the daemon, does not make a volume that outlives its project.
    pub async fn create(&self, engine: &Engine) -> Result<(), SandboxError> {
        let request = VolumeCreateRequest { name: Some(self.volume.clone()), ..Default::default() };
        engine.api.create_volume(request).await.map(drop).map_err(unavailable)
    }

    pub fn mount(&self) -> Mount {
        Mount {
            source: Some(self.volume.clone()),
            target: Some(self.path.clone()),
            typ: Some(MountType::VOLUME),
            read_only: Some(true),
            // Otherwise an image's own files at that path would fill an empty shelf.
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        }
    }
}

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
            Some(_) => image::workshop(engine, architecture).await?,
            None => self.image.clone(),
        };
        let shelf = Mount { target: Some(SHELF.into()), read_only: None, ..Shelf::new(&installation.shelf).mount() };
        let body = ContainerCreateBody {
            image: Some(image),
            entrypoint: Some(vec![String::new()]),
            host_config: Some(HostConfig { mounts: Some(vec![shelf]), ..Default::default() }),
            ..Default::default()
        };
        let mut workshop = self.moved_to(Running::start(engine, body).await?);
        workshop.caller = Caller { user: Some("0".into()), ..Caller::default() };
        installation.run(&workshop).await?;

        // A rename fails if another machine has been quicker. A draft that is a day old is what a kill left.
        let Installation { prefix, folder, .. } = installation;
        let draft = format!(".draft-{:032x}", rand::random::<u128>());
        let script = format!(
            "cd {SHELF} || exit; find . -maxdepth 1 -name '.draft-*' -mtime +0 -exec rm -rf {{}} +
             cp -a {prefix} {draft} && touch {draft} && sync -f . && mv -T {draft} {folder}
             rm -rf {draft}; [ -d {folder} ]"
        );
        let shelved = workshop.exec(&script, Duration::from_secs(1800)).await.map_err(failed)?;
        if shelved.exit_code == 0 { Ok(()) } else { Err(failed(crate::text::clip(shelved.stderr.trim(), 600))) }
    }
}
