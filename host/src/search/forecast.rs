//! What a study would cost and what it could confirm, before it runs.

use super::budget::{Reserve, Spend};
use super::facts;
use super::inputs::{Search, compute};
use super::split::Split;
use crate::events::Phase;
use crate::study::{Config, Goal, TrialRequest};
use harnest_base::error::Result;
use harnest_base::text::four_figures;
use harnest_stats::{Design, Objective, Rules, alpha_for_query};
use serde::Serialize;

/// Savings in cost, or under `quality` gains in quality, as shares of the baseline's.
const IMPROVEMENTS: [f64; 3] = [0.15, 0.30, 0.50];
/// The baseline first runs this many tasks alone, so that the moves have something to go by.
pub(super) const OPENING_TASKS: usize = 12;
const PILOT_TASKS: usize = 5;

/// Its JSON is that of `optimize --dry-run`, so fields are only ever added.
#[derive(Debug, Serialize)]
pub struct Forecast {
    pub objective: Goal,
    pub search_tasks: usize,
    pub holdout_tasks: usize,
    pub holdout_families: usize,
    pub max_search_trials: usize,
    /// With the control as one side, however often it starts over.
    pub max_gate_trials: usize,
    pub max_passes: u32,
    /// `None` where nothing in the config limits it.
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    /// The number that a new question to these held-out tasks would have.
    pub query: u32,
    pub alpha: f64,
    pub chances: Vec<Chance>,
    pub pilot: Option<Pilot>,
}

#[derive(Debug, Serialize)]
pub struct Chance {
    /// Of the pick that it is for.
    pub objective: Objective,
    pub query: u32,
    pub improvement: f64,
    pub chance: f64,
}

/// The baseline on a few search tasks, and what follows if other trials cost the same.
#[derive(Debug, Serialize)]
pub struct Pilot {
    pub trials: usize,
    pub tokens_per_trial: f64,
    pub usd_per_trial: f64,
    pub seconds_per_trial: f64,
    /// Challengers that the budget covers on all search tasks, beside the baseline and the gate. `None` if unlimited.
    pub affordable_candidates: Option<u64>,
    /// For the most trials that the config and the budget allow.
    pub hours: f64,
    /// The baseline, one challenger and the gate.
    pub least_tokens: f64,
    pub least_usd: f64,
}

impl Forecast {
    pub async fn new(config: &Config, split: &Split) -> Result<Self> {
        let (query, families) = (split.next_query(), split.held_out.families());
        let (holdout_tasks, passes) = (families.len(), config.holdout.passes());
        let design =
            |(&objective, query)| Design { families: families.clone(), passes, rules: config.rules(objective), query };
        let designs = Vec::from_iter(config.search.objective.objectives().iter().zip(query..).map(design));
        let chances = |design: Design| {
            let Design { rules: Rules { objective, .. }, query, .. } = design;
            IMPROVEMENTS.map(|improvement| Chance {
                objective,
                query,
                improvement,
                chance: design.chance_of_confirming(improvement),
            })
        };
        let (max_search_trials, max_gate_trials) = max_trials(config, split);
        let by_trial = config.budget.trial_usd.map(|usd| usd * (max_search_trials + max_gate_trials) as f64);
        Ok(Self {
            objective: config.search.objective,
            search_tasks: split.search.tasks().len(),
            holdout_tasks,
            holdout_families: split.held_out_families(),
            max_search_trials,
            max_gate_trials,
            max_passes: passes,
            max_usd: config.budget.usd.into_iter().chain(by_trial).reduce(f64::min),
            max_tokens: config.budget.tokens,
            query,
            alpha: alpha_for_query(query),
            chances: compute(move || designs.into_iter().flat_map(chances).collect()).await,
            pilot: None,
        })
    }
}

/// Of the search, and of the gate.
pub(super) fn max_trials(config: &Config, split: &Split) -> (usize, usize) {
    let sides = |objective: &Objective| if *objective == Objective::Quality { 2 } else { 1 };
    let sides = 1 + config.search.objective.objectives().iter().map(sides).sum::<usize>();
    (config.search.most_trials(split.search.tasks().len()), sides * split.gate_trials(config))
}

