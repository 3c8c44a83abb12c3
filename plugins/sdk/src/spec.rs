//! A harness as data, with edits that keep its graph connected and its merges in order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Object, Value};

/// A harness: a graph of nodes, and the retry around it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// A merge receives its feeders in this order.
    #[serde(default)]
    pub edges: Vec<Edge>,
    /// Their order breaks ties in a run's path.
    pub nodes: Vec<SpecNode>,
    /// None runs the graph once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// Keys newer than this crate, which an edit must not lose.
    #[serde(flatten)]
    rest: Object,
}

/// One node feeds another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Edge {
    /// The feeder's id.
    pub from: String,
    /// The follower's id.
    pub to: String,
}

impl Edge {
    fn new(from: &str, to: &str) -> Self {
        Self { from: from.into(), to: to.into() }
    }
}

impl TryFrom<String> for Edge {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split("->").collect::<Vec<_>>()[..] {
            [from, to] => Ok(Self::new(from.trim(), to.trim())),
            _ => Err(format!("the edge `{text}` is not one pair, such as `a -> b`")),
        }
    }
}

impl From<Edge> for String {
    fn from(edge: Edge) -> Self {
        format!("{} -> {}", edge.from, edge.to)
    }
}

/// A use of a node plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpecNode {
    /// ASCII letters, digits, `-` and `_`; unique in the spec.
    pub id: String,
    /// Its plugin, as the catalog names it.
    pub uses: String,
    /// The settings that the spec gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub with: Object,
    /// Values that the user wants tried, for settings or placeholders.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tune: BTreeMap<String, Vec<Value>>,
    /// Reuses its output on later attempts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cache: bool,
    /// What edits its model calls, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub middleware: Vec<SpecMiddleware>,
    /// The plugin's digest, and keys newer than this crate.
    #[serde(flatten)]
    rest: Object,
}

impl SpecNode {
    /// A node with its plugin's default settings.
    pub fn new(id: &str, uses: &str) -> Self {
        Self { id: id.into(), uses: uses.into(), ..Self::default() }
    }

    /// Its first middleware that uses this plugin.
    pub fn middleware(&self, uses: &str) -> Option<&SpecMiddleware> {
        self.middleware.iter().find(|middleware| middleware.uses == uses)
    }
}

/// A use of a middleware plugin, on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpecMiddleware {
    /// Its plugin, as the catalog names it.
    pub uses: String,
    /// The settings that the spec gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub with: Object,
    /// Values that the user wants tried, for settings or placeholders.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tune: BTreeMap<String, Vec<Value>>,
    /// The plugin's digest, and keys newer than this crate.
    #[serde(flatten)]
    rest: Object,
}

impl SpecMiddleware {
    /// Middleware with its plugin's default settings.
    pub fn new(uses: &str) -> Self {
        Self { uses: uses.into(), ..Self::default() }
    }

    /// The same with one setting changed.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.with.insert(key.into(), value.into());
        self
    }
}

/// Runs the graph again after a run that was not accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// Counts the first run too.
    pub max_attempts: u32,
    /// Its policy plugin, as the catalog names it.
    pub policy: String,
    /// Where a later attempt starts.
    pub workspace: Workspace,
    /// The policy's settings that the spec gives.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: Object,
    /// The plugin's digest, and keys newer than this crate.
    #[serde(flatten)]
    rest: Object,
}

impl Retry {
    /// A retry with its policy's default settings.
    pub fn new(max_attempts: u32, policy: &str, workspace: Workspace) -> Self {
        Self { max_attempts, policy: policy.into(), workspace, with: Object::new(), rest: Object::new() }
    }
}

/// Where a later attempt starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workspace {
    /// From what the last attempt left.
    Keep,
    /// From the task's first files.
    Reset,
}

/// Questions about the graph.
impl Spec {
    /// The node with this id.
    pub fn node(&self, id: &str) -> Option<&SpecNode> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// The nodes that feed `id`, in merge order.
    pub fn feeders(&self, id: &str) -> Vec<&SpecNode> {
        self.edges.iter().filter(|edge| edge.to == id).filter_map(|edge| self.node(&edge.from)).collect()
    }

    /// The nodes that `id` feeds.
    pub fn followers(&self, id: &str) -> Vec<&SpecNode> {
        self.edges.iter().filter(|edge| edge.from == id).filter_map(|edge| self.node(&edge.to)).collect()
    }

