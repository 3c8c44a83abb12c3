//! What a replay found, and how it is told.

use crate::flow::Run;
use crate::report::{self, Printout};
use crate::search::{Outcome, Pick};
use crate::study::TrialKey;
use harnest_base::text::some_of;
use harnest_stats::{Comparison, Objective, Unit};
use serde_json::json;

/// As many changes as are printed. JSON has them all.
const CHANGES_SHOWN: usize = 3;

#[derive(Default)]
pub struct Found {
    /// How many trials have run again, and how many cannot.
    pub trials: usize,
    pub offline_trials: usize,
    /// Calls that differed from the recorded ones in a time of day.
    pub retimed: u64,
    /// Agents' calls whose text differed, and the first difference in each trial.
    changed: u64,
    changes: Vec<String>,
    /// What the replay came to, once it has got that far.
    pub outcome: Option<Outcome>,
    /// The bundle's search and gate are not today's, so `outcome` is the recorded one.
    pub other_method: bool,
    /// What today's gate says of the stored trials of each pick that has some.
    pub gates_today: Vec<Comparison>,
    /// What the export left out, and whether that leaves only the gate to check.
    pub absent: Vec<String>,
    pub gate_only: bool,
}

impl Found {
    pub fn add_changes(&mut self, trial: &TrialKey, runs: &[Run]) {
        let agents = || runs.iter().flat_map(|run| &run.trace).filter_map(|step| step.agent.as_ref());
        self.changed += agents().map(|agent| u64::from(agent.changed_calls)).sum::<u64>();
        self.changes
            .extend(agents().find_map(|agent| agent.first_change.as_ref()).map(|change| format!("{trial}: {change}")));
    }

    pub fn printout(&self, is_live: bool, stored: &Outcome, difference: Option<&str>) -> Printout {
        let outcome = self.outcome.as_ref();
        let told = outcome.filter(|_| difference.is_none() || is_live);
        let json = json!({
            "same": difference.is_none(),
            "difference": difference,
            "absent": self.absent,
            "trials": self.trials,
            "offline_trials": self.offline_trials,
            "retimed_calls": self.retimed,
            "changed_calls": self.changed,
            "changes": self.changes,
            "verdict": outcome.map(|outcome| outcome.verdict),
            "gate": outcome.and_then(|outcome| outcome.gate.as_ref()),
            "picks": outcome.map(|outcome| &outcome.picks),
            "gate_today": self.gates_today.first(),
            "model_calls": outcome.map(|outcome| outcome.model_calls),
        });
        Printout::new(told.map(|outcome| self.describe(is_live, stored, outcome)).unwrap_or_default(), json)
    }

    pub fn notes(&self) -> Vec<String> {
        let Self { offline_trials, retimed, changed, .. } = *self;
        let mut notes = Vec::new();
        if !self.absent.is_empty() {
            notes.push(format!(
                "Absent from the bundle, since its export left them out: {}.",
                some_of(&self.absent, 10)
            ));
        }
        if offline_trials > 0 {
            notes.push(format!(
                "{offline_trials} trials of a `cli` agent replay offline only: the harnest that recorded them dropped \
                 parts of the agent's requests. Their stored results are used, and may be below what the agent does."
            ));
        }
        if retimed > 0 {
            notes.push(format!(
                "Calls that differ from the recorded ones only in a time of day, as `ls -l` prints: {retimed}."
            ));
        }
        if changed > 0 {
            notes.push(format!("Agents' calls whose text differs from the recorded one: {changed}. For example:"));
            notes.extend(self.changes.iter().take(CHANGES_SHOWN).map(|change| format!("  {change}")));
        }
        notes
    }

    fn describe(&self, is_live: bool, stored: &Outcome, replayed: &Outcome) -> String {
        let verdict = report::verdicts(replayed).join("\n");
        if is_live {
            let tables = |outcome: &Outcome| {
                let table = |(objective, pick): (Objective, &Pick)| {
                    let table = report::held_out(outcome, pick.gate.as_ref()?).text();
                    Some(format!("The {}finalist:\n{table}", report::which(outcome, objective)))
                };
                Vec::from_iter(outcome.picks.iter().filter_map(table))
            };
            let [old, new] = [stored, replayed].map(|outcome| tables(outcome).join("\n\n"));
            return format!("In the bundle:\n{old}\n\nWith fresh calls:\n{new}\n\n{verdict}");
        }
        let trials = match (self.trials, stored.unit) {
            (0, _) => "No trial was run.".into(),
            (count, Unit::Seconds) => format!("All {count} trials ran again with no model, to the same rewards."),
            (count, _) => format!("All {count} trials ran again with no model, to the same rewards and costs."),
        };
        if !self.other_method {
            let same = if self.gate_only { "verdict. The search cannot be checked" } else { "search and verdict" };
            return format!("{trials} The stored trials give the same {same}.\n{verdict}");
        }
        let today =
            |gate: &Comparison| format!("\nToday's gate, on the same trials: {}. {}", gate.verdict, gate.reason);
        let today = String::from_iter(self.gates_today.iter().map(today));
        format!(
            "{trials} The bundle's search and gate are not today's, so this is its verdict as recorded.\n{verdict}{today}"
        )
    }
}
