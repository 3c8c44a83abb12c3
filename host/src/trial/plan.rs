//! All that sets one trial apart from the others of its study.

use super::handoff::HandoffSetup;
use super::handover::Handover;
use super::outcome::{Status, Trial};
use super::ready::ReadySpec;
use super::slots::Slot;
use crate::flow::Script;
use crate::task::Task;
use harnest_stats::Cost;
use std::sync::Arc;

pub struct Plan {
    pub harness: Arc<ReadySpec>,
    pub task: Arc<Task>,
    pub repeat: u32,
    pub seed: u64,
    /// Its link to the trials that begin with the same attempt.
    pub first_attempt: Handover,
    /// In the replay of a control that an earlier gate stored as one trial: start over, blind, until a run is accepted
    /// or the trial has cost this much.
    pub start_over_until: Option<f64>,
    pub handoff_setup: Option<Arc<HandoffSetup>>,
    pub slot: Option<Slot>,
    /// In a replay, the calls that its agents made.
    pub scripts: Vec<Script>,
    /// The search is trying a spec that a move proposed, so a wrong set-up is scored and stops nothing.
    pub is_proposal: bool,
}

impl Plan {
    pub fn new(harness: Arc<ReadySpec>, task: Arc<Task>, repeat: u32, seed: u64) -> Self {
        Self {
            harness,
            task,
            repeat,
            seed,
            first_attempt: Handover::default(),
            start_over_until: None,
            handoff_setup: None,
            slot: None,
            scripts: Vec::new(),
            is_proposal: false,
        }
    }

    pub fn blank_trial(&self) -> Trial {
        Trial {
            task: self.task.name.clone(),
            family: self.task.family.clone(),
            repeat: self.repeat,
            reward: None,
            raw_reward: None,
            steps: Vec::new(),
            cost: Cost::default(),
            status: Status::Done,
            note: None,
            handoff: None,
            attempts: 0,
            accepted: false,
            work: String::new(),
            open_meter: false,
            notices: Default::default(),
            failed_plugins: Default::default(),
        }
    }
}
