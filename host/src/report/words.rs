//! The sentences and tables that the terminal and the pages share.

use super::table::Table;
use crate::search::{Candidate, Counts, Fate, Outcome, Pick, Tested, pick_name};
use crate::spec::{Format, Graph, Spec, draw};
use crate::study::{CallTotals, Goal};
use harnest_base::text::{beginning, four_figures, some_of};
use harnest_gateway::CallCounts;
use harnest_stats::{Objective, Summary, Verdict, alpha_for_query};

pub const OPEN_METER: &str =
    "An agent ran on tasks that have open network, so it could have bypassed the meter with a key of its own.";

const EARLIER_GATE: &str = "An earlier gate gave this verdict, and it could pass a loss of quality that today's does not. \
                            `harnest replay` of the study's bundle shows today's verdict on the same trials.";

pub fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), four_figures)
}

pub fn quality_text(quality: Option<f64>) -> String {
    quality.map_or("-".into(), |quality| format!("{quality:.3}"))
}

/// A mean reward, with the trials that it leaves out.
pub fn mean_text(quality: Option<f64>, trials: Counts) -> String {
    match trials {
        Counts { missing: 0, .. } => quality_text(quality),
        Counts { missing, planned, .. } => format!("{} ({missing} of {planned} missing)", quality_text(quality)),
    }
}

pub fn phi_text(summary: &Summary) -> String {
    summary.phi.map_or("undefined, since nothing was spent".into(), four_figures)
}

pub fn drawn(spec: &Spec, format: Format) -> String {
    Graph::new(spec).map_or_else(|problem| problem, |graph| draw(spec, &graph, format))
}

/// `value ` or `quality `, to go before a noun, where a study has two picks.
pub fn which(outcome: &Outcome, objective: Objective) -> String {
    if outcome.objective == Goal::Both { format!("{} ", pick_name(objective)) } else { String::new() }
}

/// What a pick's spec is called: `winner`, `quality finalist` and so on.
pub fn role(outcome: &Outcome, objective: Objective, pick: &Pick) -> String {
    which(outcome, objective) + if pick.winner().is_some() { "winner" } else { "finalist" }
}

/// A paragraph for each pick.
pub fn verdicts(outcome: &Outcome) -> Vec<String> {
    let sentence = |(objective, pick): (Objective, &Pick)| {
        let title = match outcome.objective {
            Goal::Both => format!("Verdict for {}", pick_name(objective)),
            _ => "Verdict".into(),
        };
        format!("{title}: {}; {}. {}", pick.verdict, verdict_meaning(outcome, pick), pick.reason)
    };
    outcome.picks.iter().map(sentence).collect()
}

pub fn verdict_meaning(outcome: &Outcome, pick: &Pick) -> String {
    let Some(Candidate { name, .. }) = pick.finalist.as_ref().and_then(|id| outcome.candidate(id)) else {
        return "keep the baseline".into();
    };
    match pick.verdict {
        Verdict::Accepted => format!("“{name}” holds on tasks that the search never saw"),
        Verdict::Rejected => {
            format!("“{name}” fails the gate on tasks that the search never saw, so keep the baseline")
        }
        Verdict::Inconclusive => {
            format!("the held-out tasks do not show that “{name}” is better, so keep the baseline")
        }
        Verdict::Invalid => format!("too many held-out trials are missing to judge “{name}”"),
    }
}

