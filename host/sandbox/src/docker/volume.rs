//! The volumes that hold installations, so that the daemon need not see any folder of the host's.

use super::engine::Engine;
use crate::blueprint::Blueprint;
use crate::error::{SandboxError, unavailable};
use crate::install;
use bollard::models::{Mount, MountType, MountVolumeOptions, VolumeCreateRequest};

/// A store as a container mounts it.
pub struct StoreVolume {
    pub volume: String,
    pub path: String,
}

impl StoreVolume {
    pub fn new(name: &str) -> Self {
        Self { volume: format!("harnest-agent-{name}"), path: install::mount_point(name) }
    }

    pub fn all(blueprint: &Blueprint) -> Vec<Self> {
        blueprint.installs.iter().map(|command| Self::new(&install::store_name(command))).collect()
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
            // Otherwise an image's own files at that path would fill an empty store.
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        }
    }
}
