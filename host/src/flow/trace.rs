//! The record of a run. Its JSON is stored in studies and read by plugins, so fields are only ever added.

use super::conversation::ConversationTrace;
use harnest_base::text::clip;
use harnest_gateway::Usage;
use harnest_stats::paths::{NodeShare, PathRun};
use harnest_stats::{Cost, Unit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};

/// The quality of an output that has neither a verdict nor an estimate. The built-in `select` counts it the same.
const UNKNOWN_QUALITY: f64 = 0.5;
/// The key in a node's `data` that holds settings for the nodes after it.
const OVERRIDES: &str = "overrides";

/// A node's judgement of the work so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeVerdict {
    /// The work is good.
    Passed,
    /// The work is not good, so a run that ends on this is not accepted.
    Failed,
}

/// What a node gives. Where it leaves the verdict or the quality open, it inherits its feeders'.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// What the nodes after it read.
    pub text: String,
    /// Its judgement of the work, or the one that it inherited.
    pub verdict: Option<NodeVerdict>,
    /// The node gave the verdict itself, and did not inherit it.
    pub own_verdict: bool,
    /// The node's own estimate, from 0 to 1.
    pub quality: Option<f64>,
    /// For a merge, the index of the feeder that won.
    pub picked: Option<usize>,
    /// `text` is an error message.
    pub errored: bool,
    /// Anything else that it tells the nodes after it, the extractors and the policy.
    pub data: Map<String, Value>,
}

impl Output {
    /// An output with this text and nothing else.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The same output with the node's own estimate of its quality, from 0 to 1.
    pub fn with_quality(self, quality: f64) -> Self {
        Self { quality: Some(quality), ..self }
    }

    /// The same output with a verdict on the work.
    pub fn with_verdict(self, passed: bool) -> Self {
        Self { verdict: Some(if passed { NodeVerdict::Passed } else { NodeVerdict::Failed }), ..self }
    }

    /// For a merge: the same output, which picks the feeder with this index and goes on in its workspace.
    pub fn picking(self, feeder: usize) -> Self {
        Self { picked: Some(feeder), ..self }
    }

    /// The same output, which replaces a setting, such as `model`, of the nodes after it that accept overrides.
    pub fn with_override(mut self, setting: &str, value: impl Into<Value>) -> Self {
        let mut overrides = self.overrides().cloned().unwrap_or_default();
        overrides.insert(setting.into(), value.into());
        self.data.insert(OVERRIDES.into(), overrides.into());
        self
    }

    pub(crate) fn overrides(&self) -> Option<&Map<String, Value>> {
        self.data.get(OVERRIDES)?.as_object()
    }

    /// The model to which it sends the nodes after it.
    pub(crate) fn routed_model(&self) -> Option<&str> {
        self.overrides()?.get("model")?.as_str()
    }

    /// Refuses what no node may give.
    pub(crate) fn checked(self) -> Result<Self, String> {
        let shown = |value: &Value| clip(&value.to_string(), 200);
        if let Some(given) = self.data.get(OVERRIDES).filter(|given| !given.is_object() && !given.is_null()) {
            let wanted = r#"an object of settings, such as {"model": "big"}"#;
            return Err(format!("`data.overrides` is {}, and must be {wanted}", shown(given)));
        }
        if let Some(model) = self.overrides().and_then(|given| given.get("model")).filter(|model| !model.is_string()) {
            return Err(format!("`data.overrides.model` is {}, and must name a model of the config", shown(model)));
        }
        match self.quality.filter(|quality| !(0.0..=1.0).contains(quality)) {
            Some(quality) => Err(format!("its quality, {quality}, is not between 0 and 1")),
            None => Ok(self),
        }
    }

    pub(crate) fn error(message: String) -> Self {
        Self { text: message, verdict: Some(NodeVerdict::Failed), quality: Some(0.0), errored: true, ..Self::default() }
    }

    /// How good the harness believes this output to be. A verdict counts for more than an estimate,
    /// and with neither it is 0.5.
    pub fn believed_quality(&self) -> f64 {
        match self.verdict {
            Some(NodeVerdict::Passed) => 1.0,
            Some(NodeVerdict::Failed) => 0.0,
            None => self.quality.unwrap_or(UNKNOWN_QUALITY),
        }
    }
}

/// One model call of a node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallTrace {
    /// The model's name in the config.
    pub model: String,
    /// A digest of the call. In a study, it finds the request and reply in `calls.jsonl`.
    pub key: String,
    /// The tokens of the call.
    pub usage: Usage,
    /// How long the model took.
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<AgentCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) aside: Option<Aside>,
    /// Middleware answered its reply, which the agent never got.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) held: bool,
}

/// Of a call that middleware made itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Aside {
    pub middleware: String,
    /// The position of the call that it was editing.
    pub turn: u32,
}

/// What one middleware did to one request, or to its reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EditTrace {
    /// The plugin's name.
    pub middleware: String,
    /// How many replies the conversation had by then.
    pub step: u32,
    /// How many model calls the node had made by then.
    pub call: usize,
    /// The edits, in words.
    pub what: String,
}

/// What a replay needs to know of a call that an agent made itself.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct AgentCall {
    /// Its position in its conversation.
    pub turn: u32,
    /// How often the agent had sent the same request before.
    pub repeats: u32,
    /// How many replies the agent had had when it made this call, and when it got this one.
    pub asked: u32,
    pub heard: u32,
    /// The milliseconds from the reply before to this one.
    pub gap_ms: u32,
    /// The tokens from the cache that the trial itself could have put there.
    pub warm: u64,
    /// The agent had stopped waiting, or was out of time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unheard: bool,
}

