//! `harnest show --failures`: a study's failed trials by cause, with an example of each.

use crate::cli::{print, print_json};
use crate::diagnose::{Category, Cause, Diagnosis, Symptom};
use crate::error::Result;
use crate::search::diagnosis_fact;
use crate::study::{Db, TrialKey};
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

pub async fn show(db: &Db, study: &Path, keys: &[TrialKey], json: bool) -> Result<()> {
    let (mut groups, mut graded) = (BTreeMap::<Cause, Group>::new(), 0);
    for key in keys {
        let Some(trial) = db.trial(key).await?.filter(|trial| trial.reward.is_some()) else { continue };
        graded += 1;
        let Some(Symptom { cause, example }) = Symptom::of(&trial, &db.runs(key).await?) else { continue };
        let example =
            Example { trial: key.to_string(), shows: example, diagnosis: db.fact(&diagnosis_fact(key)).await? };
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
    if json {
        return print_json(&json!({ "trials": graded, "failed": failed, "failures": groups }));
    }
    let mut parts = vec![format!("{failed} of {graded} graded trials failed.")];
    parts.extend(groups.iter().map(describe));
    parts.extend(groups.first().map(|Group { example, .. }| {
        format!("For a panel's view of one: harnest diagnose {} {}", study.display(), example.trial)
    }));
    print(&parts.join("\n\n"))
}

fn describe(Group { category, description, count, example, .. }: &Group) -> String {
    let mut text = format!("{count} × {description} ({category})\n  {}\n  {}", example.trial, example.shows);
    if let Some(Diagnosis { finding, .. }) = example.diagnosis.as_ref().filter(|it| !it.poll.votes.is_empty()) {
        text += &format!("\n  The panel says {}: {} Fix: {}", finding.category, finding.root_cause, finding.fix);
    }
    text.trim_end().into()
}
