//! One pass through a graph. A node starts as soon as its feeders are done.

use super::context::{CachedOutput, Context};
use super::halt::Halt;
use super::middleware::Chain;
use super::node::{Feeder, Input, Runnable};
use super::routes::Routes;
use super::scope::Scope;
use super::trace::{NodeVerdict, Output, Run, Step};
use super::workspaces::Workspaces;
use crate::spec::{Forks, Graph};
use futures::stream::{FuturesUnordered, StreamExt};
use harnest_base::text::digest;
use harnest_sandbox::Sandbox;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

/// A node of a spec, ready to run.
pub struct Stage {
    pub node: Box<dyn Runnable>,
    pub uses: String,
    pub middleware: Chain,
    pub cache: bool,
    pub needs_workspace: bool,
    pub gives_verdict: bool,
    pub accepts_overrides: bool,
}

pub struct Flow {
    graph: Graph,
    forks: Forks,
    stages: Vec<Stage>,
}

pub struct Finished {
    pub run: Run,
    /// The workspace that the run ended in.
    pub sandbox: Option<Arc<dyn Sandbox>>,
    /// Set if the harness used up its time or budget, or broke its sandbox.
    pub halt: Option<Halt>,
}

/// The nodes of a run that are done, in running order, and the workspace that they left.
#[derive(Default)]
pub struct Progress {
    done: Vec<Done>,
    pub sandbox: Option<Arc<dyn Sandbox>>,
}

/// What a node leaves for the nodes after it.
#[derive(Clone)]
struct Done {
    step: Step,
    /// An error before it passed through, and it never ran.
    skipped: bool,
    memo: bool,
    /// The overrides for the nodes that it feeds.
    routes: Routes,
    /// The trial's clock when it ended.
    ended: f64,
    /// What it left of its share of the trial's budget.
    usd_left: f64,
    halt: Option<Halt>,
}

