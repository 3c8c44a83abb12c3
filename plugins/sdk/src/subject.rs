//! What a move works on, and the questions about a node that take more than the spec to answer.

use crate::{Candidate, Catalog, Entry, Evidence, Kind, Need, NodeEvidence, Spec, SpecMiddleware, SpecNode, Value};

/// A spec to improve, with all that is known about it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The spec as it stands.
    pub spec: Spec,
    /// What its search trials showed.
    pub evidence: Evidence,
    /// What an edit may use.
    pub catalog: Catalog,
}

impl Subject {
    /// A candidate made by editing a copy of the spec.
    pub fn edit(&self, reason: impl Into<String>, edit: impl FnOnce(&mut Spec)) -> Candidate {
        let mut spec = self.spec.clone();
        edit(&mut spec);
        Candidate { spec, reason: reason.into() }
    }

    /// The description of a node's plugin.
    pub fn entry(&self, node: &SpecNode) -> Option<&Entry> {
        self.catalog.get(Kind::Node, &node.uses)
    }

    /// What the trials showed of a node; zeros if nothing.
    pub fn observed(&self, node: &SpecNode) -> NodeEvidence {
        self.evidence.nodes.get(&node.id).cloned().unwrap_or_default()
    }

    /// The value in force: the spec's, else the plugin's default, else a placeholder's first value.
    pub fn setting<'a>(&'a self, node: &'a SpecNode, key: &str) -> Option<&'a Value> {
        let default = || Some(&self.entry(node)?.settings.get(key)?.default);
        node.with.get(key).or_else(default).or_else(|| node.tune.get(key)?.first())
    }

    /// As [`Self::setting`], for one of a node's middleware.
    pub fn middleware_setting<'a>(&'a self, middleware: &'a SpecMiddleware, key: &str) -> Option<&'a Value> {
        let default = || Some(&self.catalog.get(Kind::Middleware, &middleware.uses)?.settings.get(key)?.default);
        middleware.with.get(key).or_else(default).or_else(|| middleware.tune.get(key)?.first())
    }

    /// Whether a node's plugin declares this capability.
    pub fn needs(&self, node: &SpecNode, need: Need) -> bool {
        self.entry(node).is_some_and(|entry| entry.needs.contains(&need))
    }

    /// Whether a node's plugin is meant to join branches.
    pub fn is_merge(&self, node: &SpecNode) -> bool {
        self.entry(node).is_some_and(|entry| entry.merge)
    }

    /// Whether a node has a model work on the task. A merge, which at most has one judge, does not.
    pub fn calls_model(&self, node: &SpecNode) -> bool {
        !self.is_merge(node) && (self.needs(node, Need::Model) || !self.observed(node).models.is_empty())
    }

    /// Whether a node can read or change the workspace.
    pub fn uses_workspace(&self, node: &SpecNode) -> bool {
        self.needs(node, Need::Shell) || self.needs(node, Need::Files)
    }
}
