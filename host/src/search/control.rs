//! The control of a `quality` pick: the baseline, started over with no feedback, until it has spent as much in all.
//!
//! It tells whether the finalist's structure helps, or only its spending.

use super::budget::Spend;
use super::facts;
use super::inputs::Search;
use crate::events::Phase;
use crate::plugin::Registry;
use crate::study::TrialRequest;
use crate::task::Task;
use crate::trial::{ReadySpec, Trial};
use harnest_base::error::{Error, Result};
use std::sync::Arc;

/// Ends a control whose trials cost next to nothing.
const MOST_RESTARTS: u32 = 100;

pub(super) struct Control<'a> {
    search: &'a Search<'a>,
    tasks: &'a [Arc<Task>],
    /// A baseline with no check of its own gets the tasks' visible one, or nothing would tell it when to start over.
    checked: Option<Arc<ReadySpec>>,
    phase: Phase,
}

/// The baseline with a check at its end.
pub async fn control_spec(baseline: &ReadySpec, registry: &Registry) -> Result<ReadySpec, String> {
    ReadySpec::build(baseline.with_check(), registry, None).await
}

impl<'a> Control<'a> {
    pub async fn new(search: &'a Search<'a>, tasks: &'a [Arc<Task>], query: u32) -> Result<Self> {
        let baseline = &search.baseline;
        let judges_itself =
            baseline.spec.retry.is_some() || baseline.nodes.iter().any(|node| node.traits.gives_verdict);
        let checked = match judges_itself || tasks.iter().any(|task| task.check.is_none()) {
            true => None,
            false => Some(Arc::new(control_spec(baseline, search.registry).await.map_err(Error::Failed)?)),
        };
        checked.iter().for_each(|checked| search.study.tracker.name(&checked.id, "the control"));
        Ok(Self { search, tasks, checked, phase: Phase::Control(query) })
    }

    /// What must run beside the baseline in each pass, to share its attempt, where the control is not the baseline itself.
    pub fn own_side(&self) -> Option<(&Arc<ReadySpec>, Phase)> {
        self.checked.as_ref().map(|checked| (checked, self.phase))
    }

    pub fn id(&self) -> String {
        self.harness().id.clone()
    }

    fn harness(&self) -> &Arc<ReadySpec> {
        self.checked.as_ref().unwrap_or(&self.search.baseline)
    }

    /// For each of the `baseline`'s trials, the last of its restarts with the cost of them all; and whether the budget
    /// allowed them all.
    ///
    /// Those that were not accepted start over in turn, while the `finalist` has spent more. No reward is looked at.
    pub async fn matching(&self, baseline: &[Trial], finalist: &[Trial]) -> Result<(Vec<Trial>, bool)> {
        let (study, count) = (self.search.study, self.tasks.len());
        // Each restart is a repeat of its own, numbered on from the passes.
        let request = |turn: usize| {
            TrialRequest::new(self.harness(), &self.tasks[turn % count], self.phase, 1 + (turn / count) as u32)
        };
        let mut trials = match self.checked {
            Some(_) => study.run("control", (0..baseline.len()).map(request).collect()).await?,
            None => baseline.to_vec(),
        };
        let cost = |trial: &Trial| trial.cost.in_unit(self.search.config.unit());
        let mut restarts = vec![0; trials.len()];
        let mut batch = 0;
        loop {
            let mut unspent = finalist.iter().map(cost).sum::<f64>() - trials.iter().map(cost).sum::<f64>();
            let is_open = |&place: &usize| {
                !trials[place].accepted && !trials[place].status.is_missing() && restarts[place] < MOST_RESTARTS
            };
            let mut open = Vec::from_iter((0..trials.len()).filter(is_open));
            open.sort_by_key(|&place| restarts[place]);
            // One more is taken while that brings the two totals closer, by what its tries have cost so far.
            let fits = |&place: &usize| {
                let expected = cost(&trials[place]) / f64::from(1 + restarts[place]);
                unspent -= expected;
                unspent > -expected / 2.0
            };
            let chosen = Vec::from_iter(open.into_iter().take_while(fits));
            let a_try = |&place: &usize| {
                Spend::mean([trials[place].cost].into_iter()).times(1.0 / f64::from(1 + restarts[place]))
            };
            let work = chosen.iter().map(a_try).fold(Spend::default(), Spend::plus);
            batch += 1;
            if chosen.is_empty() || !self.search.affords(|| facts::afforded_restarts(batch), work).await? {
                return Ok((trials, chosen.is_empty()));
            }
            chosen.iter().for_each(|&place| restarts[place] += 1);
            let requests = chosen.iter().map(|&place| request(restarts[place] as usize * trials.len() + place));
            for (&place, mut again) in chosen.iter().zip(study.run("control", requests.collect()).await?) {
                again.cost += trials[place].cost;
                trials[place] = again;
            }
        }
    }
}
