//! Runs the finalist and the baseline on the held-out tasks, and under `quality` the matched-budget control.

use super::ledger::Ledger;
use super::split::HeldOut;
use super::{Search, compute};
use crate::error::Result;
use crate::score::{Comparison, Objective, Sample, alpha_for_query, gate};
use crate::study::{Config, Job, Phase};
use crate::text::{digest, seed_of};
use crate::trial::{Harness, Status};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;

/// The one spec that may meet the held-out tasks. It exists only once the search is over.
pub(super) struct Finalist(pub Arc<Harness>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tested {
    #[serde(flatten)]
    pub comparison: Comparison,
    /// How often these held-out tasks have been asked, this time included.
    pub query: u32,
    /// Held-out tasks that an earlier study of the project searched on.
    pub once_searched: Vec<String>,
    /// Trials lost to faults outside the harness, which a resume runs again.
    pub lost: usize,
    /// The finalist against the baseline started over, blind, at the finalist's cost. There, "baseline" is the control.
    pub control: Option<Comparison>,
}

pub(super) async fn test(search: &Search<'_>, finalist: &Finalist, held_out: &HeldOut) -> Result<Tested> {
    let Search { config, lab, baseline, .. } = search;
    let tasks = held_out.unlock(finalist);
    let models: Vec<_> =
        config.models.iter().map(|(name, model)| (name, model.identity(), &model.usd_per_million)).collect();
    let scoring = (
        config.search.objective,
        config.unit(),
        config.search.per_trial,
        config.search.max_cost,
        config.holdout.margin,
    );
    let running = (config.seed, config.holdout.repeats, config.budget.trial_usd, &config.plugins.limits);
    let versions: Vec<&str> = tasks.iter().map(|task| task.digest.as_str()).collect();
    let own = || digest(json!([baseline.id, finalist.0.id, models, scoring, running, versions]).to_string());
    let question = search.question.clone().unwrap_or_else(own);
    let (query, once_searched) = Ledger::update(config, |ledger| {
        let searched = tasks.iter().filter(|task| ledger.was_searched(task)).map(|task| task.name.clone()).collect();
        (ledger.query(question, tasks.iter().map(|task| task.content.clone()).collect()), searched)
    })?;
    // The study's own record wins, so that losing the ledger cannot change the seeds under a resume.
    let query = lab.db.fact("query").await?.unwrap_or(query);
    lab.db.set_fact("query", &query).await?;

    let planned = || (1..=config.holdout.repeats).flat_map(|repeat| tasks.iter().map(move |task| (task, repeat)));
    // The sides take turns, so that both meet the provider at the same hour.
    let pairs = planned().flat_map(|(task, repeat)| {
        [baseline, &finalist.0].map(|side| Job::new(side, task, Phase::Gate(query), repeat))
    });
    let mut trials = lab.run("held-out gate", pairs.collect()).await?;
    let side = |first: usize| lab.samples(trials.iter().skip(first).step_by(2));
    let candidate = side(1);
    let comparison = judge(config, side(0), candidate.clone(), query).await;

    let mut control = None;
    if let (Objective::Quality, Some(summary)) = (config.search.objective, &comparison.candidate) {
        let start_over_until = Some(summary.cost - config.search.per_trial);
        let job = |(task, repeat)| Job { start_over_until, ..Job::new(baseline, task, Phase::Control(query), repeat) };
        let repeated = lab.run("matched-budget control", planned().map(job).collect()).await?;
        control = Some(judge(config, lab.samples(&repeated), candidate, query).await);
        trials.extend(repeated);
    }
    let lost = trials.iter().filter(|trial| trial.status == Status::Missing).count();
    Ok(Tested { comparison, query, once_searched, lost, control })
}

/// The gate's verdict on the held-out trials of the query with that number.
pub async fn judge(config: &Config, baseline: Vec<Sample>, candidate: Vec<Sample>, query: u32) -> Comparison {
    let (rules, seed) = (config.rules(), seed_of(&(config.seed, "gate", query)));
    compute(move || gate(&baseline, &candidate, &rules, alpha_for_query(query), seed)).await
}
