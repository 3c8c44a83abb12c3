//! The end of `optimize`, as text.

use super::words::{calls_sentence, caveats, drawn, held_out, passes_text, ranking, role, tested_picks, verdicts};
use crate::search::{Candidate, Fate, Outcome};
use crate::spec::Format;

/// Beside the baseline, the finalists and the frontier.
const BEST_SHOWN: usize = 10;
/// With this, a row of the table fits 120 columns.
const NAME_WIDTH: usize = 60;

pub fn summary(outcome: &Outcome) -> String {
    let is_shown = |candidate: &Candidate, rank: usize| {
        rank <= BEST_SHOWN || candidate.on_frontier || matches!(candidate.fate, Fate::Baseline | Fate::Finalist)
    };
    let others = match outcome.candidates().iter().zip(1..).filter(|&(it, rank)| !is_shown(it, rank)).count() {
        0 => String::new(),
        count => format!("\nreport.md lists {count} more."),
    };
    let (tasks, table) = (outcome.split.search.len(), ranking(outcome, NAME_WIDTH, is_shown).text());
    let mut parts = vec![format!("As estimated on {tasks} search tasks:\n{table}{others}")];
    let mut drawn_already = std::collections::BTreeSet::new();
    for (objective, pick, tested, Candidate { name, id, spec, .. }) in tested_picks(outcome) {
        let graph =
            if drawn_already.insert(id) { format!("\n{}", drawn(spec, Format::Text)) } else { " the same.".into() };
        parts.push(format!("The {}, {name} ({id}):{graph}", role(outcome, objective, pick)));
        let (tasks, table) = (outcome.split.holdout.len(), held_out(outcome, tested).text());
        parts.push(format!("On {tasks} held-out tasks{}:\n{table}", passes_text(tested)));
    }
    if let Some(Candidate { id, spec, .. }) = outcome.candidate(outcome.baseline()).filter(|_| parts.len() == 1) {
        parts.push(format!("The baseline ({id}):\n{}", drawn(spec, Format::Text)));
    }
    parts.push(calls_sentence(outcome.model_calls, outcome.calls));
    parts.push([vec![verdicts(outcome).join("\n\n")], caveats(outcome)].concat().join("\n"));
    parts.join("\n\n")
}
