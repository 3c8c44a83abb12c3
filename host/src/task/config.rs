//! `task.toml`: the keys that we honour, and those that set a task aside. Others are ignored, as Harbor does.

use super::access::{Access, template};
use super::artifacts::Collect;
use harnest_sandbox::container::{Compose, Container, Healthcheck};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

type Env = BTreeMap<String, String>;

const WORKSPACE: &str = "/app";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub task: Package,
    pub metadata: Metadata,
    pub agent: Agent,
    pub verifier: Verifier,
    environment: Environment,
    solution: Solution,
    steps: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Package {
    pub name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Metadata {
    pub harnest: Ours,
    pub category: Option<toml::Value>,
    pub difficulty: Option<toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Ours {
    pub check: Option<String>,
    pub family: Option<String>,
    /// The author's word that the task needs neither its image nor the network.
    portable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Agent {
    pub timeout_sec: Option<Seconds>,
    user: Option<User>,
    network_mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Verifier {
    pub timeout_sec: Option<Seconds>,
    env: Env,
    user: Option<User>,
    network_mode: Option<String>,
    environment_mode: Option<Mode>,
    environment: Option<Environment>,
    collect: Vec<Collect>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Shared,
    Separate,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct Environment {
    env: Env,
    docker_image: Option<String>,
    workdir: Option<String>,
    os: Option<String>,
    gpus: u32,
    tpu: Option<IgnoredAny>,
    healthcheck: Option<Healthcheck>,
    build_timeout_sec: Option<Seconds>,
    cpus: Option<f64>,
    memory_mb: Option<u64>,
    memory: Option<Megabytes>,
    mcp_servers: Vec<IgnoredAny>,
    skills_dir: Option<IgnoredAny>,
    network_mode: Option<String>,
    allow_internet: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct Solution {
    env: Env,
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let duration = Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero());
        duration.map(Self).ok_or("a timeout must be a positive, finite number of seconds")
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a user's name or number")]
pub enum User {
    Name(String),
    Id(u32),
}

impl User {
    pub fn text(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Id(id) => id.to_string(),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Megabytes(u64);

impl TryFrom<String> for Megabytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().to_uppercase();
        let scaled = |(unit, scale): (char, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
        let size = [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)].into_iter().find_map(scaled);
        size.filter(|size| *size >= 1.0).map(|size| Self(size as u64)).ok_or("write a size such as \"2G\" or \"512M\"")
    }
}

#[derive(Debug, PartialEq)]
pub enum EnvProblem {
    /// The task needs a variable of the host that the config does not name.
    Withheld(String),
    Invalid(String),
}

impl Environment {
    fn network_mode(&self) -> Option<&str> {
        let older = self.allow_internet.map(|allowed| if allowed { "public" } else { "no-network" });
        self.network_mode.as_deref().or(older)
    }

    /// `folder` holds its Dockerfile or compose file, if it has one.
    fn container(&self, folder: &Path) -> Container {
        let existing = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
        Container {
            image: self.docker_image.clone(),
            build: existing("Dockerfile").map(|_| folder.into()),
            compose: existing("docker-compose.yaml").or(existing("docker-compose.yml")).map(Compose::Overlay),
            build_timeout: self.build_timeout_sec.as_ref().map(|seconds| seconds.0),
            workdir: self.workdir.clone(),
            cpus: self.cpus,
            memory_mb: self.memory_mb.or(self.memory.as_ref().map(|size| size.0)),
            ..Container::default()
        }
    }
}

impl Config {
    /// Why the task cannot be run as its author meant, if so.
    pub fn obstacle(&self, dir: &Path) -> Option<String> {
        let any = |needs: fn(&Environment) -> bool| needs(&self.environment) || needs(self.verifiers_environment());
        let is_known = |mode: &Option<&str>| matches!(mode, None | Some("public" | "no-network"));
        let is_cut_off = |container: Container| {
            !container.portable && container.compose.is_some() && !(container.online && container.verifier_online)
        };
        let unsupported = [
            (!self.steps.is_empty(), "several steps (`steps`)"),
            (any(|it| it.gpus > 0 || it.tpu.is_some()), "an accelerator (`gpus` or `tpu`)"),
            (any(|it| it.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux"))), "an `os` other than Linux"),
            (!self.network_modes().iter().all(is_known), "a `network_mode` other than public or no-network"),
            (
                is_cut_off(self.container(dir)) || self.verifiers_container(dir).is_some_and(is_cut_off),
                "compose without the network",
            ),
            (!self.environment.mcp_servers.is_empty(), "`mcp_servers`"),
            (self.environment.skills_dir.is_some(), "a `skills_dir`"),
        ];
        let (_, need) = unsupported.iter().find(|(needed, _)| *needed)?;
        Some(format!("it needs {need}, which harnest does not support"))
    }

    /// What Harbor would refuse too.
    pub fn contradiction(&self) -> Option<&'static str> {
        (self.verifier.environment_mode == Some(Mode::Shared) && self.verifier.environment.is_some()).then_some(
            "has a [verifier.environment], but `environment_mode` under [verifier] is \"shared\"; remove one of them",
        )
    }

    fn is_separate(&self) -> bool {
        self.verifier.environment.is_some() || self.verifier.environment_mode == Some(Mode::Separate)
    }

    /// A `[verifier.environment]` takes no key from the task's.
    fn verifiers_environment(&self) -> &Environment {
        self.verifier.environment.as_ref().unwrap_or(&self.environment)
    }

    /// For the agent and for the verifier, where the task says.
    fn network_modes(&self) -> [Option<&str>; 2] {
        [
            self.agent.network_mode.as_deref().or(self.environment.network_mode()),
            self.verifier.network_mode.as_deref().or(self.verifiers_environment().network_mode()),
        ]
    }

    /// With no digest yet, and no separate verifier.
    pub fn container(&self, dir: &Path) -> Container {
        let [online, verifier_online] = self.network_modes().map(|mode| mode != Some("no-network"));
        let container = Container {
            user: self.agent.user.as_ref().map(User::text),
            verifier_user: self.verifier.user.as_ref().map(User::text),
            online,
            verifier_online: if self.is_separate() { online } else { verifier_online },
            healthcheck: self.environment.healthcheck.clone(),
            collect: self.verifier.collect.iter().map(Collect::hook).collect(),
            ..self.environment.container(&dir.join("environment"))
        };
        let has_stages = self.is_separate() || !container.collect.is_empty();
        let is_particular = container.user.is_some()
            || container.verifier_user.is_some()
            || container.healthcheck.is_some()
            || container.workdir.as_ref().is_some_and(|dir| dir.trim_end_matches('/') != WORKSPACE)
            || has_stages;
        let is_plain = !container.has_image() && !self.network_modes().contains(&Some("public"));
        let container = if has_stages { with_workspace(container) } else { container };
        Container { portable: !is_particular && (is_plain || self.metadata.harnest.portable), ..container }
    }

    /// Whether a separate verifier has an image of its own, which holds the tests.
    pub fn has_tests_image(&self, dir: &Path) -> bool {
        let is_named = self.verifier.environment.as_ref().is_some_and(|own| own.docker_image.is_some());
        let is_built = ["Dockerfile", "docker-compose.yaml"].iter().any(|name| dir.join("tests").join(name).is_file());
        self.is_separate() && (is_named || is_built)
    }

    /// That of a separate verifier, with no digest yet.
    pub fn verifiers_container(&self, dir: &Path) -> Option<Container> {
        let settings = Some(self.verifiers_environment()).filter(|_| self.is_separate())?;
        let (folder, image) = match self.has_tests_image(dir) {
            true => ("tests", self.verifier.environment.as_ref().and_then(|own| own.docker_image.clone())),
            false => ("environment", self.environment.docker_image.clone()),
        };
        let build_timeout = settings.build_timeout_sec.as_ref().or(self.environment.build_timeout_sec.as_ref());
        let online = self.network_modes()[1] != Some("no-network");
        Some(with_workspace(Container {
            image,
            build_timeout: build_timeout.map(|seconds| seconds.0),
            user: self.verifier.user.as_ref().map(User::text),
            online,
            verifier_online: online,
            ..settings.container(&dir.join(folder))
        }))
    }

    /// The variables of the environment, the verifier's environment, the verifier and the solution, with those of the
    /// host filled in.
    pub fn variables(&self, access: &Access) -> Result<[Env; 4], EnvProblem> {
        let fill = |env: &Env| -> Result<Env, EnvProblem> {
            env.iter().map(|(name, value)| Ok((name.clone(), resolve(name, value, access)?))).collect()
        };
        Ok([
            fill(&self.environment.env)?,
            fill(&self.verifiers_environment().env)?,
            fill(&self.verifier.env)?,
            fill(&self.solution.env)?,
        ])
    }
}

/// Without an image to name a workdir, a task's files go where a portable task's do.
fn with_workspace(container: Container) -> Container {
    let usual = (!container.has_image()).then(|| WORKSPACE.to_owned());
    Container { workdir: container.workdir.or(usual), ..container }
}

/// A value that is wholly `${X}` or `${X:-default}` comes from the host.
fn resolve(name: &str, value: &str, access: &Access) -> Result<String, EnvProblem> {
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        return Err(EnvProblem::Invalid(format!(
            "{name:?} under `env` needs a name without `=`, and no NUL character"
        )));
    }
    let Some((source, default)) = template(value) else { return Ok(value.to_owned()) };
    if !access.passes(source) && default.is_none() {
        return Err(EnvProblem::Withheld(format!(
            "it asks for the host's {source}; to allow that, add it to `pass_env` in the config"
        )));
    }
    access.value(source).or(default.map(str::to_owned)).ok_or_else(|| {
        EnvProblem::Invalid(format!(
            "`{name}` under `env` needs {source}, which is not set; set it, or write ${{{source}:-default}}"
        ))
    })
}
