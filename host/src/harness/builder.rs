//! Collects the parts of a harness, and checks them together.

use super::built::Harness;
use super::native::{CalledModels, Native, Node, NodeError};
use super::session::{Extractor, Parts, Sink};
use crate::events::Listener;
use crate::flow::{Flow, Run, Stage};
use crate::plugin::Registry;
use crate::spec::{Graph, MiddlewareSpec, NodeSpec, Retry, Settings, Spec};
use crate::study::{Config, Db, load_extractors, open_models};
use crate::task::Task;
use crate::trial::{configure_node, configure_retry, stage};
use harnest_base::error::{Error, Result};
use harnest_gateway::Recording;
use harnest_sandbox::Placement;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

/// What a program's own node uses, in a trace and in a drawing.
const NATIVE: &str = "native";

/// A program's own node, which needs the config before it can run.
type OwnStage = Box<dyn FnOnce(Arc<CalledModels>) -> Stage + Send + Sync>;

/// A node of a built-in or of a WebAssembly component, with its settings.
#[derive(Debug, Clone)]
pub struct Plugin {
    uses: String,
    with: Settings,
    cache: bool,
    middleware: Vec<MiddlewareSpec>,
}

impl Plugin {
    /// `uses` is as in a spec: a built-in's name, such as `shell`, or a component's path, such as `./mine.wasm#name`.
    pub fn new(uses: impl Into<String>) -> Self {
        Self { uses: uses.into(), with: Settings::new(), cache: false, middleware: Vec::new() }
    }

    /// Sets one of its settings. `harnest plugin list` shows them all.
    pub fn with(mut self, setting: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with.insert(setting.into(), value.into());
        self
    }

    /// Has `middleware` edit its model calls, after any that it has, as in `.through(Plugin::new("mask").with("keep", 5))`.
    pub fn through(mut self, Self { uses, with, .. }: Self) -> Self {
        self.middleware.push(MiddlewareSpec { uses, with, digest: None, tune: Default::default() });
        self
    }

    /// Reuses its output in a session's later runs, while the instruction and its feeders' outputs are the same. It is
    /// not run again for new feedback, or for files that the runs have changed.
    pub fn cached(self) -> Self {
        Self { cache: true, ..self }
    }
}

/// Makes a [`Harness`]. Nothing is checked or loaded before [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct Builder {
    /// Each with its code, if it is the program's own.
    nodes: Vec<(NodeSpec, Option<OwnStage>)>,
    edges: Vec<String>,
    retry: Option<Retry>,
    components: Vec<(String, Vec<u8>)>,
    extractors: Vec<Extractor>,
    sinks: Vec<Sink>,
    config: String,
    placement: Placement,
    image: Option<String>,
    listener: Listener,
}

impl Harness {
    /// Starts a harness that has no nodes yet.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Adds a plugin's node. With no [`edges`](Self::edges), the nodes form a line in the order that they were added.
    pub fn plugin(mut self, id: &str, Plugin { uses, with, cache, middleware }: Plugin) -> Self {
        self.nodes.push((NodeSpec { with, cache, middleware, ..NodeSpec::new(id, &uses) }, None));
        self
    }

    /// Adds a node of your own.
    pub fn node(mut self, id: &str, node: impl Node) -> Self {
        let needs_workspace = node.needs_workspace();
        let stage = move |models| Stage {
            middleware: Default::default(),
            node: Box::new(Native { node, models }),
            uses: NATIVE.into(),
            cache: false,
            needs_workspace,
            // It may judge the work, so none of its commands is answered from an earlier one.
            gives_verdict: true,
            accepts_overrides: true,
        };
        self.nodes.push((NodeSpec::new(id, NATIVE), Some(Box::new(stage))));
        self
    }

    /// Adds the nodes and edges of a spec, such as a study's winner, and takes its `[retry]` for
    /// [`run_attempts`](Harness::run_attempts). To join other nodes to it, add their edges too.
    pub fn spec(mut self, spec: Spec) -> Self {
        let ids: Vec<&str> = spec.nodes.iter().map(|node| node.id.as_str()).collect();
        self.edges.extend((spec.edges.is_empty() && ids.len() > 1).then(|| ids.join(" -> ")));
        self.edges.extend(spec.edges);
        self.nodes.extend(spec.nodes.into_iter().map(|node| (node, None)));
        Self { retry: spec.retry.or(self.retry), ..self }
    }

    /// Adds a chain of edges, such as `"a -> b -> c"`. The graph must have no cycle, and one final node.
    pub fn edges(mut self, chain: impl Into<String>) -> Self {
        self.edges.push(chain.into());
        self
    }

    /// Loads a component from memory, under a name such as `mine.wasm`, which a [`Plugin`] can then use as its path.
    pub fn component(mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.components.push((name.into(), bytes.into()));
        self
    }