pub fn fate_text(outcome: &Outcome, candidate: &Candidate) -> String {
    let text = match (candidate.fate, outcome.objective) {
        (Fate::Baseline, _) => "baseline",
        (Fate::Finalist, _) => {
            let own = outcome.picks.iter().filter(|(_, pick)| pick.finalist.as_ref() == Some(&candidate.id));
            &Vec::from_iter(own.map(|(objective, pick)| role(outcome, objective, pick))).join(", ")
        }
        (Fate::Ineligible, Goal::Phi) if candidate.cost == Some(0.0) => "no Φ, as it cost nothing",
        (Fate::Ineligible, Goal::Phi) if candidate.on_frontier => "frontier, untested; loses quality",
        (Fate::Ineligible, Goal::Quality) if candidate.on_frontier => "frontier, untested; over the cost cap",
        _ if candidate.on_frontier => "frontier, untested",
        (Fate::Ineligible, Goal::Phi) => "loses quality",
        (Fate::Ineligible, Goal::Quality) => "over the cost cap",
        (Fate::Ineligible, Goal::Both) => "loses quality, over the cost cap",
        (Fate::NeverFired, _) => "never fired",
        (Fate::Sampled, _) => "sampled",
        (Fate::Finished, _) => "finished",
        (Fate::ShownWorse, _) => "shown worse",
        (Fate::OutOfBudget, _) => "out of budget",
    };
    text.into()
}

/// A spec's quality, cost and Φ on the search tasks: as estimated, or else as measured.
pub fn search_figures(candidate: &Candidate) -> [String; 3] {
    let (quality, cost) = match candidate.estimate {
        Some(estimate) => (Some(estimate.quality), Some(estimate.cost)),
        None => (candidate.quality, candidate.cost),
    };
    let phi = quality.zip(cost).map(|(quality, cost)| quality / cost).filter(|phi| phi.is_finite());
    [mean_text(quality, candidate.trials), figure(cost), figure(phi)]
}

/// The specs that are `wanted`, which gets each with its rank. Names are cut to `name_width` characters.
pub fn ranking(outcome: &Outcome, name_width: usize, wanted: impl Fn(&Candidate, usize) -> bool) -> Table {
    let row = |(candidate, rank): (&Candidate, usize)| {
        let [quality, cost, phi] = search_figures(candidate);
        [
            rank.to_string(),
            beginning(&candidate.name, name_width),
            candidate.tasks.to_string(),
            quality,
            cost,
            phi,
            fate_text(outcome, candidate),
        ]
    };
    let header = ["#", "spec", "tasks", "quality", &outcome.unit.to_string(), "Φ", "result"];
    Table::new(header, outcome.search.candidates.iter().zip(1..).filter(|&(it, rank)| wanted(it, rank)).map(row))
}

/// Each pick that met the held-out tasks.
pub fn tested_picks(outcome: &Outcome) -> impl Iterator<Item = (Objective, &Pick, &Tested, &Candidate)> {
    outcome.picks.iter().filter_map(|(objective, pick)| {
        Some((objective, pick, pick.gate.as_ref()?, outcome.candidate(pick.finalist.as_ref()?)?))
    })
}

/// The sides of one pick's test.
pub fn held_out(outcome: &Outcome, tested: &Tested) -> Table {
    let control = tested.control.as_ref().and_then(|control| control.baseline);
    let sides =
        [("baseline", tested.comparison.baseline), ("finalist", tested.comparison.candidate), ("control", control)];
    let row = |((name, summary), trials): ((&str, Option<Summary>), Counts)| {
        summary.map(|summary| {
            [name.into(), mean_text(Some(summary.quality), trials), figure(Some(summary.cost)), figure(summary.phi)]
        })
    };
    Table::new(
        ["held out", "quality", &outcome.unit.to_string(), "Φ"],
        sides.into_iter().zip(tested.trials).filter_map(row),
    )
}

/// What a candidate's `gain` is a gain in.
pub fn gain_name(outcome: &Outcome) -> &'static str {
    if outcome.objective.first() == Objective::Phi { "Φ" } else { "quality" }
}

/// `, after 2 passes`, if that is known.
pub fn passes_text(tested: &Tested) -> String {
    tested
        .passes
        .map_or(String::new(), |passes| format!(", after {passes} pass{}", if passes == 1 { "" } else { "es" }))
}

