//! A compose project that is running: all of a task's services.

use super::cleanup::{self, COMPOSE_LABEL};
use super::engine::Engine;
use crate::container::LOG_MOUNTS;
use crate::error::{SandboxError, unavailable};
use bollard::query_parameters::ListContainersOptions;
use std::sync::Arc;

/// Dropping it removes its services.
pub struct Project {
    engine: Arc<Engine>,
    pub name: String,
    /// For the files that we write, and the logs that a compose file mounts.
    pub folder: tempfile::TempDir,
}

impl Drop for Project {
    fn drop(&mut self) {
        let (api, name) = (self.engine.api.clone(), self.name.clone());
        tokio::spawn(async move { cleanup::remove(&api, |other| other == name).await });
    }
}

impl Project {
    /// With a name and a folder of its own, and no service yet.
    pub fn new(engine: &Arc<Engine>) -> Result<Self, SandboxError> {
        let name = cleanup::new_name();
        Ok(Self { engine: engine.clone(), folder: cleanup::new_folder(&name).map_err(unavailable)?, name })
    }

    /// Empties the host's folder that a compose file may have mounted for the verifier's reward.
    pub fn empty_reports(&self) {
        for found in self.folder.path().join(LOG_MOUNTS[0].0).read_dir().into_iter().flatten().flatten() {
            let _ = std::fs::remove_file(found.path()).or_else(|_| std::fs::remove_dir_all(found.path()));
        }
    }

    /// The ids of one service's containers, or of all, running or not.
    pub async fn containers(&self, service: Option<&str>) -> Result<Vec<String>, SandboxError> {
        let mut labels = vec![format!("{COMPOSE_LABEL}={}", self.name)];
        labels.extend(service.map(|name| format!("com.docker.compose.service={name}")));
        let options =
            ListContainersOptions { all: true, filters: Some([("label".into(), labels)].into()), ..Default::default() };
        let found = self.engine.api.list_containers(Some(options)).await.map_err(unavailable)?;
        Ok(found.into_iter().filter_map(|container| container.id).collect())
    }
}