    /// The node `id`, then every node from which a path leads to it.
    pub fn upstream(&self, id: &str) -> Vec<&SpecNode> {
        let mut found = Vec::from_iter(self.node(id));
        let mut next = 0;
        while let Some(node) = found.get(next) {
            for feeder in self.feeders(&node.id) {
                if found.iter().all(|known| known.id != feeder.id) {
                    found.push(feeder);
                }
            }
            next += 1;
        }
        found
    }

    /// For each feeder of `merge`, the nodes that reach the merge through that feeder alone.
    pub fn branches(&self, merge: &str) -> Vec<Vec<&SpecNode>> {
        let upstreams: Vec<_> = self.feeders(merge).iter().map(|feeder| self.upstream(&feeder.id)).collect();
        let once = |node: &&SpecNode| upstreams.iter().flatten().filter(|other| other.id == node.id).count() == 1;
        upstreams.iter().map(|upstream| upstream.iter().copied().filter(once).collect()).collect()
    }

    /// An unused id that resembles `name`.
    pub fn fresh_id(&self, name: &str) -> String {
        let base = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut id = base.clone();
        let mut number = 1;
        while self.node(&id).is_some() {
            number += 1;
            id = format!("{base}-{number}");
        }
        id
    }
}

/// Edits. A new node needs an id from [`Spec::fresh_id`].
impl Spec {
    /// The node with this id, to change in place.
    pub fn node_mut(&mut self, id: &str) -> Option<&mut SpecNode> {
        self.nodes.iter_mut().find(|node| node.id == id)
    }

    /// Changes one setting of the node `id`.
    pub fn set(&mut self, id: &str, key: &str, value: impl Into<Value>) {
        if let Some(node) = self.node_mut(id) {
            node.with.insert(key.into(), value.into());
        }
    }

    /// Makes `from` the last feeder of `to`, unless it feeds it already.
    pub fn connect(&mut self, from: &str, to: &str) {
        let edge = Edge::new(from, to);
        if !self.edges.contains(&edge) {
            self.edges.push(edge);
        }
    }

    /// Adds a node that feeds all those that had no feeder.
    pub fn prepend(&mut self, node: SpecNode) {
        let firsts = self.nodes.iter().filter(|first| self.feeders(&first.id).is_empty());
        let edges: Vec<_> = firsts.map(|first| Edge::new(&node.id, &first.id)).collect();
        self.edges.splice(0..0, edges);
        self.nodes.insert(0, node);
    }

    /// Adds a node after the final one.
    pub fn append(&mut self, node: SpecNode) {
        let last = self.nodes.iter().find(|last| self.followers(&last.id).is_empty());
        self.edges.extend(last.map(|last| Edge::new(&last.id, &node.id)));
        self.nodes.push(node);
    }

    /// Adds a node that takes over the feeders of `id`, and feeds it.
    pub fn insert_before(&mut self, id: &str, node: SpecNode) {
        self.edges.iter_mut().filter(|edge| edge.to == id).for_each(|edge| edge.to.clone_from(&node.id));
        self.connect(&node.id, id);
        let index = self.nodes.iter().position(|other| other.id == id);
        self.nodes.insert(index.unwrap_or(0), node);
    }

    /// Adds a node that `id` feeds, and that takes over its followers.
    pub fn insert_after(&mut self, id: &str, node: SpecNode) {
        self.edges.iter_mut().filter(|edge| edge.from == id).for_each(|edge| edge.from.clone_from(&node.id));
        self.connect(id, &node.id);
        let index = self.nodes.iter().position(|other| other.id == id);
        self.nodes.insert(index.map_or(0, |index| index + 1), node);
    }

    /// Removes a node and its edges.
    pub fn remove(&mut self, id: &str) {
        self.nodes.retain(|node| node.id != id);
        self.edges.retain(|edge| edge.from != id && edge.to != id);
    }

    /// Removes a node, and has its feeders take its place at each of its followers.
    pub fn bypass(&mut self, id: &str) {
        let feeders: Vec<_> = self.feeders(id).iter().map(|feeder| feeder.id.clone()).collect();
        for edge in std::mem::take(&mut self.edges) {
            if edge.from == id {
                feeders.iter().for_each(|feeder| self.connect(feeder, &edge.to));
            } else {
                self.connect(&edge.from, &edge.to);
            }
        }
        self.remove(id);
    }
}