/// All that a reader must know to weigh the verdict.
pub fn caveats(outcome: &Outcome) -> Vec<String> {
    let mut caveats = Vec::new();
    if outcome.search.cut_short {
        caveats.push("The budget cut the search short, so that enough was left for the gate.".into());
    }
    if outcome.tests().any(|tested| tested.cut_short) {
        caveats.push("The budget ended the gate or its control early; raise it and run again to go on.".into());
    }
    let untried = outcome.candidates().iter().filter(|it| it.tasks == 0);
    let untried = Vec::from_iter(untried.map(|candidate| format!("“{}”", candidate.name)));
    if !untried.is_empty() {
        caveats
            .push(format!("search.trials or the budget ran out before these had a trial: {}.", some_of(&untried, 5)));
    }
    if outcome.search.finalist.is_some() && outcome.search.finalist == outcome.search.second_finalist {
        caveats.push("Both picks are the same spec, tested for two things.".into());
    }
    caveats.extend(outcome.open_meter.then(|| OPEN_METER.into()));
    caveats.extend(outcome.notices.iter().cloned());
    let searched = outcome.search.candidates.iter().map(|spec| (format!("“{}” in the search", spec.name), spec.trials));
    let held = tested_picks(outcome).flat_map(|(objective, _, tested, _)| {
        let which = which(outcome, objective);
        let sides = ["baseline", "finalist", "control"].map(|side| format!("the {side} on the held-out tasks"));
        sides
            .map(|side| if which.is_empty() { side } else { format!("{side} for {}", which.trim_end()) })
            .into_iter()
            .zip(tested.trials)
    });
    let all = Vec::from_iter(held.chain(searched));
    let listed = |count: fn(&Counts) -> usize| {
        let each = all.iter().filter(|(_, trials)| count(trials) > 0);
        let each =
            Vec::from_iter(each.map(|(whose, trials)| format!("{} of {} by {whose}", count(trials), trials.planned)));
        (!each.is_empty()).then(|| some_of(&each, 5))
    };
    caveats.extend(listed(|trials| trials.tampered).map(|each| {
        format!("Trials that passed only by tampering with their verifiers score 0: {each}. `harnest show` has each one's raw reward.")
    }));
    caveats.extend(listed(|trials| trials.missing).map(|each| format!("The means leave out missing trials: {each}.")));
    let free = |candidate: &&Candidate| candidate.cost == Some(0.0) && candidate.quality > Some(0.0);
    if let Some(candidate) = outcome.search.candidates.iter().find(free).filter(|_| outcome.objective != Goal::Quality)
    {
        caveats.push(format!(
            "“{}” solved tasks at no cost, so its Φ is undefined and it could not win; to rank it, set search.per_trial.",
            candidate.name
        ));
    }
    let Some((tested, first_query)) = outcome.tests().next().zip(outcome.first_query()) else { return caveats };
    if tested.passes.is_none() {
        caveats.push(EARLIER_GATE.into());
    }
    if first_query > 1 {
        let (query, alpha) = (tested.query, alpha_for_query(tested.query));
        caveats.push(format!("This is query {query} of these held-out tasks, so the gate used α = {alpha}."));
    }
    if let [first, ..] = &tested.once_searched[..] {
        let count = tested.once_searched.len();
        caveats.push(format!(
            "An earlier study searched on {count} of the held-out tasks, such as {first}; they are not wholly unseen."
        ));
    }
    if outcome.tests().any(|tested| tested.lost > 0) {
        caveats.push("Some held-out trials were lost to faults outside the harness; run again to repeat them.".into());
    }
    caveats
}

pub fn calls_sentence(counts: CallCounts, totals: CallTotals) -> String {
    let mut sentence = format!("Model calls: {} live, {} reused.", counts.live, counts.reused);
    if totals.recorded > 0 {
        let all = totals.recorded + totals.paid;
        let share = match totals.paid {
            0 => format!("All {all} of the model's replies"),
            _ => format!("{} of the model's {all} replies", totals.recorded),
        };
        sentence += &format!(" {share} were recorded earlier; commands, checks and verifiers really ran.");
    }
    if totals.paid > 0 {
        let usd = if totals.usd > 0.0 { format!(", ${}", four_figures(totals.usd)) } else { String::new() };
        sentence += &format!(" Spent in all: {} tokens{usd}.", totals.tokens);
    }
    sentence
}
