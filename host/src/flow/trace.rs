//! The record of a run. Its JSON is stored in studies and read by plugins, so fields are only ever added.

use crate::model::Usage;
use crate::score::paths::{NodeShare, PathRun};
use crate::score::{Cost, Unit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub verdict: Option<Verdict>,
    /// The node gave the verdict itself, and did not inherit it.
    pub own_verdict: bool,
    /// The node's own estimate, from 0 to 1.
    pub quality: Option<f64>,
    /// For a merge, the index of the feeder that won.
    pub picked: Option<usize>,
    /// `text` is an error message.
    pub errored: bool,
    pub data: Map<String, Value>,
}

impl Output {
    pub fn error(message: String) -> Self {
        Self { text: message, verdict: Some(Verdict::Failed), quality: Some(0.0), errored: true, ..Self::default() }
    }

    /// How good the harness believes this output to be. A verdict counts for more than an estimate.
    fn believed_quality(&self) -> f64 {
        match self.verdict {
            Some(Verdict::Passed) => 1.0,
            Some(Verdict::Failed) => 0.0,
            None => self.quality.unwrap_or(0.0),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallTrace {
    pub model: String,
    /// Finds the request and reply among the study's calls.
    pub key: String,
    pub usage: Usage,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentCall>,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CommandTrace {
    /// The tool, for a call of one that an agent ran itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub command: String,
    pub exit_code: i32,
    pub output: String,
    pub timed_out: bool,
    pub reused: bool,
}

/// What one node did. Its input is its feeders' outputs and the run's feedback.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub uses: String,
    pub feeders: Vec<String>,
    pub output: Output,
    pub cached: bool,
    pub calls: Vec<CallTrace>,
    pub commands: Vec<CommandTrace>,
    pub log: Vec<String>,
    pub cost: Cost,
    /// The time that the node took; calls made at once count once.
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentTrace>,
    /// What the user must know to trust the result, such as a setting that the model did not take.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub notices: BTreeSet<String>,
}

impl Step {
    /// Whether it judged the work of others. An agent's own failure is no such verdict.
    pub fn is_check(&self) -> bool {
        self.output.own_verdict && self.agent.is_none()
    }

    /// Its commands; where it ran an agent whose tool calls are known, those and not the line that started it.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &CommandTrace> {
        let has_tools = self.commands.iter().any(|command| command.tool.is_some());
        self.commands.iter().filter(move |command| command.tool.is_some() || !has_tools || command.exit_code != 0)
    }
}

/// One pass through a spec's graph.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub attempt: u32,
    pub feedback: String,
    pub path: Vec<String>,
    pub trace: Vec<Step>,
    pub signals: BTreeMap<String, f64>,
    /// The harness's own belief, not the verifier's.
    pub accepted: bool,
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
    pub fn call_keys(&self) -> impl Iterator<Item = &str> {
        self.trace.iter().chain(&self.policy).flat_map(|step| &step.calls).map(|call| call.key.as_str())
    }

    /// This run as the path functions see it. Branches that lost a merge are not on its path, but are in its cost.
    pub fn as_path(&self, reward: f64, unit: Unit) -> PathRun {
        let step_of = |id: &String| self.trace.iter().find(|step| &step.id == id);
        let mut used: Vec<&String> = self.path.last().into_iter().collect();
        for step in self.trace.iter().rev() {
            if used.contains(&&step.id) {
                used.extend(step.output.picked.map_or(&step.feeders[..], |picked| &step.feeders[picked..=picked]));
            }
        }
        let share = |step: &Step| {
            let before = step.feeders.iter().filter_map(step_of).map(|feeder| feeder.output.believed_quality());
            let added = step.output.believed_quality() - before.fold(0.0, f64::max);
            NodeShare::new(&step.id, step.cost.in_unit(unit), added)
        };
        let path = self.path.iter().filter(|id| used.contains(id)).cloned().collect();
        PathRun::new(path, reward, self.trace.iter().map(share).collect())
    }
}
