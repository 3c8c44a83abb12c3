//! A node that is Rust code of the program's own, and its way to models and the sandbox.

use crate::flow::{Feeder, Input, Output, Runnable, Scope};
use async_trait::async_trait;
use harnest_gateway::{Reply, Request};
use harnest_sandbox::Executed;
use harnest_stats::Cost;
use std::sync::Arc;

/// Why a node gave no output. Its message becomes the step's text, and the nodes that only it feeds are skipped.
pub type NodeError = Box<dyn std::error::Error + Send + Sync>;

/// A step of a harness, in your own code. It runs in your process, with none of a plugin's limits.
///
/// A closure from `&Input` and `&[Feeder]` to an [`Output`] is one too. See the
/// [tutorial](crate::tutorial#your-own-node-beside-a-component).
pub trait Node: Send + Sync + 'static {
    /// Does the node's work. `feeders` are the outputs of the nodes that lead to it, in the order of the edges.
    fn run(
        &self,
        input: &Input,
        feeders: &[Feeder],
        host: &Host,
    ) -> impl Future<Output = Result<Output, NodeError>> + Send;

    /// Whether it runs commands or uses files. A branch with such a node works in its own copy of the workspace.
    fn needs_workspace(&self) -> bool {
        false
    }
}

impl<F: Fn(&Input, &[Feeder]) -> Output + Send + Sync + 'static> Node for F {
    async fn run(&self, input: &Input, feeders: &[Feeder], _: &Host) -> Result<Output, NodeError> {
        Ok(self(input, feeders))
    }
}

/// What a [`Node`] can reach while it runs. Calls and commands go into its step's trace and cost.
///
/// Commands and files are only for a node whose [`needs_workspace`](Node::needs_workspace) says so.
pub struct Host(Arc<Scope>);

impl Host {
    /// Calls the model that the config names `model`, such as `default`.
    pub async fn chat(&self, model: &str, request: Request) -> Result<Reply, NodeError> {
        Ok(self.0.chat(&[(model.into(), request, None)]).await?.remove(0)?)
    }

    /// Runs a command in a new `bash -c` in the workspace, for at most ten minutes.
    pub async fn exec(&self, command: &str) -> Result<Executed, NodeError> {
        Ok(self.0.exec(command, None).await?.0)
    }

    /// Reads a file in the sandbox. A relative path starts at the workspace.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>, NodeError> {
        Ok(self.0.file_result(self.0.sandbox()?.read_file(path).await)??)
    }

    /// Writes a file in the sandbox.
    pub async fn write_file(&self, path: &str, contents: &[u8]) -> Result<(), NodeError> {
        Ok(self.0.file_result(self.0.sandbox()?.write_file(path, contents).await)??)
    }

    /// Adds to the step's cost what the node paid in another way, as through a client of its own. It counts in Φ and
    /// toward `budget.trial_usd`, but not toward the total budget, which bounds only the calls that harnest makes.
    pub fn charge(&self, cost: Cost) {
        self.0.charge(cost);
    }

    /// Adds a line to the step's log.
    pub fn log(&self, line: impl Into<String>) {
        self.0.log(line.into());
    }
}

/// A program's node as the graph runner takes it.
pub struct Native<N>(pub N);

#[async_trait]
impl<N: Node> Runnable for Native<N> {
    async fn run(&self, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<Output, String> {
        self.0.run(input, feeders, &Host(scope.clone())).await.map_err(|error| error.to_string())?.checked()
    }
}
