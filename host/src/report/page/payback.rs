//! What the study cost, and after how many tasks its winner has saved as much.

use super::StudyView;
use crate::trial::Trial;
use harnest_base::error::Result;
use harnest_base::text::four_figures;
use harnest_gateway::{Reply, Spent};
use harnest_stats::{Cost, Unit};
use serde::Deserialize;
use std::collections::BTreeMap;

pub async fn sentences(study: &StudyView<'_>) -> Result<[String; 2]> {
    let (total, trials) = total(study).await?;
    let (unit, calls) = (study.unit(), study.outcome.calls);
    let spent = format!(
        "The study's {trials} trials cost {} {unit} in all, counting each of its {} distinct model calls once.",
        four_figures(total),
        calls.paid + calls.recorded
    );
    let won = study.finalists.iter().find(|finalist| finalist.is_winner).and_then(|winner| winner.held_out());
    let payback = match won.map(|(before, after)| before.cost - after.cost) {
        None => "No winner was accepted, so there is no saving to set against that.".into(),
        Some(saving) if saving > 0.0 => format!(
            "On held-out tasks the winner saves {} {unit} a task, so the search pays for itself after {} tasks.",
            four_figures(saving),
            (total / saving).ceil()
        ),
        Some(saving) => format!(
            "The winner costs {} {unit} more a task than the baseline, so the search pays in quality and never in cost.",
            four_figures(saving.abs())
        ),
    };
    Ok([spent, payback])
}

/// In the study's unit, with the number of trials. A recorded call counts, since somebody paid for it.
async fn total(study: &StudyView<'_>) -> Result<(f64, u64)> {
    #[derive(Deserialize)]
    struct Answered {
        model: String,
        reply: Reply,
    }
    let models: BTreeMap<_, _> = study.config.models.values().map(|model| (model.identity(), model.clone())).collect();
    let add_call = move |total: &mut Cost, Answered { model, reply }| {
        let Spent { usd, tokens } = Spent::on(&reply, models.get(&model).unwrap_or(&Default::default()), u64::MAX);
        *total += Cost { tokens, usd, seconds: reply.seconds, ..Cost::default() };
    };
    let calls = study.db.fold_calls(add_call).await?;
    let add_trial = |(count, seconds): &mut (u64, f64), trial: Trial| {
        *count += 1;
        *seconds += trial.cost.sandbox_seconds;
    };
    let (trials, sandbox_seconds) = study.db.fold_trials(add_trial).await?;
    let unit = study.outcome.unit;
    let sandbox = if unit == Unit::Seconds { sandbox_seconds } else { 0.0 };
    Ok((calls.in_unit(unit) + sandbox + study.config.search.per_trial * trials as f64, trials))
}
