//! A spec made ready to run: its graph checked, its plugins found, their settings accepted.

use super::retry::Loop;
use crate::flow::{Flow, Stage};
use crate::plugin::{Configured, Kind, Need, Registry, Traits, fill_placeholders};
use crate::spec::{Graph, MAX_ATTEMPTS, MAX_MIDDLEWARE, MiddlewareSpec, NodeSpec, Retry, Spec, Workspace};
use harnest_base::text::{digest, seed_of, suggest};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// The built-in node that runs a task's visible check.
pub const CHECK: &str = "check";
/// For a spec and a policy that both leave it open.
const DEFAULT_ATTEMPTS: u32 = 3;

pub struct ReadySpec {
    /// A hash of what the spec does, whatever way it was written.
    pub id: String,
    pub spec: Spec,
    /// In the spec's order.
    pub nodes: Vec<Configured>,
    /// By id, a hash of what each node does and is fed by.
    node_hashes: BTreeMap<String, u64>,
    pub(super) flow: Flow,
    pub(super) retry: Option<Loop>,
}

impl ReadySpec {
    /// `models` are the names that the config defines; without them, any name passes.
    pub async fn build(spec: Spec, registry: &Registry, models: Option<&[String]>) -> Result<Self, String> {
        let graph = Graph::new(&spec)?;
        let mut spec = spec.normalized(&graph);
        spec.to_toml()?;
        let mut nodes = Vec::new();
        for node in &spec.nodes {
            let configured = configure_node(node, registry, models).await;
            nodes.push(configured.map_err(|problem| format!("node `{}`: {problem}", node.id))?);
        }
        let retry = match &spec.retry {
            Some(retry) => {
                Some(configure_retry(retry, registry, models).await.map_err(|problem| format!("[retry]: {problem}"))?)
            }
            None => None,
        };
        if let Some((written, retry)) = spec.retry.as_mut().zip(retry.as_ref()) {
            written.max_attempts = Some(retry.max_attempts);
        }
        let (id, node_hashes) = canonical_hashes(&spec, &graph, &nodes, retry.as_ref());
        let flow = Flow::new(
            graph,
            spec.nodes.iter().zip(&nodes).map(|(node, configured)| stage(node, configured)).collect(),
        )?;
        Ok(Self { id, spec, nodes, node_hashes, flow, retry })
    }

    /// Checks that each value under a node's `tune` would be accepted in its place.
    pub async fn check_tune(&self, registry: &Registry, models: Option<&[String]>) -> Result<(), String> {
        for node in &self.spec.nodes {
            for (key, values) in &node.tune {
                for value in values {
                    let mut tuned = NodeSpec { cache: false, ..node.clone() };
                    tuned.with.insert(key.clone(), value.clone());
                    let configured = configure_node(&tuned, registry, models).await;
                    configured
                        .map_err(|problem| format!("node `{}`: with {value} from `tune.{key}`: {problem}", node.id))?;
                }
            }
            for middleware in &node.middleware {
                let tries = middleware.tune.iter().flat_map(|(key, values)| values.iter().map(move |it| (key, it)));
                for (key, value) in Vec::from_iter(tries) {
                    let mut tuned = middleware.clone();
                    tuned.with.insert(key.clone(), value.clone());
                    let (id, uses) = (&node.id, &middleware.uses);
                    configure_middleware(&tuned, registry, models).await.map_err(|problem| {
                        format!("node `{id}`: middleware `{uses}`: with {value} from `tune.{key}`: {problem}")
                    })?;
                }
            }
        }
        Ok(())
    }

    pub fn graph(&self) -> &Graph {
        self.flow.graph()
    }

