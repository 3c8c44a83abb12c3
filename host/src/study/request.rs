//! One trial that a study is asked for, with its key and its seed.

use super::db::TrialKey;
use crate::events::Phase;
use crate::flow::Script;
use crate::task::Task;
use crate::trial::ReadySpec;
use crate::trial::handoff::HandoffSetup;
use harnest_base::text::seed_of;
use std::sync::Arc;

/// One trial to run.
#[derive(Clone)]
pub struct TrialRequest {
    pub harness: Arc<ReadySpec>,
    pub task: Arc<Task>,
    pub phase: Phase,
    /// Counts from 1.
    pub repeat: u32,
    /// In the replay of a control that an earlier gate stored as one trial: the cost up to which it starts over.
    pub start_over_until: Option<f64>,
    pub handoff_setup: Option<Arc<HandoffSetup>>,
    /// In a replay, the calls that its agents made.
    pub scripts: Vec<Script>,
    /// The search is trying a spec that a move proposed, so a wrong set-up is scored and stops nothing.
    pub is_proposal: bool,
}

impl TrialRequest {
    pub fn new(harness: &Arc<ReadySpec>, task: &Arc<Task>, phase: Phase, repeat: u32) -> Self {
        let (harness, task) = (harness.clone(), task.clone());
        Self {
            harness,
            task,
            phase,
            repeat,
            start_over_until: None,
            handoff_setup: None,
            scripts: Vec::new(),
            is_proposal: false,
        }
    }

    pub fn key(&self) -> TrialKey {
        let (candidate, task) = (self.harness.id.clone(), self.task.name.clone());
        TrialKey { candidate, phase: self.phase.to_string(), task, repeat: self.repeat }
    }

    pub(super) fn seed(&self, study_seed: u64, timing: Option<u64>) -> u64 {
        // The control begins as the baseline's gate trial does, so it shares that work.
        let phase = if let Phase::Control(query) = self.phase { Phase::Gate(query) } else { self.phase };
        // A gate that is timed shares no call, neither between its sides nor with a recording made at another hour.
        let side = timing.filter(|_| matches!(phase, Phase::Gate(_))).map(|salt| (salt, &self.harness.id));
        seed_of(&(study_seed, phase.to_string(), &self.task.name, self.repeat, side))
    }
}
