//! Runs the finalists and the baseline on the held-out tasks, pass by pass, until each has its verdict.

use super::budget::Spend;
use super::control::Control;
use super::facts;
use super::inputs::{Search, compute};
use super::ledger::{Asked, Ledger};
use super::outcome::Counts;
use super::picks::Tested;
use super::split::{Finalist, HeldOut};
use crate::events::{Event, Phase};
use crate::study::{Config, TrialRequest};
use crate::task::Task;
use crate::trial::{ReadySpec, Status, Trial};
use harnest_base::error::Result;
use harnest_base::text::{clip, digest, seed_of};
use harnest_stats::{Comparison, Objective, Rules, Sample, Verdict, gate, looks};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

const REPEATED: &str = "Another study of this project put the very same question to these tasks, with the same seeds, so it \
                        counts as one query. If their verdicts differ, the first one stands: to keep the better of \
                        two would defeat the gate.";

/// A finalist before the gate.
struct Contender<'a> {
    objective: Objective,
    harness: &'a Arc<ReadySpec>,
    query: u32,
    /// The last look at it, and after how many passes.
    seen: Option<(Comparison, u32)>,
}

/// Tests each objective's finalist, if it has one, against the same trials of the baseline. At least one must.
pub(super) async fn test(
    search: &Search<'_>,
    finalists: &[Option<Finalist>],
    held_out: &HeldOut,
) -> Result<Vec<Option<Tested>>> {
    let Search { config, study, baseline, .. } = search;
    let tasks = held_out.unlock(finalists.iter().flatten().next().expect("there is a finalist"));
    let Asking { query: first_query, once_searched, is_repeat } = ask(search, finalists, tasks).await?;
    let paid_before = study.db.call_totals().await?.paid;
    let picks = config.search.objective.objectives().iter().zip(finalists).zip(first_query..);
    let mut contenders = Vec::from_iter(picks.map(|((&objective, finalist), query)| {
        finalist.as_ref().map(|finalist| Contender { objective, harness: &finalist.0, query, seen: None })
    }));
    let control = Control::new(search, tasks, first_query).await?;

    // By spec, pass after pass.
    let mut trials = BTreeMap::<&str, Vec<Trial>>::new();
    let (most, mut done) = (config.holdout.passes(), 0);
    for passes in looks(most) {
        let goes_on = |it: &&mut Contender| it.seen.as_ref().is_none_or(|(seen, after)| !seen.ends_gate(*after, most));
        let open = Vec::from_iter(contenders.iter_mut().flatten().filter(goes_on));
        if open.is_empty() {
            break;
        }
        let a_trial_each = [baseline].into_iter().chain(open.iter().map(|contender| contender.harness));
        let spend = |side: &Arc<ReadySpec>| Spend::mean(trials[side.id.as_str()].iter().map(|trial| trial.cost));
        if done > 0 {
            let work = a_trial_each.map(spend).fold(Spend::default(), Spend::plus);
            let work = work.times(f64::from(passes - done) * tasks.len() as f64);
            if !search.affords(|| facts::afforded_passes(passes), work).await? {
                break;
            }
        }
        let mut sides = vec![(baseline, Phase::Gate(first_query))];
        sides.extend(open.iter().map(|contender| (contender.harness, Phase::Gate(first_query))));
        sides.extend(control.own_side().filter(|_| open.iter().any(|it| it.objective == Objective::Quality)));
        // Both picks may be one spec.
        sides.dedup_by_key(|(harness, phase)| (harness.id.clone(), *phase));
        // The sides take turns, so that all meet the provider at the same hour.
        let turns = (done + 1..=passes).flat_map(|pass| tasks.iter().map(move |task| (task, pass)));
        let requests = turns.flat_map(|(task, pass)| {
            sides.iter().map(move |(side, phase)| TrialRequest::new(side, task, *phase, pass))
        });
        study.tracker.expect_at_most((most - done) as usize * tasks.len() * sides.len());
        let ran = study.run(&format!("held-out gate, to pass {passes}"), requests.collect()).await?;
        if let Some(lost) = ran.iter().find(|trial| trial.status == Status::Missing) {
            let cause = lost.note.as_deref().unwrap_or_default();
            study.tell(format!("Held-out trials were lost, such as on {}: {}", lost.task, clip(cause, 400)), true);
        }
        for (trial, (side, _)) in
            ran.into_iter().zip(sides.iter().cycle()).filter(|(_, side)| side.1 == Phase::Gate(first_query))
        {
            trials.entry(&side.id).or_default().push(trial);
        }
        done = passes;

        for Contender { objective, harness, query, seen } in open {
            let [before, after] = [baseline, *harness].map(|side| study.samples(&trials[side.id.as_str()]));
            let comparison = judge(config, config.rules(*objective), before, after, *query).await;
            tracing::info!(query, passes, verdict = %comparison.verdict, "the gate looked");
            study.listener.send(Event::GateLooked { query: *query, passes, comparison: Box::new(comparison.clone()) });
            *seen = Some((comparison, passes));
        }
    }

    let mut tested = Vec::new();
    for contender in contenders {
        let Some(Contender { objective, harness, query, seen: Some((comparison, passes)) }) = contender else {
            tested.push(None);
            continue;
        };
        let [before, after] =
            [baseline, harness].map(|side| &trials[side.id.as_str()][..tasks.len() * passes as usize]);
        let count = |trials: &[Trial]| Counts::of(trials.iter().map(|trial| trial.status));
        let mut own = Tested::new(comparison, query, passes, [count(before), count(after)], once_searched.clone());
        own.cut_short = !own.comparison.ends_gate(passes, most);
        let may_be_better = own.comparison.p_value.is_some() && own.comparison.verdict != Verdict::Rejected;
        if objective == Objective::Quality && may_be_better {
            let (restarted, is_whole) = control.matching(before, after).await?;
            own.cut_short |= !is_whole;
            let rules = Rules { max_cost: None, max_cost_ratio: None, ..config.rules(objective) };
            let comparison = judge(config, rules, study.samples(&restarted), study.samples(after), query).await;
            own.add_control(comparison, control.id(), count(&restarted));
        }
        tested.push(Some(own));
    }
    if is_repeat && study.db.call_totals().await?.paid > paid_before {
        study.take_notice([REPEATED.to_owned()].iter()).await?;
    }
    Ok(tested)
}