impl Search<'_> {
    /// These are the search's own first trials, so it does not pay for them again. `None` if none came to an end.
    pub async fn pilot(&self, split: &Split) -> Result<Option<Pilot>> {
        self.study.db.set_fact(facts::SPLIT, &split.names()).await?;
        self.study.tracker.hold_out(&split.names().holdout);
        split.remember(self.config)?;
        let tasks = split.search.tasks();
        let requests =
            tasks.iter().take(PILOT_TASKS).map(|task| TrialRequest::new(&self.baseline, task, Phase::Search, 1));
        let mut trials = self.study.run("pilot", requests.collect()).await?;
        trials.retain(|trial| trial.status != crate::trial::Status::Missing);
        if trials.is_empty() {
            return Ok(None);
        }
        // A trial's own seconds leave out its sandbox's start and its verifier.
        if let Some(seconds) = self.study.tracker.seconds_per_trial() {
            self.study.db.set_fact(facts::PILOT_SECONDS, &seconds).await?;
        }
        let by_the_clock = self.study.db.fact(facts::PILOT_SECONDS).await?.unwrap_or(0.0);
        let trial = Spend::mean(trials.iter().map(|trial| trial.cost));
        let challenger = trial.times(tasks.len() as f64);
        // The baseline opens alone, and then runs beside the challengers.
        let baselines = OPENING_TASKS.min(tasks.len()) + tasks.len();
        let finalists = self.config.search.objective.objectives().iter().map(|&objective| (objective, 1.0));
        let gate = Reserve::new(self, split).await?.gate(trial, finalists);
        let affordable = self.left(gate.plus(trial.times((baselines - trials.len()) as f64))).await?.covers(challenger);
        let least = challenger.plus(trial.times(baselines as f64)).plus(gate);

        let (search_trials, gate_trials) = max_trials(self.config, split);
        let search_trials = (search_trials as f64).min((1.0 + affordable.max(0.0)) * tasks.len() as f64);
        let seconds = trials.iter().map(|trial| trial.cost.seconds).sum::<f64>() / trials.len() as f64;
        Ok(Some(Pilot {
            trials: trials.len(),
            tokens_per_trial: trial.tokens,
            usd_per_trial: trial.usd,
            seconds_per_trial: seconds,
            affordable_candidates: (affordable < f64::INFINITY).then_some(affordable as u64),
            hours: (search_trials + gate_trials as f64) * seconds.max(by_the_clock) / self.study.jobs as f64 / 3600.0,
            least_tokens: least.tokens,
            least_usd: least.usd,
        }))
    }

    /// Refuses a budget that could end in no verdict, before more than the pilot is spent.
    pub(super) async fn check_budget(&self, split: &Split) -> Result<()> {
        let db = &self.study.db;
        if !self.has_budget() || db.fact(facts::afforded_start()).await?.is_some() {
            return Ok(());
        }
        let Some(pilot) = self.pilot(split).await? else { return Ok(()) };
        match pilot.shortfall(self.config) {
            Some(problem) => Err(self.config.problem(problem)),
            None => db.set_fact(facts::afforded_start(), &true).await,
        }
    }
}

impl Pilot {
    /// Why the budget is too small, if it is.
    pub fn shortfall(&self, config: &Config) -> Option<String> {
        let short_of_usd = config.budget.usd.is_some_and(|usd| usd < self.least_usd) || config.budget.tokens.is_none();
        let (key, least) = if short_of_usd { ("usd", self.least_usd) } else { ("tokens", self.least_tokens) };
        (self.affordable_candidates == Some(0)).then(|| {
            format!(
                "the budget is too small: judged by {0} trials, the baseline, one challenger and the gate need about \
                 {1} {key}, if the gate takes all its {2} passes; raise `{key}` under [budget], and those trials are \
                 not paid for again, or allow fewer passes with holdout.repeats",
                self.trials,
                four_figures(least),
                config.holdout.passes()
            )
        })
    }
}
