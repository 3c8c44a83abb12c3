//! What lasts for one trial, across its attempts: its seed and caps, and all that its nodes remember.

use super::script::Script;
use super::trace::{Output, Step};
use harnest_base::secrets::Secrets;
use harnest_gateway::{History, Models, Recent, Usage};
use harnest_sandbox::Executed;
use harnest_stats::Unit;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

/// Where a trial is stopped and scored as it stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Caps {
    pub usd: Option<f64>,
    /// Its sandbox has the network.
    pub online: bool,
    /// Its spec is one that a move proposed, and that the search is still trying.
    pub is_proposal: bool,
}

/// Each node's own state, by node id.
pub type NodeState = BTreeMap<String, BTreeMap<String, String>>;

pub struct Context {
    pub(super) models: Arc<Models>,
    /// Made from the study's seed, the phase, the task and the repeat; never from the candidate.
    pub(super) seed: u64,
    pub(super) unit: Unit,
    pub(super) caps: Caps,
    memory: Mutex<Memory>,
}

/// A copy of all that a trial's nodes remember, from which another trial can go on.
pub struct Recollection(Memory);

#[derive(Clone, Default)]
pub(super) struct Memory {
    /// The trial's clock at the end of its last run.
    pub seconds: f64,
    /// Where on that clock the step's time runs out. The clock counts recorded durations of calls and commands, never
    /// queues, so that a replay stops at the same place.
    pub deadline: Option<f64>,
    /// By the runs that have ended.
    pub spend: Spend,
    /// Commands that changed nothing, by workspace fingerprint and command.
    pub memo: HashMap<(String, String), Executed>,
    pub state: NodeState,
    /// A program has run with a model of its own to call, and whether it did call it.
    pub proxied: bool,
    pub agent_has_called: bool,
    /// In a replay, what each attempt's agents asked, by attempt and node id.
    pub scripts: HashMap<(u32, String), Script>,
    /// By node id.
    pub histories: HashMap<String, History>,
    /// What middleware has done to each node's conversations, by node id.
    pub edits: HashMap<String, Arc<Recent>>,
    /// In a replay, the calls that middleware made itself, by attempt and node id: each one's position and key.
    pub asides: HashMap<(u32, String), Vec<(u32, String)>>,
    /// No model is called: middleware is only being priced.
    pub is_estimate: bool,
    /// The name of the trial's task.
    pub task: String,
    pub secrets: Secrets,
    /// What the task offers an agent.
    pub variables: Vec<(String, String)>,
    /// For `cache = true`, by node id.
    pub outputs: HashMap<String, CachedOutput>,
}

/// What a trial has spent on models. A node sees that of all before it and never a sibling's, which would
/// depend on who finished first.
#[derive(Clone, Default)]
pub(super) struct Spend {
    pub usd: f64,
    /// For each model called, the tokens that this trial itself could have put in the provider's cache.
    pub warm_tokens: BTreeMap<String, u64>,
}

impl Spend {
    pub fn add_call(&mut self, model: &str, usage: &Usage) {
        *self.warm_tokens.entry(model.into()).or_default() += usage.input + usage.output;
    }

    pub fn add_step(&mut self, step: &Step) {
        self.usd += step.cost.usd;
        step.calls.iter().for_each(|call| self.add_call(&call.model, &call.usage));
    }
}

#[derive(Clone)]
pub(super) struct CachedOutput {
    /// A digest of all that the output was made from.
    pub inputs: String,
    pub output: Output,
    pub enables_memo: bool,
}

impl Context {
    pub fn new(models: Arc<Models>, seed: u64, unit: Unit, caps: Caps) -> Arc<Self> {
        Arc::new(Self { models, seed, unit, caps, memory: Mutex::default() })
    }

    /// For work that is only priced, in which a plugin's own calls get made-up replies.
    pub fn for_estimate(models: Arc<Models>, unit: Unit) -> Arc<Self> {
        let context = Self::new(models, 0, unit, Caps::default());
        context.memory().is_estimate = true;
        context
    }

    pub(super) fn is_estimate(&self) -> bool {
        self.memory().is_estimate
    }

    /// Starts over, as a new trial would, with the clock and the spend where they are.
    pub fn forget(&self) {
        let mut memory = self.memory();
        memory.spend.warm_tokens.clear();
        (memory.memo, memory.state, memory.outputs, memory.histories, memory.edits) = Default::default();
    }

    pub fn recollection(&self) -> Recollection {
        let mut memory = self.memory().clone();
        memory.histories.values_mut().for_each(|history| *history = history.separate());
        memory.edits.values_mut().for_each(|edits| *edits = Arc::new(Recent::clone(edits)));
        Recollection(memory)
    }

    pub fn take_over(&self, recollection: Recollection) {
        *self.memory() = recollection.0;
    }

    /// Has the cached nodes run again, since the files that they may have read have changed.
    pub fn forget_outputs(&self) {
        self.memory().outputs.clear();
    }

    /// Makes this a trial of `task`, in which the agents follow `scripts` if it is a replay.
    pub fn begin(&self, task: &str, secrets: Secrets, variables: Vec<(String, String)>, scripts: &[Script]) {
        let mut memory = self.memory();
        (memory.task, memory.secrets, memory.variables) = (task.into(), secrets, variables);
        memory.scripts = scripts.iter().map(|script| ((script.attempt, script.node.clone()), script.clone())).collect();
        memory.asides = scripts.iter().map(|it| ((it.attempt, it.node.clone()), it.asides.clone())).collect();
    }

    /// Starts a step of the task afresh, with this many seconds of its own.
    pub fn begin_step(&self, seconds: Option<f64>) {
        self.forget();
        let mut memory = self.memory();
        memory.deadline = seconds.map(|seconds| memory.seconds + seconds);
    }

    /// The start of a message about this trial.
    pub(super) fn place(&self) -> String {
        let task = &self.memory().task;
        if task.is_empty() { String::new() } else { format!("task `{task}`, ") }
    }

    pub fn node_state(&self) -> NodeState {
        self.memory().state.clone()
    }

    pub fn restore(&self, state: NodeState) {
        self.memory().state = state;
    }

    /// Whether the runs that have ended used up the trial's dollars.
    pub fn is_over_budget(&self) -> bool {
        self.caps.usd.is_some_and(|usd| self.memory().spend.usd >= usd)
    }

    /// Whether an agent has run where it could have reached another model, past the meter.
    pub fn has_open_meter(&self) -> bool {
        self.memory().proxied && self.caps.online
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().expect("no holder panics")
    }
}
