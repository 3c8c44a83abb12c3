//! `task.toml`: the keys that we honour, and those that set a task aside. Others are ignored, as Harbor does.

use super::access::Env;
use super::artifacts::Collect;
use super::offers::McpServer;
use super::scalars::{Megabytes, Number, Seconds, User};
use crate::reward::{self, Rewards};
use harnest_sandbox::container::Healthcheck;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub task: Package,
    pub metadata: Metadata,
    pub agent: Agent,
    pub verifier: Verifier,
    pub environment: Environment,
    pub solution: Solution,
    pub steps: Vec<StepConfig>,
    pub multi_step_reward_strategy: Strategy,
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
    pub reward_key: Option<String>,
    /// The author's word that the task needs neither its image nor the network.
    pub portable: bool,
    /// No network in harnest's own sandboxes. Under Harbor, whose agents need it, `network_mode` alone counts.
    pub offline: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Agent {
    pub timeout_sec: Option<Seconds>,
    pub user: Option<User>,
    pub network_mode: Option<Network>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Verifier {
    pub timeout_sec: Option<Seconds>,
    pub env: Env,
    pub user: Option<User>,
    pub network_mode: Option<Network>,
    environment_mode: Option<Mode>,
    pub environment: Option<Environment>,
    pub collect: Vec<Collect>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Shared,
    Separate,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Network {
    Public,
    #[serde(rename = "no-network")]
    Offline,
    Allowlist,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Environment {
    pub env: Env,
    pub docker_image: Option<String>,
    pub workdir: Option<String>,
    os: Option<String>,
    gpus: Number,
    tpu: Option<IgnoredAny>,
    pub healthcheck: Option<Healthcheck>,
    pub build_timeout_sec: Option<Seconds>,
    pub cpus: Option<Number>,
    pub memory_mb: Option<Number>,
    pub memory: Option<Megabytes>,
    pub mcp_servers: Vec<McpServer>,
    pub skills_dir: Option<String>,
    network_mode: Option<Network>,
    allow_internet: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Solution {
    pub env: Env,
}

#[derive(Deserialize)]
#[serde(expecting = "a table with a `name`")]
pub struct StepConfig {
    pub name: String,
    #[serde(default)]
    pub agent: Agent,
    #[serde(default)]
    pub verifier: Verifier,
    min_reward: Option<MinReward>,
    pub healthcheck: Option<Healthcheck>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a table of numbers by the rewards' names")]
enum MinReward {
    One(f64),
    Named(Rewards),
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Mean,
    Final,
}

impl StepConfig {
    pub fn min_rewards(&self) -> Rewards {
        match &self.min_reward {
            None => Rewards::new(),
            Some(MinReward::One(least)) => [(reward::USUAL.into(), *least)].into(),
            Some(MinReward::Named(least)) => least.clone(),
        }
    }
}

impl Verifier {
    /// None if it does not say.
    pub fn is_separate(&self) -> Option<bool> {
        self.environment_mode.map(|mode| mode == Mode::Separate).or(self.environment.as_ref().map(|_| true))
    }
}

impl Environment {
    pub fn network(&self) -> Option<Network> {
        let older = self.allow_internet.map(|allowed| if allowed { Network::Public } else { Network::Offline });
        self.network_mode.or(older)
    }
}

impl Config {
    fn verifiers(&self) -> impl Iterator<Item = &Verifier> {
        std::iter::once(&self.verifier).chain(self.steps.iter().map(|step| &step.verifier))
    }

    /// What the task needs that harnest does not have, if anything.
    pub fn lack(&self) -> Option<&'static str> {
        let environments = || self.verifiers().flat_map(|it| &it.environment).chain([&self.environment]);
        let agents = self.steps.iter().map(|step| &step.agent).chain([&self.agent]);
        let phases = agents.map(|it| it.network_mode).chain(self.verifiers().map(|it| it.network_mode));
        let mut networks = phases.chain(environments().map(Environment::network));
        let is_foreign = |it: &Environment| it.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux"));
        let unsupported = [
            (environments().any(|it| it.gpus.0 > 0.0 || it.tpu.is_some()), "an accelerator (`gpus` or `tpu`)"),
            (environments().any(is_foreign), "an `os` other than Linux"),
            (networks.any(|mode| mode == Some(Network::Allowlist)), "an allowlist of hosts (`network_mode`)"),
        ];
        unsupported.into_iter().find_map(|(is_needed, need)| is_needed.then_some(need))
    }

    /// What Harbor would refuse too.
    pub fn contradiction(&self) -> Option<String> {
        if self.verifiers().any(|it| it.is_separate() == Some(false) && it.environment.is_some()) {
            let fix = "but `environment_mode` under [verifier] is \"shared\"; remove one of them";
            return Some(format!("has a [verifier.environment], {fix}"));
        }
        let mut names = std::collections::BTreeSet::new();
        for StepConfig { name, .. } in &self.steps {
            if ["", ".", ".."].contains(&name.trim()) || name.contains(['/', '\\', '\0']) {
                return Some(format!("has a step called {name:?}; give it the name of its folder in steps/"));
            } else if !names.insert(name.to_lowercase()) {
                return Some(format!("has two steps called `{name}`; rename one, and its folder"));
            }
        }
        self.environment.mcp_servers.iter().find_map(McpServer::problem)
    }
}
