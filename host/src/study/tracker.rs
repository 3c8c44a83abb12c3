//! Follows a study's trials for those who watch it, and holds back what concerns the held-out tasks.

use crate::progress::{InFlight, Leader, Progress};
use crate::trial::{Status, Trial};
use harnest_base::text::clip;
use harnest_gateway::{Budget, Spent};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

#[derive(Clone, Default)]
pub struct Tracker(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The parts that are not worked out anew each time.
    progress: Progress,
    held_out: BTreeSet<String>,
    /// Notes that wait for the verdict.
    held_back: Vec<String>,
    /// By a spec's id.
    names: BTreeMap<String, String>,
    /// By the order in which they started: a spec's id, a task, and when.
    running: BTreeMap<usize, (String, String, Instant)>,
    started: usize,
    /// What the trials that have ended took, with their sandboxes and verifiers.
    trial_seconds: f64,
    /// The most trials that are still to end.
    left: usize,
    /// When the first trial started, and what was spent by then.
    first: Option<(Instant, Spent)>,
}

/// A trial under way, until this is dropped.
pub struct Running {
    tracker: Tracker,
    number: usize,
}

impl Tracker {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub fn hold_out(&self, tasks: &BTreeSet<String>) {
        self.state().held_out = tasks.clone();
    }

    pub fn is_held_out(&self, task: &str) -> bool {
        self.state().held_out.contains(task)
    }

    pub fn hold_back(&self, note: String) {
        self.state().held_back.push(note);
    }

    /// For when the verdict is in.
    pub fn release(&self) -> Vec<String> {
        std::mem::take(&mut self.state().held_back)
    }

    pub fn name(&self, spec: &str, name: &str) {
        self.state().names.insert(spec.into(), name.into());
    }

    pub fn set_leaders(&self, leaders: Vec<Leader>) {
        self.state().progress.leaders = leaders;
    }

    pub fn expect_at_most(&self, trials: usize) {
        self.state().left = trials;
    }

    pub(super) fn begin_batch(&self, label: &str, trials: usize) {
        let mut state = self.state();
        state.progress.stage = label.into();
        state.left = state.left.max(trials);
    }

    pub(super) fn start(&self, spec: &str, task: &str, spent: Spent) -> Running {
        let mut state = self.state();
        state.first.get_or_insert((Instant::now(), spent));
        state.started += 1;
        let number = state.started;
        state.running.insert(number, (spec.into(), task.into(), Instant::now()));
        Running { tracker: self.clone(), number }
    }

    /// The mean time by the clock of the trials that this command has run, if any.
    pub fn seconds_per_trial(&self) -> Option<f64> {
        let state = self.state();
        (state.progress.ended > 0).then(|| state.trial_seconds / state.progress.ended as f64)
    }

    pub fn progress(&self, spent: Spent, budget: Budget) -> Progress {
        let state = self.state();
        let in_flight = state.running.values().map(|(spec, task, started)| InFlight {
            spec: state.names.get(spec).unwrap_or(spec).clone(),
            task: Some(task.clone()).filter(|task| !state.held_out.contains(task)),
            seconds: started.elapsed().as_secs_f64(),
        });
        let seconds = state.first.map_or(0.0, |(first, _)| first.elapsed().as_secs_f64());
        let pace = state.first.map(|(_, before)| Pace { seconds, trials: state.progress.ended, before, now: spent });
        Progress {
            usd: spent.usd,
            tokens: spent.tokens,
            budget_usd: budget.usd,
            budget_tokens: budget.tokens,
            in_flight: in_flight.collect(),
            seconds,
            seconds_left: pace.and_then(|pace| pace.seconds_for(state.left, budget)),
            ..state.progress.clone()
        }
    }
}

impl Running {
    pub fn end(self, trial: &Trial) {
        let mut state = self.tracker.state();
        state.left = state.left.saturating_sub(1);
        state.trial_seconds += state.running.get(&self.number).map_or(0.0, |(.., it)| it.elapsed().as_secs_f64());
        let is_shown = !state.held_out.contains(&trial.task);
        let progress = &mut state.progress;
        progress.ended += 1;
        progress.missing += usize::from(trial.status.is_missing());

        let is_faulty = trial.status == Status::Error || trial.status.is_missing();
        let fault = trial.note.as_ref().filter(|_| is_faulty).or(trial.failed_plugins.values().next());
        if let Some(fault) = fault.filter(|_| is_shown) {
            progress.errors += usize::from(!trial.status.is_missing());
            progress.last_fault = Some(format!("{}: {}", trial.task, clip(fault, 400)));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.tracker.state().running.remove(&self.number);
    }
}

/// What one command has done so far.
struct Pace {
    seconds: f64,
    trials: usize,
    before: Spent,
    now: Spent,
}

impl Pace {
    /// Until so many more `trials` have ended, or the budget is spent.
    fn seconds_for(&self, trials: usize, budget: Budget) -> Option<f64> {
        let share = |limit: Option<f64>, before: f64, now: f64| Some((limit? - now).max(0.0) / (now - before));
        let shares = [
            Some(trials as f64 / self.trials as f64),
            share(budget.usd, self.before.usd, self.now.usd),
            share(budget.tokens.map(|tokens| tokens as f64), self.before.tokens as f64, self.now.tokens as f64),
        ];
        let least = shares.into_iter().flatten().filter(|share| share.is_finite()).reduce(f64::min);
        least.filter(|_| self.trials > 0).map(|share| share * self.seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_that_of_the_trials_or_of_the_budget_whichever_ends_first() {
        let (before, now) = (Spent { usd: 4.0, tokens: 0 }, Spent { usd: 6.0, tokens: 0 });
        let left =
            |trials, usd| Pace { seconds: 60.0, trials, before, now }.seconds_for(50, Budget { usd, tokens: Some(9) });
        assert_eq!([left(10, None), left(10, Some(10.0)), left(0, Some(10.0))], [Some(300.0), Some(120.0), None]);
    }
}
