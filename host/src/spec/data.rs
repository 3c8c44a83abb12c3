//! The fields of a spec, the same in TOML and in JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

pub const MAX_NODES: usize = 256;
/// On one node.
pub const MAX_MIDDLEWARE: usize = 64;
pub const MAX_ATTEMPTS: u32 = 10_000;

/// A plugin's settings, by name.
pub type Settings = BTreeMap<String, Value>;

/// A harness written down, as in a `harness.toml`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// Chains such as `"a -> b -> c"`. With none, the nodes form a line in the order written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edges: Vec<String>,
    pub(crate) nodes: Vec<NodeSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retry: Option<Retry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub id: String,
    pub uses: String,
    /// The SHA-256 that the plugin's component must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache: bool,
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub with: Settings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tune: BTreeMap<String, Vec<Value>>,
    /// What edits its model calls, in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub middleware: Vec<MiddlewareSpec>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table for each middleware, as in [{ uses = \"mask\" }]")]
pub struct MiddlewareSpec {
    pub uses: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub with: Settings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tune: BTreeMap<String, Vec<Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// With none, the policy's own default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u32>,
    #[serde(default = "default_policy")]
    pub policy: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default)]
    pub workspace: Workspace,
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub with: Settings,
}

fn default_policy() -> String {
    "feedback".into()
}

/// What the next attempt starts from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workspace {
    #[default]
    Keep,
    Reset,
}

impl NodeSpec {
    pub fn new(id: &str, uses: &str) -> Self {
        Self {
            id: id.into(),
            uses: uses.into(),
            digest: None,
            cache: false,
            with: Settings::new(),
            tune: BTreeMap::new(),
            middleware: Vec::new(),
        }
    }
}

impl Spec {
    /// Every reference to a plugin, so that paths can be resolved.
    pub(crate) fn plugins_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.pins_mut().map(|(uses, _)| uses)
    }

    /// The same, each with its `digest`.
    pub(crate) fn pins_mut(&mut self) -> impl Iterator<Item = (&mut String, &mut Option<String>)> {
        let nodes = self.nodes.iter_mut().flat_map(|NodeSpec { uses, digest, middleware, .. }| {
            std::iter::once((uses, digest)).chain(middleware.iter_mut().map(|it| (&mut it.uses, &mut it.digest)))
        });
        nodes.chain(self.retry.as_mut().map(|retry| (&mut retry.policy, &mut retry.digest)))
    }

    /// The text of its file.
    pub fn to_toml(&self) -> Result<String, String> {
        toml::to_string_pretty(self).map_err(|cause| format!("the spec cannot be written as TOML: {cause}"))
    }
}