/// What the ledger says of a question.
struct Asking {
    query: u32,
    /// Its tasks that an earlier study searched on.
    once_searched: Vec<String>,
    /// Another study has asked the very same.
    is_repeat: bool,
}

/// Enters the question in the ledger.
async fn ask(search: &Search<'_>, finalists: &[Option<Finalist>], tasks: &[Arc<Task>]) -> Result<Asking> {
    let Search { config, study, baseline, .. } = search;
    let models: Vec<_> =
        config.models.iter().map(|(name, model)| (name, model.identity(), &model.usd_per_million)).collect();
    let rules = Vec::from_iter(config.search.objective.objectives().iter().map(|&objective| config.rules(objective)));
    let scoring = (rules, config.unit(), config.search.per_trial, &config.reward_key);
    let running = (config.seed, config.holdout.passes(), config.budget.trial_usd, &config.plugins.limits);
    let versions = Vec::from_iter(tasks.iter().map(|task| (&task.digest, &task.modes)));
    let ids = Vec::from_iter(finalists.iter().map(|finalist| finalist.as_ref().map(|finalist| &finalist.0.id)));
    let own = || digest(json!([baseline.id, ids, models, scoring, running, versions]).to_string());
    let question = search.question.clone().unwrap_or_else(own);

    // A study that has asked keeps its number, so that nothing can change its seeds under a resume.
    let asked_before = study.db.fact(facts::QUERY).await?;
    let has_second = finalists.get(1).is_some_and(Option::is_some);
    let asking = Ledger::update(config, |ledger| {
        let once_searched =
            tasks.iter().filter(|task| ledger.was_searched(task)).map(|task| task.name.clone()).collect();
        let is_repeat = asked_before.is_none() && search.question.is_none() && ledger.has_question(&question);
        let query = asked_before.unwrap_or_else(|| ledger.query(question, Asked::of(tasks), has_second));
        Asking { query, once_searched, is_repeat }
    })?;
    study.db.set_fact(facts::QUERY, &asking.query).await?;
    Ok(asking)
}

/// One look at the held-out trials of the query with that number.
pub async fn judge(
    config: &Config,
    rules: Rules,
    baseline: Vec<Sample>,
    candidate: Vec<Sample>,
    query: u32,
) -> Comparison {
    let seed = seed_of(&(config.seed, "gate", query));
    compute(move || gate(&baseline, &candidate, &rules, query, seed)).await
}
