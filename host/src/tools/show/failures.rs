//! A study's failed trials by cause, with an example of each.

use crate::diagnose::{Category, Cause, Diagnosis, Symptom};
use crate::report::Printout;
use crate::search::facts;
use crate::study::{Db, TrialKey};
use harnest_base::error::Result;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Serialize)]
struct Group {
    cause: Cause,
    category: Category,
    description: &'static str,
    count: usize,
    trials: Vec<String>,
    example: Example,
}

#[derive(Serialize)]
struct Example {
    trial: String,
    shows: String,
    /// What the study's panel said of it.
    diagnosis: Option<Diagnosis>,
}

pub async fn by_cause(db: &Db, study: &Path, keys: &[TrialKey]) -> Result<Printout> {
    let (mut groups, mut graded) = (BTreeMap::<Cause, Group>::new(), 0);
    for key in keys {
        let Some(trial) = db.trial(key).await?.filter(|trial| trial.reward.is_some()) else { continue };
        graded += 1;
        let Some(Symptom { cause, example }) = Symptom::of(&trial, &db.runs(key).await?) else { continue };
        let example =
            Example { trial: key.to_string(), shows: example, diagnosis: db.fact(facts::diagnosis(key)).await? };
        match groups.get_mut(&cause) {
            Some(group) => {
                group.count += 1;
                group.trials.push(key.to_string());
                if group.example.diagnosis.is_none() && example.diagnosis.is_some() {
                    group.example = example;
                }
            }
            None => {
                let ((category, description), trials) = (cause.meaning(), vec![key.to_string()]);
                groups.insert(cause, Group { cause, category, description, count: 1, trials, example });
            }
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));
    let failed: usize = groups.iter().map(|group| group.count).sum();
    let mut parts = vec![format!("{failed} of {graded} graded trials failed.")];
    parts.extend(groups.iter().map(describe));
    parts.extend(groups.first().map(|Group { example, .. }| {
        format!("For a panel's view of one: harnest diagnose {} {}", study.display(), example.trial)
    }));
    Ok(Printout::new(parts.join("\n\n"), json!({ "trials": graded, "failed": failed, "failures": groups })))
}

fn describe(Group { category, description, count, example, .. }: &Group) -> String {
    let mut text = format!("{count} × {description} ({category})\n  {}\n  {}", example.trial, example.shows);
    if let Some(Diagnosis { finding, .. }) = example.diagnosis.as_ref().filter(|it| !it.poll.votes.is_empty()) {
        text += &format!("\n  The panel says {}: {} Fix: {}", finding.category, finding.root_cause, finding.fix);
    }
    text.trim_end().into()
}
