//! The record of one pass through a graph, as extractors and policies see it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Object, Usage, Verdict};

/// One pass through a graph.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Run {
    /// Counts from 1.
    pub attempt: u32,
    /// The feedback that it started with.
    pub feedback: String,
    /// Its final output was neither failed nor an error.
    pub accepted: bool,
    /// What the extractors measured.
    pub signals: BTreeMap<String, f64>,
    /// The sum over its nodes.
    pub cost: Cost,
    /// The nodes in executed order. Those skipped after an error are absent.
    pub trace: Vec<Step>,
}

impl Run {
    /// The node with this id, if it ran.
    pub fn step(&self, id: &str) -> Option<&Step> {
        self.trace.iter().find(|step| step.id == id)
    }

    /// The text that `step` received.
    pub fn input(&self, step: &Step) -> String {
        crate::text::join(step.feeders.iter().filter_map(|id| self.step(id)).map(|feeder| feeder.output.text.as_str()))
    }
}

/// What one node did.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Step {
    /// Its id in the spec.
    pub id: String,
    /// Its plugin.
    pub uses: String,
    /// The ids of the nodes that feed it, in merge order.
    pub feeders: Vec<String>,
    /// What it gave.
    pub output: StepOutput,
    /// The output is that of an earlier attempt.
    pub cached: bool,
    /// Its model calls.
    pub calls: Vec<Call>,
    /// Its commands.
    pub commands: Vec<Command>,
    /// None if it called no model.
    pub conversation: Option<StepConversation>,
    /// The lines that it logged.
    pub log: Vec<String>,
    /// What the host metered.
    pub cost: Cost,
}

/// A node's main conversation as its provider last got it, with middleware's edits. Sizes are in characters.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct StepConversation {
    /// How many replies its last request held: 0 for a single question.
    pub steps: u32,
    /// Of its longest request.
    pub tokens: u64,
    /// The size of the tools, and of all before the first reply.
    pub opening: usize,
    /// The size of the rest.
    pub history: usize,
    /// The size of its longest result.
    pub longest_result: usize,
    /// How many results were those of a failed command.
    pub failed_results: u32,
    /// The most times in a row that the same one to three steps gave the same results, or 0.
    pub repeats: u32,
    /// What the model asked for in its last three steps, clipped.
    pub last_steps: Vec<String>,
    /// Its last reply was one that middleware takes for "done".
    pub done: bool,
    /// The tools that it offered.
    pub tools: BTreeMap<String, ToolUse>,
    /// The provider caches only up to a mark, and got none.
    pub unmarked: bool,
    /// The refusals of a request as too long that no middleware mended.
    pub overflows: u32,
    /// The model reasoned.
    pub reasons: bool,
}

/// A tool that a model was offered.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    /// Of its declaration, in characters.
    pub size: usize,
    /// How often the model called it.
    pub calls: u32,
}

/// A node's output, with what it inherited.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct StepOutput {
    /// Its text, or the message if it `errored`.
    pub text: String,
    /// Its own verdict, or the one that it inherited.
    pub verdict: Option<Verdict>,
    /// The verdict is this node's own.
    pub own_verdict: bool,
    /// Its estimate of quality, from 0 to 1.
    pub quality: Option<f64>,
    /// For a merge: the index of the feeder that won.
    pub picked: Option<usize>,
    /// The node ended in an error.
    pub errored: bool,
    /// Anything else that it gave.
    pub data: Object,
}

/// A model call.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Call {
    /// The model's name in the config.
    pub model: String,
    /// Equal for calls with the same seed, model and request.
    pub key: String,
    /// Its tokens.
    pub usage: Usage,
    /// How long it took.
    pub seconds: f64,
}

/// A command in the sandbox.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Command {
    /// Its text.
    pub command: String,
    /// The shell's exit code.
    pub exit_code: i32,
    /// What it printed, clipped.
    pub output: String,
    /// It was stopped at its time limit.
    pub timed_out: bool,
    /// The command memo answered.
    pub reused: bool,
    /// The tool's name, if this is a call that a wrapped agent made.
    pub tool: Option<String>,
}

/// Cost in every unit.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// Input plus output.
    pub tokens: f64,
    /// None if it is not known.
    pub usd: Option<f64>,
    /// Time, added up over nodes.
    pub seconds: f64,
    /// Time spent in commands.
    pub sandbox_seconds: f64,
}