    /// Whether its first attempt is `other`'s, with at most further nodes after that one's last.
    pub(super) fn begins_as(&self, other: &Self) -> bool {
        let (graph, is_new) = (self.graph(), |id: &str| !other.node_hashes.contains_key(id));
        let follows = |node: usize| {
            let is_fine = |&feeder: &usize| is_new(graph.id(feeder)) || graph.id(feeder) == other.last_node().id;
            !graph.feeders(node).is_empty() && graph.feeders(node).iter().all(is_fine)
        };
        other.node_hashes.iter().all(|(id, hash)| self.node_hashes.get(id) == Some(hash))
            && (0..self.nodes.len()).filter(|&node| is_new(graph.id(node))).all(follows)
            && self.installs() == other.installs()
    }

    pub fn last_node(&self) -> &NodeSpec {
        &self.spec.nodes[*self.graph().order().last().expect("a graph has a final node")]
    }

    /// The spec with a node at its end that runs the task's visible check.
    pub fn with_check(&self) -> Spec {
        let mut spec = self.spec.clone();
        let mut ids = std::iter::once(CHECK.into()).chain((2..).map(|number| format!("{CHECK}-{number}")));
        let id: String = ids.find(|id| !self.node_hashes.contains_key(id)).expect("there is no end to them");
        spec.edges.push(format!("{} -> {id}", self.last_node().id));
        spec.nodes.push(NodeSpec::new(&id, CHECK));
        spec
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Configured> {
        self.nodes.iter().flat_map(Configured::with_middleware).chain(self.retry.as_ref().map(|retry| &retry.policy))
    }

    /// The commands by which its nodes may install agents.
    pub fn installs(&self) -> BTreeSet<String> {
        let nodes = self.spec.nodes.iter().zip(&self.nodes);
        nodes.flat_map(|(node, configured)| configured.installs(node)).map(String::from).collect()
    }

    /// Whether a node's settings, such as an agent's command, use the variable with this name.
    pub fn reads(&self, variable: &str) -> bool {
        self.spec.nodes.iter().flat_map(|node| node.with.values()).any(|value| value.to_string().contains(variable))
    }

    pub fn forks(&self) -> bool {
        self.flow.forks()
    }

    /// Whether it needs a second copy of its workspace, or a new one.
    pub fn needs_another_workspace(&self) -> bool {
        self.flow.forks() || self.retry.as_ref().is_some_and(|retry| retry.workspace == Workspace::Reset)
    }

    /// The models that its settings name.
    pub fn models(&self) -> BTreeSet<&str> {
        self.plugins().flat_map(|plugin| &plugin.traits.models).map(String::as_str).collect()
    }
}

/// A plugin's node as the graph runner takes it.
pub fn stage(node: &NodeSpec, configured: &Configured) -> Stage {
    Stage {
        uses: configured.plugin.description.name.clone(),
        middleware: configured.chain(),
        cache: node.cache,
        needs_workspace: configured.plugin.needs(Need::Shell) || configured.plugin.needs(Need::Files),
        gives_verdict: configured.traits.gives_verdict,
        accepts_overrides: configured.plugin.description.accepts_overrides,
        node: Box::new(configured.clone()),
    }
}

/// Finds a node's plugin, and has it accept its settings. `models` are as for [`ReadySpec::build`].
pub async fn configure_node(
    node: &NodeSpec,
    registry: &Registry,
    models: Option<&[String]>,
) -> Result<Configured, String> {
    let plugin = registry.get(&node.uses, Kind::Node, node.digest.as_deref())?;
    let with = fill_placeholders(&node.with, &node.tune, &plugin.description)?;
    let mut configured = Configured::new(plugin, &with).await?;
    if !node.middleware.is_empty() && !configured.plugin.needs(Need::Model) {
        return Err(format!(
            "`{}` calls no model, so middleware has nothing to edit; move it to a node that does",
            node.uses
        ));
    }
    if node.middleware.len() > MAX_MIDDLEWARE {
        return Err(format!(
            "it has {} entries under `middleware`, and the limit is {MAX_MIDDLEWARE}",
            node.middleware.len()
        ));
    }
    for (number, middleware) in (1..).zip(&node.middleware) {
        let own = configure_middleware(middleware, registry, models).await;
        configured.middleware.push(own.map_err(|problem| format!("middleware {number}: {problem}"))?);
    }
    let traits = &configured.traits;
    if node.cache && (traits.gives_verdict || traits.reads_feedback) {
        let what = if traits.gives_verdict { "gives a verdict" } else { "reads feedback" };
        return Err(format!("it {what}, so its output cannot be reused on a later attempt; remove `cache = true`"));
    }
    known_models(configured, models)
}

/// As [`configure_node`], for one entry of a node's `middleware`.
pub async fn configure_middleware(
    middleware: &MiddlewareSpec,
    registry: &Registry,
    models: Option<&[String]>,
) -> Result<Configured, String> {
    let plugin = registry.get(&middleware.uses, Kind::Middleware, middleware.digest.as_deref())?;
    let with = fill_placeholders(&middleware.with, &middleware.tune, &plugin.description)?;
    known_models(Configured::new(plugin, &with).await?, models)
}

/// As [`configure_node`], for a spec's `[retry]`.
pub async fn configure_retry(retry: &Retry, registry: &Registry, models: Option<&[String]>) -> Result<Loop, String> {
    let plugin = registry.get(&retry.policy, Kind::Policy, retry.digest.as_deref())?;
    let max_attempts = retry.max_attempts.or(plugin.description.max_attempts).unwrap_or(DEFAULT_ATTEMPTS);
    if !(1..=MAX_ATTEMPTS).contains(&max_attempts) {
        return Err(format!("max_attempts is {max_attempts}, and must be from 1 to {MAX_ATTEMPTS}"));
    }
    let policy = known_models(Configured::new(plugin, &retry.with).await?, models)?;
    Ok(Loop { policy, max_attempts, workspace: retry.workspace })
}

fn known_models(mut configured: Configured, models: Option<&[String]>) -> Result<Configured, String> {
    let Some(models) = models else { return Ok(configured) };
    let Traits { models: called, optional_models, .. } = &mut configured.traits;
    called.extend(optional_models.iter().filter(|model| models.contains(model)).cloned());
    match configured.traits.models.iter().find(|model| !models.contains(model)) {
        Some(model) => {
            Err(format!("the config has no [models.{model}]{}", suggest(model, models.iter().map(String::as_str))))
        }
        None => Ok(configured),
    }
}

/// The spec's id, and its nodes' hashes.
///
/// They leave out what cannot change a run: the order of nodes, the spelling of edges, `tune` lists, where a
/// plugin's file lies, and settings at their defaults, so that a plugin may gain a setting.
fn canonical_hashes(
    spec: &Spec,
    graph: &Graph,
    nodes: &[Configured],
    retry: Option<&Loop>,
) -> (String, BTreeMap<String, u64>) {
    let plugin = |configured: &Configured| {
        let defaults = &configured.plugin.description.settings;
        let set = configured.settings.iter().filter(|(key, value)| plain(value) != plain(&defaults[*key].default));
        json!([configured.plugin.identity(), set.map(|(key, value)| (key, plain(value))).collect::<BTreeMap<_, _>>()])
    };
    let node = |index: usize| {
        let feeders: Vec<&str> = graph.feeders(index).iter().map(|&feeder| graph.id(feeder)).collect();
        let own = [plugin(&nodes[index]), json!(spec.nodes[index].cache), json!(feeders)];
        (graph.id(index), Value::from_iter(own.into_iter().chain(nodes[index].middleware.iter().map(plugin))))
    };
    let nodes: BTreeMap<&str, Value> = (0..nodes.len()).map(node).collect();
    let mut canonical =
        json!([nodes, retry.map(|retry| json!([plugin(&retry.policy), retry.max_attempts, retry.workspace]))]);
    canonical.sort_all_objects();
    let node_hashes = nodes.keys().map(|&id| (id.into(), seed_of(&canonical[0][id]))).collect();
    (digest(canonical.to_string())[..12].to_owned(), node_hashes)
}

/// `1` and `1.0` are one setting.
fn plain(value: &Value) -> Value {
    value.as_f64().map_or_else(|| value.clone(), Value::from)
}
