//! Which specs the page shows, and the tree of moves that links them.

use super::StudyView;
use crate::report::words::{fate_text, search_figures};
use crate::search::{Candidate, Fate, Outcome};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// Besides the ancestors of the last one taken.
const MAX_SPECS: usize = 60;

pub struct Shown<'a> {
    /// Its place in the ranking, from 1, by which the page calls it.
    pub rank: usize,
    pub candidate: &'a Candidate,
}

impl Shown<'_> {
    pub fn role(&self) -> &'static str {
        match self.candidate.fate {
            Fate::Baseline => "baseline",
            Fate::Finalist => "finalist",
            _ => "other",
        }
    }
}

/// The baseline, the finalists, the frontier and then the best, each with its ancestors. In the ranking's order.
pub fn choose(outcome: &Outcome) -> Vec<Shown<'_>> {
    let all = &outcome.search.candidates;
    let places: BTreeMap<&String, usize> = all.iter().map(|candidate| &candidate.id).zip(0..).collect();
    let front = Vec::from_iter((0..all.len()).filter(|&place| all[place].on_frontier));
    let ends = outcome
        .picks
        .iter()
        .filter_map(|(_, pick)| pick.finalist.as_ref())
        .chain([&outcome.search.baseline])
        .filter_map(|id| places.get(id));
    let mut chosen = BTreeSet::new();
    for (turn, place) in ends.chain(&front).copied().chain(0..all.len()).enumerate() {
        let mut next = Some(place).filter(|_| turn < 3 || chosen.len() < MAX_SPECS);
        while let Some(place) = next.filter(|&place| chosen.insert(place)) {
            next = all[place].parent.as_ref().and_then(|parent| places.get(parent)).copied();
        }
    }
    let shown = |place: usize| Shown { rank: place + 1, candidate: &all[place] };
    chosen.into_iter().map(shown).collect()
}

/// One row for each spec, below its parent.
pub fn tree(study: &StudyView, shown: &[Shown]) -> Vec<Value> {
    let children = |parent: Option<&String>| -> Vec<&Shown> {
        let mut children: Vec<_> = shown.iter().filter(|spec| spec.candidate.parent.as_ref() == parent).collect();
        children.sort_by_key(|spec| spec.candidate.fate != Fate::Baseline);
        children
    };
    let mut rows = Vec::new();
    // With each spec, whether it and each of its ancestors has a sibling still to come.
    let mut todo: Vec<(&Shown, Vec<bool>)> = children(None).into_iter().rev().map(|root| (root, Vec::new())).collect();
    while let Some((spec, rails)) = todo.pop() {
        let below = children(Some(&spec.candidate.id));
        rows.push(row(study, spec, &rails, !below.is_empty()));
        todo.extend(
            below.into_iter().rev().enumerate().map(|(turn, child)| (child, [&rails[..], &[turn > 0]].concat())),
        );
    }
    rows
}

fn row(study: &StudyView, spec: &Shown, rails: &[bool], has_children: bool) -> Value {
    const MAX_INDENT: usize = 6;
    let candidate = spec.candidate;
    let ((low, high), [quality, cost, phi]) = (candidate.gain_interval, search_figures(candidate));
    json!({
        "rank": spec.rank,
        "id": candidate.id,
        "name": candidate.name,
        "role": spec.role(),
        "rails": rails[rails.len().saturating_sub(MAX_INDENT)..],
        "has_children": has_children,
        "move": candidate.by_move,
        "reason": candidate.reason,
        "evidence": candidate.evidence,
        "fate": fate_text(study.outcome, candidate),
        "tasks": candidate.tasks,
        "quality": quality,
        "cost": cost,
        "phi": phi,
        "gain": format!("{:+.2} ({low:+.2} to {high:+.2})", candidate.gain),
    })
}
