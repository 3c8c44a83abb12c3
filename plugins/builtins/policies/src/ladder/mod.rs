//! `ladder`: goes on while there is progress, changes its approach on a stall, and hands off when nothing is left.

pub mod errors;
mod guards;
pub mod normalize;
pub mod playbook;
mod reading;
mod state;
mod turn;
mod words;

use std::collections::BTreeMap;

use harnest_plugin::{
    About, Decision, Host, Need, Policy, Reasoning, Result, Run, Traits, Trial, Value, json, settings,
};

use guards::RING;
use reading::Reading;
use state::State;
use turn::Turn;

/// Stops a runaway, and nothing else.
const BACKSTOP: u32 = 1000;
const EXPERT: &str = "expert";

settings! {
    pub struct Ladder {
        /// One error in this many checks in a row is a block.
        persistent: usize = 4, tune [3, 6];
        /// The same errors in this many checks in a row are a block.
        stuck: usize = 3, tune [2, 5];
        /// After this many checks with no new lowest error count, the errors that recur are a block.
        plateau: usize = 6, tune [3, 10];
        /// After this many attempts with no progress it hands off, whatever the blocks.
        patience: u32 = 60, tune [12];
        /// How often it recovers from one timeout, repetition or other stall with no check result.
        recoveries: u32 = 3, tune [1];
        /// Hints to try before the rungs: by rule, such as `E0308`, or by words of the error, such as `KeyError`.
        playbook: BTreeMap<String, String> = BTreeMap::new();
        /// The model that diagnoses. Without one: the model that does the work.
        model: Option<String> = None;
        /// The most tokens in a diagnosis, in place of the model's own limit.
        diagnosis_tokens: Option<u32> = None;
        /// The least temperature of the perturbed call.
        temperature: f64 = 1.0;
        /// The least reasoning of the perturbed call.
        reasoning: Reasoning = Reasoning::High;
        /// The stronger model. The rung is skipped if this is empty, or is the default and not configured.
        expert: String = EXPERT.into();
        /// In a list of tasks, a trial that hands off is tried once more after the others.
        revisit: bool = true, tune [false];
    }
}

impl Policy for Ladder {
    const ABOUT: About = About::new("ladder", "Goes on while there is progress, and escalates on a stall")
        .needs(&[Need::Model])
        .max_attempts(BACKSTOP);

    fn configure(&self) -> Result<Traits> {
        for (name, checks) in [("persistent", self.persistent), ("stuck", self.stuck)] {
            if !(2..=RING).contains(&checks) {
                return Err(format!("`{name}` must be from 2 to {RING}"));
            }
        }
        let counts = [("plateau", self.plateau as u32), ("patience", self.patience)];
        let mut counts = counts.into_iter().chain(self.diagnosis_tokens.map(|tokens| ("diagnosis_tokens", tokens)));
        if let Some((name, _)) = counts.find(|(_, count)| *count == 0) {
            return Err(format!("`{name}` must be at least 1"));
        }
        if self.temperature < 0.0 {
            return Err("`temperature` must be 0 or more".into());
        }
        if self.playbook.iter().any(|(rule, hint)| rule.trim().is_empty() || hint.trim().is_empty()) {
            return Err("`playbook` holds an empty rule or hint: write it, or remove the entry".into());
        }
        let mut traits = Traits { models: Vec::from_iter(self.model.clone()), ..Traits::default() };
        match self.expert.as_str() {
            "" => {}
            EXPERT => traits.optional_models.push(EXPERT.into()),
            named => traits.models.push(named.into()),
        }
        Ok(traits)
    }

    fn decide(&self, host: &Host, trial: &Trial, run: &Run, saved: &mut Value) -> Result<Decision> {
        let state: Option<State> =
            serde_json::from_value(saved.take()).map_err(|cause| format!("cannot read its state: {cause}"))?;
        let (mut state, reading) = (state.unwrap_or_default(), &Reading::of(run)?);
        let decision = Turn { ladder: self, host, trial, reading, state: &mut state, entry: BTreeMap::new() }.decide();
        *saved = json!(state);
        Ok(decision)
    }
}
