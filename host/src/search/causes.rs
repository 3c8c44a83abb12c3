//! What a spec's search trials call for: the kinds of failure and waste among them, each with its weight.
//!
//! Plugins say what they cure, by a category's or a signal's name. So the host can match edits to evidence
//! while it knows no plugin by name.

use super::graded::{GradedTrial, by_cause};
use crate::diagnose::{Category, Diagnosis};
use crate::slice::ends;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A panel's diagnosis against the reading of the trace, which has one vote.
const DIAGNOSIS_VOTES: f64 = 2.0;
/// A trial with a signal wasted some work, where one that failed wasted all.
const SIGNAL_WEIGHT: f64 = 0.25;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Causes(BTreeMap<String, Need>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Need {
    /// About the share of trials that a cure would help.
    weight: f64,
    /// The weightiest observation behind it, and its weight.
    sentence: (String, f64),
}

impl Causes {
    /// A diagnosis speaks for all the failures that have the same cause in their traces.
    pub fn new(trials: &[GradedTrial], diagnoses: &BTreeMap<String, Diagnosis>) -> Self {
        let (mut causes, all) = (Self::default(), trials.len());
        for group in by_cause(trials) {
            let (count, (example, symptom)) = (group.len(), &group[0]);
            let judged = group.iter().filter_map(|(seen, _)| diagnoses.get_key_value(&seen.task.name));
            let judged: Vec<_> = judged.filter(|(_, it)| it.finding.category != Category::Unknown).collect();
            let vote = count as f64 / all as f64 / (1.0 + DIAGNOSIS_VOTES * judged.len() as f64);

            let (category, words) = symptom.cause.meaning();
            let shown = format!("such as on {}: {}", example.task.name, symptom.example);
            causes.add(category, vote, format!("In {count} of {all} search trials {words} ({category}), {shown}"));
            for (task, Diagnosis { finding, poll, .. }) in judged {
                let (category, why) = (finding.category, ends(&finding.root_cause, 200));
                let who = if poll.independent { "The panel" } else { "A panel too small to be independent" };
                let sentence = format!("{who} diagnosed {task}, one of {count} like failures, as {category}: {why}");
                causes.add(category, DIAGNOSIS_VOTES * vote, sentence);
            }
        }
        let mut signals: BTreeMap<&String, usize> = BTreeMap::new();
        for seen in trials {
            let raised = seen.runs.iter().flat_map(|run| &run.signals).filter(|(_, value)| **value > 0.0);
            let raised: BTreeSet<_> = raised.map(|(name, _)| name).collect();
            raised.into_iter().for_each(|name| *signals.entry(name).or_default() += 1);
        }
        for (name, count) in signals {
            let weight = SIGNAL_WEIGHT * count as f64 / all as f64;
            causes.add(name, weight, format!("{count} of {all} search trials raised the signal {name}."));
        }
        causes
    }

    fn add(&mut self, name: impl ToString, weight: f64, sentence: String) {
        let need = self.0.entry(name.to_string()).or_default();
        need.weight += weight;
        if weight > need.sentence.1 {
            need.sentence = (sentence, weight);
        }
    }

    fn needs<'a>(&'a self, cures: &'a BTreeSet<String>) -> impl Iterator<Item = &'a Need> {
        cures.iter().filter_map(|name| self.0.get(name))
    }

    /// How much the trials call for an edit that cures these.
    pub fn weight(&self, cures: &BTreeSet<String>) -> f64 {
        self.needs(cures).map(|need| need.weight).sum()
    }

    /// The observation that calls for it most.
    pub fn sentence(&self, cures: &BTreeSet<String>) -> Option<String> {
        self.needs(cures).max_by(|a, b| a.weight.total_cmp(&b.weight)).map(|need| need.sentence.0.clone())
    }

    /// Once an edit for them is chosen, they call half as loudly for another, so that lesser causes get a turn.
    pub fn answer(&mut self, cures: &BTreeSet<String>) {
        self.0.iter_mut().filter(|(name, _)| cures.contains(*name)).for_each(|(_, need)| need.weight /= 2.0);
    }
}
