//! The nodes, policies and middleware that a spec may use, the user's own among them.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Need, Place, Setting};

/// Every node, policy and middleware of the study.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Catalog(pub Vec<Entry>);

impl Catalog {
    /// The plugin that a spec means by `uses`.
    pub fn get(&self, kind: Kind, uses: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.kind == kind && entry.uses == uses)
    }

    /// The plugins of one kind that work with their default settings.
    pub fn ready(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.0
            .iter()
            .filter(move |entry| entry.kind == kind && entry.settings.values().all(|setting| !setting.required))
    }
}

/// A plugin's description.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// What to write in a spec.
    pub uses: String,
    /// What it calls itself.
    pub name: String,
    /// Node, policy or middleware.
    pub kind: Kind,
    /// One line on what it does.
    pub summary: String,
    /// The capabilities that it may use.
    pub needs: Vec<Need>,
    /// Its settings, by name.
    pub settings: BTreeMap<String, Setting>,
    /// A retry policy may change its settings.
    pub accepts_overrides: bool,
    /// It is meant to join several feeders.
    pub merge: bool,
    /// Where it may be inserted with its default settings.
    pub place: Vec<Place>,
    /// For a policy that knows when to stop: its own bound on attempts.
    pub max_attempts: Option<u32>,
    /// The categories of failure, and the signals, that it helps with.
    pub cures: Vec<String>,
    /// For middleware: it is there to save.
    pub aims_at_cost: bool,
}

/// A kind of plugin that a spec can name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A step in the graph.
    #[default]
    Node,
    /// A retry policy.
    Policy,
    /// It edits a node's model calls.
    Middleware,
    /// Any other.
    #[serde(other)]
    Unknown,
}
