//! report.md.

use super::table::{Table, fenced, markdown_text};
use super::words::{calls_sentence, caveats, drawn, figure, held_out, ranking, verdict_sentence};
use crate::search::{Candidate, Outcome};
use crate::spec::Format;
use harnest_stats::alpha_for_query;
use std::collections::BTreeSet;

pub const TITLE: &str = "# harnest study\n";

pub fn page(outcome: &Outcome) -> String {
    let paragraph = |text: &str| markdown_text(text) + "\n";
    let mut parts = vec![TITLE.to_owned(), paragraph(&verdict_sentence(outcome))];
    parts.extend(caveats(outcome).iter().map(|caveat| paragraph(caveat)));

    if let Some((tested, table)) = outcome.gate.as_ref().zip(held_out(outcome)) {
        let comparison = &tested.comparison;
        parts.push("## Held-out result\n".into());
        parts.push(format!(
            "{} tasks in {} families that the search never saw. Query {} of these tasks, α = {}. Costs are means per trial.\n",
            comparison.tasks,
            comparison.families,
            tested.query,
            alpha_for_query(tested.query)
        ));
        parts.push(table.markdown());
    }
    for (title, id) in [("Finalist", outcome.search.finalist.as_ref()), ("Baseline", Some(&outcome.search.baseline))] {
        if let Some(candidate) = id.and_then(|id| outcome.candidate(id)) {
            parts.push(format!("## {title}: {}\n", candidate.id));
            parts.push(fenced("mermaid", &drawn(&candidate.spec, Format::Mermaid)));
            parts.extend(candidate.spec.to_toml().map(|toml| fenced("toml", &toml)));
        }
    }

    parts.push("## Search\n".into());
    parts.push(
        "These figures chose the finalist, so they flatter it. Specs that left the race early come last.\n".into(),
    );
    parts.push(ranking(outcome).markdown());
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
    for it in super::uses::uses(outcome, super::BEST_FILE, None) {
        parts.extend([paragraph(&format!("{}:", it.purpose)), fenced("sh", &it.command)]);
    }
    parts.join("\n")
}

fn edits(outcome: &Outcome) -> Table {
    let mut candidates: Vec<&Candidate> = outcome.search.candidates.iter().collect();
    candidates.sort_by_key(|candidate| candidate.generation);
    let row = |candidate: &Candidate| {
        let (low, high) = candidate.gain_interval;
        [
            candidate.generation.to_string(),
            candidate.id.clone(),
            candidate.parent.clone().unwrap_or("-".into()),
            candidate.reason.clone(),
            candidate.evidence.clone().unwrap_or("-".into()),
            format!("{:+.2} ({low:+.2} to {high:+.2})", candidate.gain),
            figure(candidate.sandbox_seconds),
        ]
    };
    let header = [
        "generation",
        "spec",
        "parent",
        "why it was tried",
        "evidence",
        "gain over the baseline (90% interval)",
        "sandbox seconds",
    ];
    Table::new(header, candidates.into_iter().map(row))
}