/// Of a node that ran an agent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentTrace {
    pub timed_out: bool,
    /// The provider's refusal on which it ended.
    pub refusal: Option<String>,
    /// In a replay: how many of its requests differ in their text from the recorded ones, and where the first does.
    pub changed_calls: u32,
    pub first_change: Option<String>,
}

/// One command of a node. Long texts are cut in the middle.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandTrace {
    /// The tool, for a call of one that an agent ran itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The command line.
    pub command: String,
    /// What it exited with.
    pub exit_code: i32,
    /// Its standard output, then its standard error.
    pub output: String,
    /// It was stopped at its time limit.
    pub timed_out: bool,
    /// It did not run, since it had run before on the same files.
    pub reused: bool,
}

/// What one node did. Its input is its feeders' outputs and the run's feedback.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    /// The node's id.
    pub id: String,
    /// The name of its plugin, or `native` for a program's own node.
    pub uses: String,
    /// The ids of the nodes that fed it.
    pub feeders: Vec<String>,
    /// What it gave.
    pub output: Output,
    /// It did not run: its output is an earlier attempt's.
    pub cached: bool,
    /// Its model calls.
    pub calls: Vec<CallTrace>,
    /// Its commands.
    pub commands: Vec<CommandTrace>,
    /// What its middleware did to those calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<EditTrace>,
    /// What it logged or printed.
    pub log: Vec<String>,
    /// Of its calls and commands.
    pub cost: Cost,
    /// The time that the node took; calls made at once count once.
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<AgentTrace>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) conversation: Option<ConversationTrace>,
    /// What the user must know to trust the result, such as a setting that the model did not take.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub notices: BTreeSet<String>,
    /// The plugin was stopped for one model call too many.
    #[serde(skip)]
    pub(crate) passed_call_limit: bool,
}

impl Step {
    /// Whether it judged the work of others. An agent's own failure is no such verdict.
    pub(crate) fn is_check(&self) -> bool {
        self.output.own_verdict && self.agent.is_none()
    }

    /// Its commands; where it ran an agent whose tool calls are known, those and not the line that started it.
    pub(crate) fn work(&self) -> impl DoubleEndedIterator<Item = &CommandTrace> {
        let has_tools = self.commands.iter().any(|command| command.tool.is_some());
        self.commands.iter().filter(move |command| command.tool.is_some() || !has_tools || command.exit_code != 0)
    }
}

/// One pass through a spec's graph.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its number in its loop, from 1.
    pub attempt: u32,
    /// The feedback of its input.
    pub feedback: String,
    /// The ids of the nodes that ran, each after its feeders.
    pub path: Vec<String>,
    /// What each of those did.
    pub trace: Vec<Step>,
    /// What the extractors found, by name.
    pub signals: BTreeMap<String, f64>,
    /// The harness's own belief, not a verifier's: true unless the run ended on a failed verdict or on an error.
    pub accepted: bool,
    /// Of every node, those of branches that lost too.
    pub cost: Cost,
    /// What the retry policy did after this run. Its cost is part of the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Step>,
    /// Logs and errors of extractors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Run {
    /// The output that the run ended on: the final node's, or the error that kept it from running.
    pub fn output(&self) -> Option<&Output> {
        self.trace.last().map(|step| &step.output)
    }

    /// In the order of its trace.
    pub(crate) fn call_keys(&self) -> impl Iterator<Item = &str> {
        self.trace.iter().chain(&self.policy).flat_map(|step| &step.calls).map(|call| call.key.as_str())
    }

    /// The nodes that its result came through.
    pub(crate) fn way(&self) -> Vec<String> {
        let mut used: Vec<&String> = self.path.last().into_iter().collect();
        for step in self.trace.iter().rev() {
            if used.contains(&&step.id) {
                used.extend(step.output.picked.map_or(&step.feeders[..], |picked| &step.feeders[picked..=picked]));
            }
        }
        self.path.iter().filter(|id| used.contains(id)).cloned().collect()
    }

    /// This run as the functions of [`paths`](crate::paths) see it, given the quality that you found it to have.
    /// Branches that lost a merge are not on its path, but are in its cost.
    pub fn as_path(&self, quality: f64, unit: Unit) -> PathRun {
        let step_of = |id: &String| self.trace.iter().find(|step| &step.id == id);
        let share = |step: &Step| {
            let before = step.feeders.iter().filter_map(step_of).map(|feeder| feeder.output.believed_quality());
            let added = step.output.believed_quality() - before.reduce(f64::max).unwrap_or(UNKNOWN_QUALITY);
            NodeShare::new(&step.id, step.cost.in_unit(unit), added)
        };
        PathRun::new(self.way(), quality, self.trace.iter().map(share).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_says_nothing_of_quality_adds_none() {
        let step =
            |output| Step { id: "ask".into(), output, cost: Cost { tokens: 1, ..Cost::default() }, ..Step::default() };
        let added = |step: Step| {
            let run = serde_json::json!({
                "attempt": 1, "feedback": "", "path": [step.id], "trace": [step], "signals": {}, "accepted": true,
                "cost": Cost::default(),
            });
            let run: Run = serde_json::from_value(run).unwrap();
            harnest_stats::paths::bottleneck(&[run.as_path(1.0, Unit::Tokens)]).unwrap().quality_added
        };
        assert_eq!(added(step(Output::new("x"))), 0.0);
        assert_eq!(added(step(Output::new("x").with_quality(0.75))), 0.25);
        assert_eq!(added(step(Output::new("x").with_quality(0.75).with_verdict(false))), -0.5);
    }
}
