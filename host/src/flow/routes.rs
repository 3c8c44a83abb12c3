//! The overrides that nodes give to the nodes after them.

use super::trace::Output;
use crate::spec::{Graph, Settings};
use serde_json::Value;
use std::collections::BTreeMap;

/// The overrides in force at one place in a graph, by setting.
#[derive(Clone, Default)]
pub(super) struct Routes(BTreeMap<String, Route>);

#[derive(Clone)]
struct Route {
    value: Value,
    /// The id of the node that gave it. An index would not do, since a run may go on in a longer graph.
    from: String,
}

impl Routes {
    /// What reaches a node from its feeders, given in their order. Of two nodes that give one setting, the one that
    /// comes after the other holds. If neither does, the earlier feeder's holds.
    pub fn joined<'a>(feeders: impl IntoIterator<Item = &'a Self>, graph: &Graph) -> Self {
        let follows = |later: &Route, earlier: &Route| {
            let node = graph.order().iter().find(|&&node| graph.id(node) == later.from);
            node.is_some_and(|&node| graph.before(node).any(|before| graph.id(before) == earlier.from))
        };
        let mut joined = BTreeMap::new();
        for (key, route) in feeders.into_iter().flat_map(|routes| &routes.0) {
            if joined.get(key).is_none_or(|held| follows(route, held)) {
                joined.insert(key.clone(), route.clone());
            }
        }
        Self(joined)
    }

    /// Adds what the node `id` gave.
    pub fn with_those_of(mut self, id: &str, output: &Output) -> Self {
        let route = |(key, value): (&String, &Value)| (key.clone(), Route { value: value.clone(), from: id.into() });
        self.0.extend(output.overrides().into_iter().flatten().map(route));
        self
    }

    /// Leaves out the settings that the retry policy gives. It has seen a failure, so it must be able to escalate.
    pub fn yielding_to(mut self, policy: &Settings) -> Self {
        self.0.retain(|key, _| !policy.contains_key(key));
        self
    }

    pub fn settings(&self) -> impl Iterator<Item = (String, Value)> {
        self.0.iter().map(|(key, route)| (key.clone(), route.value.clone()))
    }

    /// A line for the trace, unless there are none.
    pub fn describe(&self) -> Option<String> {
        let described = |(key, Route { value, from }): (&String, &Route)| {
            format!("{key} = {} from `{from}`", harnest_base::text::clip(&value.to_string(), 200))
        };
        (!self.0.is_empty()).then(|| format!("overrides: {}", Vec::from_iter(self.0.iter().map(described)).join(", ")))
    }
}