impl Flow {
    /// `stages` are in the order of the spec's nodes.
    pub fn new(graph: Graph, stages: Vec<Stage>) -> Result<Self, String> {
        let needs: Vec<bool> = stages.iter().map(|stage| stage.needs_workspace).collect();
        Ok(Self { forks: Forks::new(&graph, &needs)?, graph, stages })
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether a branch works on a copy of the workspace.
    pub fn forks(&self) -> bool {
        (0..self.stages.len()).any(|node| self.stages[node].needs_workspace && self.forks.of(node) != 0)
    }

    pub fn needs_workspace(&self) -> bool {
        self.stages.iter().any(|stage| stage.needs_workspace)
    }

    /// Fails only for faults that are not the harness's own. There must be a `sandbox` if a node needs one.
    pub async fn run(
        &self,
        context: &Arc<Context>,
        input: &Input,
        sandbox: Option<Arc<dyn Sandbox>>,
    ) -> Result<Finished, Halt> {
        Ok(self.advance(context, input, Progress { done: Vec::new(), sandbox }).await?.finish(context, input))
    }

    /// Runs the nodes that `progress` lacks. It may come from another graph, with which this one begins.
    pub async fn advance(&self, context: &Arc<Context>, input: &Input, progress: Progress) -> Result<Progress, Halt> {
        let workspaces = Workspaces::new(&self.forks, progress.sandbox);
        let mut earlier: HashMap<String, Done> = progress.done.into_iter().map(|it| (it.step.id.clone(), it)).collect();
        let mut done = Vec::from_iter((0..self.stages.len()).map(|node| earlier.remove(self.graph.id(node))));
        let mut waiting = Vec::from_iter(self.graph.order().iter().copied().filter(|&node| done[node].is_none()));
        let mut running = FuturesUnordered::new();
        loop {
            let is_ready = |node: &mut usize| self.graph.feeders(*node).iter().all(|&feeder| done[feeder].is_some());
            for node in waiting.extract_if(.., is_ready) {
                let (scope, feeders, memo) = self.prepare(node, context, input, &done);
                let routes = match self.stages[node].accepts_overrides {
                    true => self.routes_from(self.graph.feeders(node), &done).yielding_to(&input.overrides),
                    false => Routes::default(),
                };
                let step = self.step(node, scope, input, routes, feeders, &workspaces);
                running.push(async move { (node, memo, step.await) });
            }
            let Some((node, memo, mut finished)) = running.next().await else { break };
            if let Some(halt) = finished.halt.clone().filter(|halt| !halt.is_own_doing()) {
                return Err(halt);
            }
            finished.memo |= memo;
            let (feeders, output) = (self.graph.feeders(node), &finished.step.output);
            // The overrides of a branch that lost end at its merge.
            let kept = output.picked.map_or(feeders, |picked| &feeders[picked..=picked]);
            finished.routes = self.routes_from(kept, &done).with_those_of(self.graph.id(node), output);
            done[node] = Some(finished);
        }
        drop(running);

        let done: Vec<Done> = self.graph.order().iter().filter_map(|&node| done[node].take()).collect();
        Ok(Progress { done, sandbox: workspaces.into_final() })
    }

    /// What `node` takes from the nodes before it, and whether the memo is on there.
    fn prepare(
        &self,
        node: usize,
        context: &Arc<Context>,
        input: &Input,
        done: &[Option<Done>],
    ) -> (Scope, Vec<Feeder>, bool) {
        let earlier = |node: usize| done[node].as_ref().expect("all before a ready node is done");
        let before = self.graph.feeders(node);
        let feeder = |&feeder: &usize| Feeder {
            id: self.graph.id(feeder).into(),
            output: earlier(feeder).step.output.clone(),
            cost: self.graph.since_split(node, feeder).map(|n| earlier(n).step.cost.in_unit(context.unit)).sum(),
        };
        let memo = before.iter().any(|&feeder| earlier(feeder).memo);
        let middleware = self.stages[node].middleware.clone();
        let mut scope = Scope::new(context, self.graph.id(node), input.attempt).with_middleware(middleware);
        scope.started = before.iter().map(|&feeder| earlier(feeder).ended).fold(scope.started, f64::max);
        // Branches get equal shares, so that together they keep the budget, whichever of them spends first.
        let followers = |node: usize| self.graph.edges().iter().filter(|(from, _)| *from == node).count() as f64;
        let firsts = self.graph.order().iter().filter(|&&node| self.graph.feeders(node).is_empty());
        scope.allowance = match before {
            [] => scope.allowance / firsts.count() as f64,
            _ => before.iter().map(|&feeder| earlier(feeder).usd_left / followers(feeder)).sum(),
        };
        self.graph.before(node).for_each(|before| scope.record().spend.add_step(&earlier(before).step));
        scope.uses_memo = memo && !self.stages[node].gives_verdict;
        (scope, before.iter().map(feeder).collect(), memo)
    }

    fn routes_from(&self, feeders: &[usize], done: &[Option<Done>]) -> Routes {
        Routes::joined(feeders.iter().flat_map(|&feeder| &done[feeder]).map(|feeder| &feeder.routes), &self.graph)
    }

    async fn step(
        &self,
        node: usize,
        mut scope: Scope,
        input: &Input,
        routes: Routes,
        feeders: Vec<Feeder>,
        workspaces: &Workspaces<'_>,
    ) -> Done {
        let stage = &self.stages[node];
        let id = self.graph.id(node);
        let context = scope.context.clone();
        let routed = routes.describe();
        let mut input = Cow::Borrowed(input);
        if let Some(line) = &routed {
            scope.log(line.clone());
            input.to_mut().overrides.extend(routes.settings());
        }
        let inputs = stage.cache.then(|| {
            let outputs: Vec<&Output> = feeders.iter().map(|feeder| &feeder.output).collect();
            digest(serde_json::json!([outputs, input.overrides, input.instruction, input.check]).to_string())
        });
        let cached = context.memory().outputs.get(id).filter(|hit| Some(&hit.inputs) == inputs.as_ref()).cloned();
        let skipped = matches!(&feeders[..], [only] if only.output.errored);
        let (started, allowance) = (scope.started, scope.allowance);

        let (output, mut record) = if skipped {
            (Output { picked: None, ..feeders[0].output.clone() }, scope.take(&stage.uses))
        } else if let Some(hit) = cached {
            let mut record = scope.take(&stage.uses);
            (record.step.cached, record.enables_memo) = (true, hit.enables_memo);
            (hit.output, record)
        } else {
            let mut no_fork = None;
            if stage.needs_workspace {
                match workspaces.of(node).await {
                    Ok(sandbox) => scope.sandbox = Some(sandbox),
                    Err(halt) => no_fork = Some(scope.halt(halt).to_string()),
                }
            }
            let scope = Arc::new(scope);
            let called = match no_fork {
                Some(cause) => Err(cause),
                None => call(stage, &input, &feeders, &scope).await,
            };
            let record = scope.take(&stage.uses);
            let (output, unchanged) = match (called, routed) {
                (Ok(called), _) => called,
                // The setting that it refuses may be one that is nowhere in the spec.
                (Err(cause), Some(routed)) => (Output::error(format!("{cause} (with {routed})")), false),
                (Err(cause), None) => (Output::error(cause), false),
            };
            // A verdict is about the work as it was then, whether or not the plugin declared that it gives one.
            if let Some(inputs) = inputs.filter(|_| unchanged && !output.own_verdict) {
                let hit = CachedOutput { inputs, output: output.clone(), enables_memo: record.enables_memo };
                context.memory().outputs.insert(id.into(), hit);
            }
            (output, record)
        };
        if let Some(picked) = output.picked {
            workspaces.adopt(node, self.graph.feeders(node)[picked]);
        }
        tracing::debug!(node = id, attempt = input.attempt, verdict = ?output.verdict, errored = output.errored, "node ended");
        record.step.output = output;
        record.step.feeders = feeders.into_iter().map(|feeder| feeder.id).collect();
        let (ended, usd_left) = (started + record.step.seconds, allowance - record.step.cost.usd);
        let (memo, routes) = (record.enables_memo, Routes::default());
        Done { step: record.step, skipped, memo, routes, ended, usd_left, halt: record.halt }
    }
}

impl Progress {
    /// The same, in a copy of its workspace.
    pub fn moved_to(&self, sandbox: Arc<dyn Sandbox>) -> Self {
        Self { done: self.done.clone(), sandbox: Some(sandbox) }
    }

