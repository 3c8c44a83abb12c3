//! What `optimize --dry-run` prints.

use super::progress::duration;
use super::table::Table;
use crate::search::Forecast;
use harnest_base::text::four_figures;
use harnest_stats::Objective;

const TOO_FEW: &str = "These held-out tasks can seldom confirm a saving, since that means ruling out a loss of quality. It \
                       takes about 40 families of like size. Add tasks, or name others to search on with search.tasks, so \
                       that all of these are held out.";

pub fn forecast(forecast: &Forecast) -> String {
    let Forecast { search_tasks, holdout_tasks, holdout_families, max_search_trials, max_gate_trials, .. } = forecast;
    let usd = forecast.max_usd.map(|usd| format!("${}", four_figures(usd)));
    let limits: Vec<String> = usd.into_iter().chain(forecast.max_tokens.map(|most| format!("{most} tokens"))).collect();
    let spend = match limits.is_empty() {
        true => "Nothing under [budget] limits what they spend.".into(),
        false => format!("They spend at most {}, and the calls in flight at that point.", limits.join(" and ")),
    };
    let passes = match forecast.max_passes {
        1 => String::new(),
        most => format!(" The gate may take {most} passes, and mostly stops sooner."),
    };
    let has_control = forecast.objective.objectives().contains(&Objective::Quality);
    let control = if has_control {
        " The control, which gives the baseline as much to spend as the finalist, may add more."
    } else {
        ""
    };
    let mut parts = vec![format!(
        "The study runs at most {} trials: {max_search_trials} on {search_tasks} search tasks, and {max_gate_trials} on \
         {holdout_tasks} held-out tasks in {holdout_families} families.{passes}{control}\n{spend}",
        max_search_trials + max_gate_trials
    )];

    if let Some(pilot) = &forecast.pilot {
        let usd =
            if pilot.usd_per_trial > 0.0 { format!(", ${}", four_figures(pilot.usd_per_trial)) } else { "".into() };
        let candidates = pilot.affordable_candidates.map_or(String::new(), |count| {
            format!("\nAt that cost, the budget would pay for the held-out test, and for {count} other specs on all search tasks.")
        });
        parts.push(format!(
            "Over {} trials of the baseline, a trial took {} tokens{usd} and {} s.{candidates}\nThe study would take up \
             to {}, with its sandboxes and verifiers, if trials keep their speed when all jobs run at once.",
            pilot.trials,
            four_figures(pilot.tokens_per_trial),
            four_figures(pilot.seconds_per_trial),
            duration(3600.0 * pilot.hours)
        ));
    }

    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let rows = forecast.chances.iter().map(|it| {
        let better =
            if it.objective == Objective::Phi { "cheaper at equal quality" } else { "more tasks solved than now" };
        [format!("{} {better}", percent(it.improvement)), it.query.to_string(), percent(it.chance)]
    });
    parts.push(format!(
        "With noise like that of public Terminal-Bench runs, these are the chances. A query is one question to the \
         held-out tasks, and later ones need more evidence. The next is query {} (α = {}).\n{}",
        forecast.query,
        forecast.alpha,
        Table::new(["a finalist that is truly", "as query", "is accepted"], rows).text()
    ));
    let savings = forecast.chances.iter().filter(|it| it.objective == Objective::Phi);
    if savings.map(|it| it.chance).reduce(f64::max).is_some_and(|best| best < 0.5) {
        parts.push(TOO_FEW.into());
    }
    if forecast.pilot.is_none() {
        parts.push("Nothing was run. --pilot measures five search tasks, and adds cost per trial and hours.".into());
    }
    parts.join("\n\n")
}
