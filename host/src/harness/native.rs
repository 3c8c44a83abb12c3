//! A node that is Rust code of the program's own, and its way to models and the sandbox.

use crate::flow::{Feeder, Halt, Input, Output, Runnable, Scope};
use crate::study::Config;
use async_trait::async_trait;
use harnest_base::clock::Stopwatch;
use harnest_gateway::{Reply, Request};
use harnest_sandbox::Executed;
use harnest_stats::Cost;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Far above any real cost, and low enough that sums stay finite.
const MAX_CHARGE: f64 = 1e12;

/// Why a node gave no output. Its message becomes the step's text, and the nodes that only it feeds are skipped.
pub type NodeError = Box<dyn std::error::Error + Send + Sync>;

/// A step of a harness, in your own code. It runs in your process, with none of a plugin's limits.
///
/// A run's branches share one tokio task, so move work that blocks to `spawn_blocking`. A panic unwinds to the caller.
///
/// A closure from `&Input` and `&[Feeder]` to an [`Output`] is one too. See the
/// [tutorial](crate::tutorial#your-own-node-beside-a-component).
pub trait Node: Send + Sync + 'static {
    /// Does the node's work. `feeders` are the outputs of the nodes that lead to it, in the order of the edges.
    /// A merge must [pick](Output::picking) one, or the files that its branches made are lost.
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
pub struct Host {
    scope: Arc<Scope>,
    models: Arc<CalledModels>,
}

/// The models that a harness has turned to so far. Its unit must mean the same for all of them.
pub struct CalledModels {
    pub config: Config,
    pub names: Mutex<BTreeSet<String>>,
}

impl CalledModels {
    fn add(&self, model: &str) -> harnest_base::error::Result<()> {
        let mut names = self.names.lock().expect("no holder panics");
        if !names.contains(model) {
            self.config.check_unit(&names.iter().map(String::as_str).chain([model]).collect())?;
            names.insert(model.into());
        }
        Ok(())
    }
}

impl Host {
    /// Calls the model that the config names `model`, such as `default`, as in
    /// `host.chat("default", Request::prompt("Say hello.")).await?.text`.
    pub async fn chat(&self, model: &str, request: Request) -> Result<Reply, NodeError> {
        self.models.add(model).map_err(|problem| self.scope.halt(Halt::Fatal(problem.to_string())))?;
        Ok(self.scope.chat(&[(model.into(), request, None)]).await?.remove(0)?)
    }

    /// Runs a command in a new `bash -c` in the workspace, for at most ten minutes.
    pub async fn exec(&self, command: &str) -> Result<Executed, NodeError> {
        Ok(self.scope.exec(command, None).await?.0)
    }

    /// Reads a file in the sandbox. A relative path starts at the workspace.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>, NodeError> {
        Ok(self.scope.file_result(self.scope.sandbox()?.read_file(path).await)??)
    }

    /// Writes a file in the sandbox.
    pub async fn write_file(&self, path: &str, contents: &[u8]) -> Result<(), NodeError> {
        Ok(self.scope.file_result(self.scope.sandbox()?.write_file(path, contents).await)??)
    }

    /// Adds to the step's cost what the node paid in another way, as through a client of its own. It counts in Φ and
    /// toward `budget.trial_usd`, but not toward the total budget, which bounds only the calls that harnest makes.
    ///
    /// It refuses an amount that is not from 0 to 10¹².
    pub fn charge(&self, cost: Cost) -> Result<(), NodeError> {
        let amounts = [cost.tokens as f64, cost.usd, cost.seconds, cost.sandbox_seconds];
        if let Some(amount) = amounts.into_iter().find(|amount| !(0.0..=MAX_CHARGE).contains(amount)) {
            return Err(format!("it charged {amount}, which is not from 0 to {MAX_CHARGE}").into());
        }
        self.scope.charge(cost);
        Ok(())
    }

    /// Adds a line to the step's log.
    pub fn log(&self, line: impl Into<String>) {
        self.scope.log(line.into());
    }
}

/// A program's node as the graph runner takes it.
pub struct Native<N> {
    pub node: N,
    pub models: Arc<CalledModels>,
}

#[async_trait]
impl<N: Node> Runnable for Native<N> {
    async fn run(&self, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<Output, String> {
        // It may pay in ways that the meter cannot stop, so it does not start once the budget is spent.
        scope.check_allowance().map_err(|halt| halt.to_string())?;
        // A feeder's pick counts among its own feeders, and must not pass for this node's if it hands the output on.
        let mut feeders = feeders.to_vec();
        feeders.iter_mut().for_each(|feeder| feeder.output.picked = None);
        let host = Host { scope: scope.clone(), models: self.models.clone() };
        let started = Stopwatch::start();
        let given = self.node.run(input, &feeders, &host).await;
        scope.charge_own_time(started.elapsed().as_secs_f64());
        match given.map_err(|error| error.to_string())? {
            output if output.errored => Err(output.text),
            output => {
                if let Some(model) = output.routed_model() {
                    scope.check_routed_model(model)?;
                    self.models
                        .add(model)
                        .map_err(|problem| scope.halt(Halt::Fatal(problem.to_string())).to_string())?;
                }
                output.checked()
            }
        }
    }
}
