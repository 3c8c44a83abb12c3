//! Chooses the kind of sandbox for each task, makes sure at the start that those kinds work, and ends them all.

use crate::blueprint::{Blueprint, Notes};
use crate::container::Container;
use crate::docker::{self, Engine};
use crate::embedded;
use crate::error::SandboxError;
use crate::harbor::{self, Bridge};
use crate::logged::Logged;
use crate::placement::{Choice, Placement, Runner};
use crate::sandbox::Sandbox;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

/// The sandboxes of one command.
#[derive(Default)]
pub struct Sandboxes {
    /// Portable tasks go to Docker too.
    all_in_docker: bool,
    docker: Option<Arc<Engine>>,
    harbor: Option<Arc<Bridge>>,
    /// Why Docker took over, if it did.
    pub notice: Option<String>,
    pub notes: Notes,
}

impl Sandboxes {
    /// For tasks with these containers. The error says what to do.
    pub async fn open(placement: &Placement, containers: &[&Container]) -> Result<Self, String> {
        if placement.runner != Runner::Local {
            // Harbor gives a task whatever it asks for, so Harbor itself must not have the rest.
            let asked = || containers.iter().map(|container| &container.variables);
            let withheld = placement.withheld.iter().chain(asked().flat_map(|variables| &variables.withheld));
            let withheld = withheld.filter(|name| !asked().any(|variables| variables.passed.contains_key(*name)));
            let placement = Placement { withheld: withheld.cloned().collect(), ..placement.clone() };
            return Ok(Self { harbor: Some(Bridge::open(&placement).await?), ..Self::default() });
        }
        let embeds = placement.sandbox != Choice::Docker && containers.iter().any(|container| container.portable);
        let refusal = match if embeds { embedded::probe().await } else { Ok(()) } {
            Err(refusal) if placement.sandbox == Choice::Embedded => return Err(refusal),
            probed => probed.err(),
        };
        let all_in_docker = !embeds || refusal.is_some();
        if !all_in_docker && containers.iter().all(|container| container.portable) {
            return Ok(Self::default());
        }
        let docker = Engine::connect(placement.force_build).await.map_err(|cause| match &refusal {
            Some(refusal) => format!("{refusal}\nDocker would do too, but {cause}"),
            None => format!("these tasks need Docker, but {cause}"),
        })?;
        let notice = refusal.map(|_| "The embedded sandbox does not start here, so Docker takes over, which is slower. `harnest doctor` says why.".into());
        Ok(Self { all_in_docker, docker: Some(docker), notice, ..Self::default() })
    }

    /// A new sandbox, of the kind that its container calls for.
    pub async fn start(&self, blueprint: Blueprint) -> Result<Arc<dyn Sandbox>, SandboxError> {
        let task = blueprint.task.clone();
        match (&self.harbor, &self.docker) {
            (Some(bridge), _) => {
                Logged::start("harbor", &task, Box::pin(harbor::start(bridge, Arc::new(blueprint)))).await
            }
            (_, Some(engine)) if self.all_in_docker || !blueprint.container.portable => {
                Logged::start("docker", &task, Box::pin(docker::start(engine, Arc::new(blueprint)))).await
            }
            _ => Logged::start("embedded", &task, Box::pin(embedded::start(blueprint))).await,
        }
    }

    /// The id of each image that a sandbox has started from, by its name.
    pub fn images(&self) -> BTreeMap<String, String> {
        self.docker.as_ref().map(|engine| engine.images()).unwrap_or_default()
    }
}

/// Never returns if `command_line`, which is this process's, names one of our helpers. Call it before any thread exists.
pub fn serve_if_asked(command_line: &[OsString]) {
    embedded::serve_if_asked(command_line);
    docker::serve_if_asked(command_line);
}

/// Removes what this process has started outside itself. No container starts after it, so call it only at exit.
pub async fn shut_down() {
    if remove_within(Duration::from_secs(120)).await {
        docker::stop_janitor();
    }
}

/// As [`shut_down`], in a hurry. Docker's janitor and Harbor's side of the bridge finish it once we are gone.
pub async fn interrupt() {
    remove_within(Duration::from_secs(1)).await;
}

async fn remove_within(timeout: Duration) -> bool {
    tokio::time::timeout(timeout, async { tokio::join!(docker::shut_down(), harbor::shut_down()) }).await.is_ok()
}