    pub fn broke_its_sandbox(&self) -> bool {
        self.done.iter().any(|node| matches!(node.halt, Some(Halt::Broken(_))))
    }

    /// Makes a run of it, once all nodes are done, and moves the trial's clock and spend on.
    pub fn finish(self, context: &Context, input: &Input) -> Finished {
        let Self { done, sandbox } = self;
        let last = done.last().expect("a graph has a final node");
        let accepted = last.step.output.verdict != Some(NodeVerdict::Failed);
        context.memory().seconds = last.ended;
        done.iter().for_each(|node| context.memory().spend.add_step(&node.step));
        // A branch that lost may have broken its own fork; that is no reason to stop the trial.
        let ends_trial = |halt: &Halt| last.step.output.errored || !matches!(halt, Halt::Broken(_));
        let halt = done.iter().filter_map(|node| node.halt.clone()).find(ends_trial);
        let trace: Vec<Step> = done.into_iter().filter(|node| !node.skipped).map(|node| node.step).collect();
        let run = Run {
            attempt: input.attempt,
            feedback: input.feedback.clone(),
            path: trace.iter().map(|step| step.id.clone()).collect(),
            cost: trace.iter().map(|step| step.cost).sum(),
            trace,
            signals: Default::default(),
            accepted,
            policy: None,
            notes: Vec::new(),
        };
        Finished { run, sandbox, halt }
    }
}

/// Runs the node. For one that is to be cached, also says whether it left the workspace as it was.
async fn call(stage: &Stage, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<(Output, bool), String> {
    let fingerprint = || async {
        match stage.cache && stage.needs_workspace {
            true => scope.fingerprint().await.map_err(|halt| halt.to_string()),
            false => Ok(String::new()),
        }
    };
    let before = fingerprint().await?;
    let output = inherit(stage.node.run(input, feeders, scope).await?, feeders)?;
    Ok((output, before == fingerprint().await?))
}

/// Fills in what a node left open from the feeder it picked or, with no pick, from all of them.
fn inherit(mut output: Output, feeders: &[Feeder]) -> Result<Output, String> {
    let sources = match output.picked {
        Some(picked) if picked >= feeders.len() => {
            return Err(format!("the node picked feeder {picked}, but has only {} (they count from 0)", feeders.len()));
        }
        Some(picked) => &feeders[picked..=picked],
        None => feeders,
    };
    let any = |verdict| sources.iter().any(|source| source.output.verdict == Some(verdict)).then_some(verdict);
    output.own_verdict = output.verdict.is_some();
    output.errored = !output.own_verdict && !sources.is_empty() && sources.iter().all(|source| source.output.errored);
    output.verdict = output.verdict.or(any(NodeVerdict::Failed)).or(any(NodeVerdict::Passed));
    output.quality = output.quality.or(sources.iter().filter_map(|source| source.output.quality).reduce(f64::min));
    Ok(output)
}