    /// Adds an extractor, which reads named numbers from a run and the one before it. They become the run's signals,
    /// beside those of the built-in extractors and of each component that the harness has loaded.
    pub fn extractor(
        mut self,
        extract: impl Fn(&Run, Option<&Run>) -> Vec<(String, f64)> + Send + Sync + 'static,
    ) -> Self {
        self.extractors.push(Box::new(extract));
        self
    }

    /// Adds a sink, which gets each run as it ends, with its signals. An error of its own is then the run's error.
    pub fn sink(mut self, record: impl Fn(&Run) -> Result<(), NodeError> + Send + Sync + 'static) -> Self {
        self.sinks.push(Box::new(record));
        self
    }

    /// Sets the config, as the text of a `harnest.toml`. What counts of it is `seed`, `reuse`, `[models]`, `[budget]`,
    /// `[plugins]`, and `cost` and `with` under `[search]`. With no model in it, `default` is the embedded one.
    pub fn config(self, toml: impl Into<String>) -> Self {
        Self { config: toml.into(), ..self }
    }

    /// Chooses the kind of sandbox.
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// Runs commands in this Docker image, and not on this system's programs.
    pub fn image(self, name: impl Into<String>) -> Self {
        Self { image: Some(name.into()), ..self }
    }

    /// Sets who hears notes, and who is asked before the embedded model is downloaded.
    pub fn listener(self, listener: Listener) -> Self {
        Self { listener, ..self }
    }

    /// Checks the graph and each plugin's settings, and that the models which they name can be reached.
    pub async fn build(self) -> Result<Harness> {
        let mut config = Config { placement: self.placement, ..Config::parse(Path::new("config"), &self.config)? };
        config.set_default_model(None, None)?;
        config.check()?;
        let task = Task::unverified(None, String::new(), None, self.image);
        if config.placement.runner != harnest_sandbox::Runner::Local {
            return Err(Error::Input("Harbor runs only the tasks of a project; leave `runner` at its default".into()));
        }
        if let Some(obstacle) = config.placement.obstacle(&task.container) {
            return Err(Error::Input(format!("the harness has an image, so {obstacle}")));
        }
        let (nodes, own): (Vec<_>, Vec<_>) = self.nodes.into_iter().unzip();
        let spec = Spec { edges: self.edges, nodes, retry: self.retry };
        let graph = Graph::new(&spec).map_err(Error::Input)?;
        let spec = spec.normalized(&graph);

        let mut registry = Registry::new(&config.plugins).await?;
        for (name, bytes) in self.components {
            registry.load_bytes(&name, bytes).await?;
        }
        let names = config.model_names();
        let called_models = Arc::new(CalledModels { config: config.clone(), names: Default::default() });
        let (mut stages, mut installs, mut called) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (node, own) in spec.nodes.iter().zip(own) {
            if let Some(own) = own {
                stages.push(own(called_models.clone()));
                continue;
            }
            let refused = |problem: String| Error::Input(format!("node `{}`: {problem}", node.id));
            for uses in Vec::from_iter(
                std::iter::once(&node.uses).chain(node.middleware.iter().map(|middleware| &middleware.uses)),
            ) {
                registry.load(uses).await.map_err(|error| refused(error.to_string()))?;
            }
            let configured = configure_node(node, &registry, Some(&names)).await.map_err(refused)?;
            configured.allow_installs(node);
            installs.extend(configured.installs(node).map(String::from));
            called.extend(configured.with_middleware().flat_map(|plugin| plugin.traits.models.clone()));
            stages.push(stage(node, &configured));
        }
        let flow = Flow::new(graph, stages).map_err(Error::Input)?;
        let retry = match &spec.retry {
            Some(retry) => {
                let refused = |problem: String| Error::Input(format!("[retry]: {problem}"));
                registry.load(&retry.policy).await.map_err(|error| refused(error.to_string()))?;
                Some(configure_retry(retry, &registry, Some(&names)).await.map_err(refused)?)
            }
            None => None,
        };
        called.extend(retry.iter().flat_map(|retry| retry.policy.traits.models.clone()));
        called_models.names.lock().expect("no holder panics").clone_from(&called);

        let called = called.iter().map(String::as_str).collect();
        config.check_unit(&called)?;
        let recording = config.reuse.as_deref().map(Recording::open).transpose()?;
        let models = open_models(&config, &Db::temporary()?, recording, &called, &self.listener).await?;
        Ok(Harness::new(Parts {
            plugin_extractors: load_extractors(&config, &registry).await?,
            extractors: self.extractors,
            sinks: self.sinks,
            models: Arc::new(models),
            sandboxes: Default::default(),
            task: Arc::new(task),
            listener: self.listener,
            spec,
            flow,
            retry,
            installs,
            config,
        }))
    }
}
