//! Replays an agent. Its requests hold random ids and timings, so they are matched to the recorded ones by their
//! place in the trial and their position in their conversation, and not by their text.

use super::trace::{AgentCall, Run};
use harnest_base::text::{clip, printable};
use harnest_gateway::{Call, ModelError, Models, Packed};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::HashSet;

/// Of the calls at one position, as many as are compared with a request.
const MAX_COMPARED: usize = 16;
/// The fields that hold an id or the like, and no text for the model.
const NO_TEXT: [&str; 8] =
    ["id", "call_id", "model", "metadata", "client_metadata", "prompt_cache_key", "safety_identifier", "user"];

/// The calls that one node's agent made in one attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Script {
    pub attempt: u32,
    pub node: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// The agent waited for several at once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overlaps: bool,
    /// In a replay, those that are still to come.
    pub calls: Vec<Line>,
    /// The calls that its middleware made, each with the position of the call that was being edited, and its key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asides: Vec<(u32, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub key: String,
    /// The model's name in the config.
    pub model: String,
    #[serde(flatten)]
    pub call: AgentCall,
}

impl Script {
    /// Those of a trial with these runs.
    pub fn all(runs: &[Run]) -> Vec<Self> {
        let of_run = |run: &'_ Run| -> Vec<Self> {
            let steps = run.trace.iter().filter_map(|step| {
                let calls = step.calls.iter().filter_map(|traced| {
                    Some(Line { key: traced.key.clone(), model: traced.model.clone(), call: traced.agent? })
                });
                let timed_out = step.agent.as_ref()?.timed_out;
                let calls: Vec<Line> = calls.collect();
                let overlaps = calls.iter().any(|line| line.call.asked != line.call.heard);
                let asides = step.calls.iter().filter_map(|call| Some((call.aside.as_ref()?.turn, call.key.clone())));
                let (attempt, node, asides) = (run.attempt, step.id.clone(), asides.collect());
                Some(Self { attempt, node, timed_out, overlaps, calls, asides })
            });
            steps.collect()
        };
        runs.iter().flat_map(of_run).collect()
    }

    pub fn has_more_to_hear(&self) -> bool {
        self.calls.iter().any(|line| !line.call.unheard)
    }

    /// Whether every call has come that was under way when `line` had its reply.
    pub fn has_asked_all_before(&self, line: &Line) -> bool {
        self.calls.iter().all(|other| other.call.unheard || other.call.asked > line.call.heard)
    }

    /// The call that a request stands for, taken out unless the agent had abandoned it. `key` is the request's own, and `packed` what it adds.
    /// Of several conversations at that position, it is the one whose words are most alike.
    pub fn take(
        &mut self,
        models: &Models,
        (turn, repeats): (u32, u32),
        key: &str,
        packed: &Packed,
    ) -> Result<Option<(Line, Call)>, ModelError> {
        let fits = |index: &usize| self.calls[*index].call.turn == turn;
        let mut candidates: Vec<usize> = (0..self.calls.len()).filter(fits).collect();
        let is_same_try = |index: &usize| self.calls[*index].call.repeats == repeats;
        if candidates.iter().any(is_same_try) {
            candidates.retain(is_same_try);
        }
        if let Some(same) = candidates.iter().find(|index| self.calls[**index].key == key) {
            candidates = vec![*same];
        }
        let own = if candidates.len() > 1 { words(packed) } else { HashSet::new() };
        let mut best: Option<(f64, usize, Call)> = None;
        for index in candidates.into_iter().take(MAX_COMPARED) {
            let call = models.recorded(&self.calls[index].key)?;
            let other = if own.is_empty() { HashSet::new() } else { words(&call.packed) };
            let likeness = own.intersection(&other).count() as f64 / own.union(&other).count().max(1) as f64;
            if best.as_ref().is_none_or(|(most, ..)| likeness > *most) {
                best = Some((likeness, index, call));
            }
        }
        let Some((_, index, call)) = best else { return Ok(None) };
        let line = if self.calls[index].call.unheard { self.calls[index].clone() } else { self.calls.remove(index) };
        Ok(Some((line, call)))
    }

    /// Takes out the calls whose replies the agent did not wait for. They were paid for all the same.
    pub fn take_unheard(&mut self) -> Vec<Line> {
        self.calls.extract_if(.., |line| line.call.unheard).collect()
    }
}

/// The ids of earlier replies are among them, and are the same in a replay.
fn words(packed: &Packed) -> HashSet<String> {
    let text = serde_json::json!(packed.request).to_string();
    text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect()
}

/// The first line of text in which a request differs from the recorded one, in words.
pub fn first_change(recorded: &Packed, now: &Packed) -> Option<String> {
    let [old, new] = [recorded, now].map(|packed| {
        let mut lines = Vec::new();
        packed.request.iter().for_each(|(name, value)| collect_lines(name, value, &mut lines));
        lines
    });
    let shown =
        |line: Option<&String>| line.map_or("nothing".into(), |line| format!("`{}`", printable(&clip(line, 160))));
    let place = (0..old.len().max(new.len())).find(|&place| old.get(place) != new.get(place))?;
    Some(format!("{} is now {}", shown(old.get(place)), shown(new.get(place))))
}

fn collect_lines(name: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        _ if NO_TEXT.contains(&name) || name.starts_with('$') => {}
        Value::Object(fields) => fields.iter().for_each(|(name, value)| collect_lines(name, value, lines)),
        Value::Array(items) => items.iter().for_each(|item| collect_lines(name, item, lines)),
        Value::String(text) => lines.extend(text.lines().map(String::from)),
        other => lines.push(format!("{name}: {other}")),
    }
}
