//! What a plugin says of itself. Unknown fields are kept, so that moves see them in the catalog.

use crate::flow::ModelMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// What a plugin is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A step of a harness
    Node,
    /// Reads signals from a run
    Extractor,
    /// Proposes edits of a spec
    Move,
    /// Decides whether and how to try again
    Policy,
    /// Edits a node's model calls
    Middleware,
}

/// A capability, named as its WIT interface is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Model,
    Shell,
    Files,
    State,
}

impl Need {
    pub const ALL: [Self; 4] = [Self::Model, Self::Shell, Self::Files, Self::State];
}

impl Kind {
    /// What the kind's world lets it import.
    pub(crate) fn may_need(self) -> &'static [Need] {
        match self {
            Self::Node => &Need::ALL,
            Self::Extractor => &[],
            Self::Move | Self::Policy | Self::Middleware => &[Need::Model],
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub kind: Kind,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub needs: Vec<Need>,
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
    #[serde(default)]
    pub accepts_overrides: bool,
    /// For a policy: the bound on attempts where the spec gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u32>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setting {
    #[serde(default)]
    pub default: Value,
    #[serde(default)]
    pub required: bool,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// What follows from a plugin's settings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Traits {
    pub models: Vec<String>,
    /// Those that it calls only if the config defines them.
    #[serde(skip_serializing)]
    pub optional_models: Vec<String>,
    /// For a node that runs an agent: the models that answer the names that it asks for.
    #[serde(skip_serializing)]
    pub model_map: ModelMap,
    pub gives_verdict: bool,
    pub reads_feedback: bool,
    /// For a node that runs an agent: the text by which that ends its work, if it does not simply stop calling tools.
    #[serde(skip_serializing)]
    pub finish: Option<String>,
    /// For middleware, as are the next: it sees each reply before the agent does.
    #[serde(skip_serializing)]
    pub reads_replies: bool,
    /// It takes a question to a person for the end of the work, so it is only for agents that work alone.
    #[serde(skip_serializing)]
    pub unattended: bool,
    /// It works on a request that holds only the news of a conversation which the provider keeps.
    #[serde(skip_serializing)]
    pub works_without_history: bool,
}
