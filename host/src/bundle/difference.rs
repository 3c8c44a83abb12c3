//! The first way in which a replay differs from its bundle, in words.

use super::trials::Stored;
use crate::report::which;
use crate::search::Outcome;
use crate::trial::{Status, Trial};
use harnest_stats::{Comparison, Unit};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Time is left out, since no two runs take the same.
pub fn between_trials(stored: &Stored, replayed: &Trial, unit: Unit) -> Option<String> {
    let key = stored.key();
    if replayed.status == Status::Missing {
        return Some(format!("the trial {key} cannot finish: {}", replayed.note.as_deref().unwrap_or_default()));
    }
    let figures = |trial: &Trial| {
        let cost = (unit != Unit::Seconds).then(|| trial.cost.in_unit(unit));
        vec![
            (format!("the reward of the trial {key}"), json!(trial.reward)),
            (format!("the cost of the trial {key}"), json!(cost)),
        ]
    };
    first(figures(&stored.trial), figures(replayed))
}

pub fn between_outcomes(stored: &Outcome, replayed: &Outcome) -> Option<String> {
    first(findings(stored), findings(replayed))
}

pub fn between_gates(stored: &Comparison, replayed: &Comparison) -> Option<String> {
    first(compared("the gate", stored).into(), compared("the gate", replayed).into())
}

/// In the order in which a study comes to them.
fn findings(outcome: &Outcome) -> Vec<(String, Value)> {
    let mut findings = vec![("the baseline".into(), json!(outcome.search.baseline))];
    findings.extend(outcome.split.holdout.iter().map(|task| (format!("the side of `{task}`"), json!("held out"))));
    let mut candidates: Vec<_> = outcome.search.candidates.iter().collect();
    candidates.sort_by_key(|candidate| candidate.generation);
    for candidate in candidates {
        let figures = [
            ("number of search tasks", json!(candidate.tasks)),
            ("quality", json!(candidate.quality)),
            ("cost", json!(candidate.cost)),
            ("result", json!(candidate.fate)),
        ];
        findings.extend(figures.map(|(name, value)| (format!("the {name} of the spec {}", candidate.id), value)));
    }
    for (objective, pick) in outcome.picks.iter() {
        let which = which(outcome, objective);
        findings.push((format!("the {which}finalist"), json!(pick.finalist)));
        if let Some(tested) = &pick.gate {
            findings.extend(compared(&format!("the {which}gate"), &tested.comparison));
            findings.extend(tested.control.iter().flat_map(|control| compared("the control", control)));
        }
    }
    findings.extend([("the verdict".into(), json!(outcome.verdict)), ("the spec to use".into(), json!(outcome.best))]);
    findings
}

fn compared(test: &str, comparison: &Comparison) -> [(String, Value); 6] {
    let Comparison { baseline, candidate, .. } = comparison;
    [
        ("baseline's quality", json!(baseline.map(|side| side.quality))),
        ("baseline's cost", json!(baseline.map(|side| side.cost))),
        ("finalist's quality", json!(candidate.map(|side| side.quality))),
        ("finalist's cost", json!(candidate.map(|side| side.cost))),
        ("p-value", json!(comparison.p_value)),
        ("verdict", json!(comparison.verdict)),
    ]
    .map(|(name, value)| (format!("the {name} in {test}"), value))
}

fn first(stored: Vec<(String, Value)>, replayed: Vec<(String, Value)>) -> Option<String> {
    let [old, new] = [&stored, &replayed].map(|findings| findings.iter().cloned().collect::<BTreeMap<_, _>>());
    let shown = |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
    stored.iter().chain(&replayed).find_map(|(name, _)| {
        let [old, new] = [&old, &new].map(|findings| findings.get(name).unwrap_or(&Value::Null));
        // A sum made in another order differs in its last digits.
        let close = old.as_f64().zip(new.as_f64()).is_some_and(|(old, new)| (old - new).abs() <= 1e-9 * old.abs());
        (old != new && !close).then(|| format!("{name} is {}, but {} in the bundle", shown(new), shown(old)))
    })
}
