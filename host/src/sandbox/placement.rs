//! Chooses the kind of sandbox for each task, and makes sure at the start that those kinds work.

use super::docker::{self, Engine};
use super::harbor::{self, Bridge};
use super::{Blueprint, Notes, Sandbox, SandboxError, embedded};
use crate::container::{Compose, Container, is_needed_by_docker};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// Embedded where the task and the machine allow it, else Docker
    #[default]
    Auto,
    Embedded,
    Docker,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Runner {
    /// This machine's sandboxes
    #[default]
    Local,
    /// Harbor, which starts each environment and runs each verifier
    Harbor,
    /// The one environment of the Harbor agent that started this process.
    #[value(skip)]
    Agent,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Placement {
    /// Where commands run
    #[arg(long, value_name = "KIND", value_enum, default_value_t, ignore_case = true)]
    pub sandbox: Choice,
    /// Build a task's Dockerfile even if it names an image
    #[arg(long)]
    pub force_build: bool,
    /// Who starts the environments
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "sandbox")]
    pub runner: Runner,
    /// With --runner harbor, its environment, such as docker, daytona or modal [default: docker]
    #[arg(long, value_name = "NAME", requires = "runner")]
    pub harbor_env: Option<String>,
    /// With --runner harbor, let a branch work in a new environment with a copy of the workdir
    #[arg(long, requires = "runner")]
    pub copy_forks: bool,
    /// The variables that Harbor is started without, such as the models' keys.
    #[arg(skip)]
    pub withheld: Vec<String>,
}

impl Placement {
    /// Why a task cannot run where it was told to.
    pub fn obstacle(&self, container: &Container) -> Option<String> {
        let verifiers = container.separate.as_ref().and_then(|separate| separate.container.compose.as_ref());
        if (self.runner != Runner::Local || container.compose.as_ref().or(verifiers).is_some())
            && let Some(name) = container.variables.withheld.iter().find(|name| is_needed_by_docker(name))
        {
            return Some(format!("it would read the host's {name}; to allow that, add it to `pass_env` in the config"));
        }
        let reason = match (self.runner, &container.compose) {
            (Runner::Harbor, Some(Compose::Whole(_))) => "Harbor does not run the older task.yaml layout",
            (Runner::Harbor, _) if !container.has_image() => {
                "Harbor needs an environment/Dockerfile or a `docker_image`"
            }
            (Runner::Local, _)
                if self.sandbox == Choice::Embedded
                    && (container.separate.is_some() || !container.collect.is_empty()) =>
            {
                "it needs Docker, for a separate verifier or `collect`; leave out --sandbox embedded"
            }
            (Runner::Local, _) if self.sandbox == Choice::Embedded && !container.portable => {
                "it needs Docker; leave out --sandbox embedded, or if it runs on this machine's programs with no \
                 network, set `portable = true` under [metadata.harnest]"
            }
            _ => return None,
        };
        Some(reason.into())
    }

    pub fn can_fork(&self) -> bool {
        self.runner == Runner::Local || self.copy_forks
    }
}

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

    pub async fn start(&self, blueprint: Blueprint) -> Result<Arc<dyn Sandbox>, SandboxError> {
        match (&self.harbor, &self.docker) {
            (Some(bridge), _) => harbor::start(bridge, Arc::new(blueprint)).await,
            (_, Some(engine)) if self.all_in_docker || !blueprint.container.portable => {
                docker::start(engine, Arc::new(blueprint)).await
            }
            _ => embedded::start(blueprint).await,
        }
    }

    /// The id of each image that a sandbox has started from, by its name.
    pub fn images(&self) -> BTreeMap<String, String> {
        self.docker.as_ref().map(|engine| engine.images()).unwrap_or_default()
    }
}

/// Removes what this process has started outside itself.
pub async fn shut_down() {
    if remove_within(Duration::from_secs(120)).await {
        docker::dismiss();
    }
}

/// As [`shut_down`], in a hurry. Docker's janitor and Harbor's side of the bridge finish it once we are gone.
pub async fn interrupt() {
    remove_within(Duration::from_secs(1)).await;
}

async fn remove_within(patience: Duration) -> bool {
    tokio::time::timeout(patience, async { tokio::join!(docker::shut_down(), harbor::shut_down()) }).await.is_ok()
}
