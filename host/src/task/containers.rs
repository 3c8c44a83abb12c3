//! The containers that `task.toml` asks for in one step. A step's own keys win over the task's, as in Harbor.

use super::artifacts::Collect;
use super::config::{Agent, Config, Environment, Network, StepConfig, Verifier};
use super::scalars::User;
use harnest_base::files::{MAX_DOCUMENT_BYTES, read_text};
use harnest_sandbox::WORKSPACE;
use harnest_sandbox::container::{Compose, Container};
use std::path::{Path, PathBuf};

/// A task's settings as they hold in one of its steps, or in a task that has none.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub task: &'a Config,
    pub step: Option<&'a StepConfig>,
    /// The task's canonical folder.
    pub dir: &'a Path,
}

/// The image of a separate verifier that holds its tests.
pub struct TestsImage {
    /// Relative to the task.
    pub folder: PathBuf,
    named: Option<String>,
}

impl<'a> Settings<'a> {
    pub fn all(task: &'a Config, dir: &'a Path) -> Vec<Self> {
        let steps = task.steps.iter().map(Some).chain(task.steps.is_empty().then_some(None));
        steps.map(|step| Self { task, step, dir }).collect()
    }

    /// That of the step, relative to the task.
    pub fn folder(&self) -> PathBuf {
        self.step.map_or_else(PathBuf::new, |step| Path::new("steps").join(&step.name))
    }

    pub fn of_agent<T>(&self, key: impl Fn(&'a Agent) -> Option<T>) -> Option<T> {
        self.step.and_then(|step| key(&step.agent)).or_else(|| key(&self.task.agent))
    }

    fn of_verifier<T>(&self, key: impl Fn(&'a Verifier) -> Option<T>) -> Option<T> {
        self.step.and_then(|step| key(&step.verifier)).or_else(|| key(&self.task.verifier))
    }

    fn is_separate(&self) -> bool {
        self.of_verifier(Verifier::is_separate) == Some(true)
    }

    /// A `[verifier.environment]` takes no key from the task's.
    pub fn verifiers_environment(&self) -> &'a Environment {
        let own = self.of_verifier(|it| it.environment.as_ref()).filter(|_| self.is_separate());
        own.unwrap_or(&self.task.environment)
    }

    /// For the agent and for the verifier, where the task says.
    fn networks(&self) -> [Option<Network>; 2] {
        [
            self.of_agent(|it| it.network_mode).or(self.task.environment.network()),
            self.of_verifier(|it| it.network_mode).or(self.verifiers_environment().network()),
        ]
    }

    fn is_online(&self, mode: Option<Network>) -> bool {
        mode.map_or(!self.task.metadata.harnest.offline, |mode| mode != Network::Offline)
    }

    /// The harness's, with no digest yet, and no separate verifier.
    pub fn container(&self) -> Container {
        let [online, verifier_online] = self.networks().map(|mode| self.is_online(mode));
        let hooks = self.task.verifier.collect.iter().chain(self.step.iter().flat_map(|step| &step.verifier.collect));
        let container = Container {
            user: self.of_agent(|it| it.user.as_ref().map(User::text)),
            verifier_user: self.of_verifier(|it| it.user.as_ref().map(User::text)),
            online,
            verifier_online: if self.is_separate() { online } else { verifier_online },
            healthcheck: self.task.environment.healthcheck.clone(),
            collect: hooks.map(Collect::hook).collect(),
            ..described(&self.task.environment, &self.dir.join("environment"))
        };
        let has_stages = self.is_separate() || !container.collect.is_empty();
        let is_particular = container.user.is_some()
            || container.verifier_user.is_some()
            || container.healthcheck.is_some()
            || container.workdir.as_ref().is_some_and(|dir| dir.trim_end_matches('/') != WORKSPACE)
            || has_stages;
        let is_plain = !container.has_image() && !self.networks().contains(&Some(Network::Public));
        let container = if has_stages || self.step.is_some() { with_workspace(container) } else { container };
        Container { portable: !is_particular && (is_plain || self.task.metadata.harnest.portable), ..container }
    }

    pub fn tests_image(&self) -> Option<TestsImage> {
        let own = self.step.map(|step| (&step.verifier, self.folder().join("tests")));
        let mut candidates = own.into_iter().chain([(&self.task.verifier, "tests".into())]);
        let found = candidates.find_map(|(verifier, folder): (_, PathBuf)| {
            let named = verifier.environment.as_ref().and_then(|own| own.docker_image.clone());
            let is_built =
                ["Dockerfile", "docker-compose.yaml"].iter().any(|it| self.dir.join(&folder).join(it).is_file());
            (named.is_some() || is_built).then_some(TestsImage { folder, named })
        });
        found.filter(|_| self.is_separate())
    }

    /// That of a separate verifier, with no digest yet.
    pub fn verifiers_container(&self) -> Option<Container> {
        let settings = Some(self.verifiers_environment()).filter(|_| self.is_separate())?;
        let (folder, image) = match self.tests_image() {
            Some(TestsImage { folder, named }) => (folder, named),
            None => ("environment".into(), self.task.environment.docker_image.clone()),
        };
        let build_timeout = settings.build_timeout_sec.as_ref().or(self.task.environment.build_timeout_sec.as_ref());
        let online = self.is_online(self.networks()[1]);
        Some(with_workspace(Container {
            image,
            build_timeout: build_timeout.map(|seconds| seconds.0),
            user: self.of_verifier(|it| it.user.as_ref().map(User::text)),
            online,
            verifier_online: online,
            ..described(settings, &self.dir.join(folder))
        }))
    }
}

/// `folder` holds its Dockerfile or compose file, if it has one.
fn described(settings: &Environment, folder: &Path) -> Container {
    let existing = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
    // Harbor reads only the first name. A file of the second that has no `main` is one of the task's own files.
    let has_main = |path: &PathBuf| read_text(path, MAX_DOCUMENT_BYTES).is_ok_and(|text| text.contains("main:"));
    let compose = existing("docker-compose.yaml").or(existing("docker-compose.yml").filter(has_main));
    let memory_mb = settings.memory_mb.map(|size| size.0 as u64).or(settings.memory.as_ref().map(|size| size.0));
    Container {
        image: settings.docker_image.clone().filter(|name| !name.is_empty()),
        build: existing("Dockerfile").map(|_| folder.into()),
        compose: compose.map(Compose::Overlay),
        build_timeout: settings.build_timeout_sec.as_ref().map(|seconds| seconds.0),
        workdir: settings.workdir.clone(),
        cpus: settings.cpus.map(|cpus| cpus.0),
        memory_mb,
        ..Container::default()
    }
}

/// Without an image to name a workdir, a task's files go where a portable task's do.
fn with_workspace(container: Container) -> Container {
    let usual = (!container.has_image()).then(|| WORKSPACE.to_owned());
    Container { workdir: container.workdir.or(usual), ..container }
}
