//! report.md.

use super::table::{Table, fenced, markdown_text};
use super::words::{
    calls_sentence, caveats, drawn, figure, gain_name, held_out, passes_text, ranking, role, tested_picks, verdicts,
};
use crate::search::{Candidate, Outcome};
use crate::spec::Format;
use harnest_stats::alpha_for_query;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub const TITLE: &str = "# harnest study\n";

pub fn page(outcome: &Outcome) -> String {
    let paragraph = |text: &str| markdown_text(text) + "\n";
    let mut parts = vec![TITLE.to_owned()];
    parts.extend([verdicts(outcome), caveats(outcome)].concat().iter().map(|text| paragraph(text)));

    let spec = |candidate: &Candidate| {
        [fenced("mermaid", &drawn(&candidate.spec, Format::Mermaid))]
            .into_iter()
            .chain(candidate.spec.to_toml().map(|toml| fenced("toml", &toml)))
    };
    for (objective, pick, tested, finalist) in tested_picks(outcome) {
        parts.push(format!("## The {}: {}\n", role(outcome, objective, pick), markdown_text(&finalist.name)));
        parts.push(format!(
            "On {} tasks in {} families that the search never saw{}. Query {} of these tasks, α = {}. Costs are means per trial.\n",
            tested.comparison.tasks,
            tested.comparison.families,
            passes_text(tested),
            tested.query,
            alpha_for_query(tested.query)
        ));
        parts.push(held_out(outcome, tested).markdown());
        parts.extend(spec(finalist));
    }
    parts.push("## The baseline\n".into());
    parts.extend(outcome.candidate(outcome.baseline()).into_iter().flat_map(spec));

    parts.push("## Search\n".into());
    parts.push("These are the search's estimates. They chose the finalists, and are no evidence of a gain.\n".into());
    parts.push(ranking(outcome, usize::MAX, |_, _| true).markdown());
    parts.push(edits(outcome).markdown());
    parts.extend(outcome.search.notes.iter().map(|note| paragraph(note)));

    let models: Vec<String> = outcome.models.iter().map(|(alias, name)| format!("{alias} = {name}")).collect();
    let list = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    parts.push("## Method\n".into());
    parts.extend(
        [
            format!(
                "Objective: {}. Cost: {}. Seed: {}. Models: {}.",
                outcome.objective,
                outcome.unit,
                outcome.seed,
                models.join(", ")
            ),
            calls_sentence(outcome.model_calls, outcome.calls),
            format!("Search tasks: {}.", list(&outcome.split.search)),
            format!("Held-out tasks: {}.", list(&outcome.split.holdout)),
        ]
        .map(|text| paragraph(&text)),
    );
    parts.push("## Put it to use\n".into());
    parts.push("Run these in the folder of this report.\n".into());
    for it in super::uses::uses(outcome, Path::new(""), None) {
        parts.extend([paragraph(&format!("{}:", it.purpose)), fenced("sh", &it.command)]);
    }
    parts.join("\n")
}

fn edits(outcome: &Outcome) -> Table {
    let mut candidates: Vec<&Candidate> = outcome.search.candidates.iter().collect();
    candidates.sort_by_key(|candidate| candidate.generation);
    let names = BTreeMap::from_iter(candidates.iter().map(|candidate| (&candidate.id, &candidate.name)));
    let row = |candidate: &Candidate| {
        let (low, high) = candidate.gain_interval;
        [
            candidate.generation.to_string(),
            candidate.name.clone(),
            candidate.id.clone(),
            candidate.parent.as_ref().and_then(|id| names.get(id)).map_or("-".into(), |name| name.to_string()),
            candidate.by_move.clone().unwrap_or("-".into()),
            candidate.reason.clone(),
            candidate.evidence.clone().unwrap_or("-".into()),
            format!("{:+.2} ({low:+.2} to {high:+.2})", candidate.gain),
            figure(candidate.sandbox_seconds),
        ]
    };
    let header = [
        "generation",
        "spec",
        "id",
        "parent",
        "move",
        "why it was tried",
        "evidence",
        &format!("gain in {} (90% interval)", gain_name(outcome)),
        "sandbox seconds",
    ];
    Table::new(header, candidates.into_iter().map(row))
}
