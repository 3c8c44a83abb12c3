//! A search in many small rounds, in which all trials so far choose what to measure next.

use super::facts::Expense;
use super::inputs::compute;
use super::moves::Challenger;
use super::outcome::{Fate, Searched};
use super::population::{BASELINE, Population};
use crate::spec::{Settings, Spec};
use harnest_base::error::Result;
use harnest_base::text::seed_of;
use harnest_stats::{Guide, Measured, summarize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A round has at least this many tasks, and enough that a pass over all of them takes no more than `ROUNDS_A_PASS`.
const ROUND_TASKS: usize = 4;
const ROUNDS_A_PASS: usize = 64;
/// Of one parent. They cost nothing until they are measured.
const PROPOSALS: usize = 256;
/// The guide's work grows with the square of this.
const MAX_MEASURED: usize = 1_000;
const MIDDLEWARE: &str = "[middleware]";

pub async fn search(mut population: Population<'_>) -> Result<Searched> {
    let (config, all) = (population.search.config, population.task_count());
    let Some(baseline) = summarize(&population.samples(BASELINE)) else {
        return Ok(population.conclude(None, false).await);
    };
    let mut guide = Guide::new(config.rules(), baseline);
    guide.add(&[]);
    let given = population.given();
    population.admit(&mut guide, given, 0);

    let size = ROUND_TASKS.max(all / ROUNDS_A_PASS).min(all);
    // One pass went to the baseline, and one is kept for the finalist.
    let mut left = config.search.guided_trials(all).saturating_sub(2 * all);
    let (mut expanded, mut cut_short) = (BTreeSet::new(), false);
    for round in 1.. {
        let width = config.search.width.min((left / size).saturating_sub(1));
        if width == 0 {
            break;
        }
        let ranking = guide.ranking();
        let measured: BTreeSet<usize> =
            ranking.iter().copied().filter(|&it| !population.entries[it].observations.is_empty()).collect();
        let unexpanded = ranking.iter().filter(|entry| measured.contains(entry) && !expanded.contains(*entry));
        for parent in Vec::from_iter(unexpanded.take(config.search.parents).copied()) {
            expanded.insert(parent);
            let (harness, generation) = (population.harness(parent).clone(), population.entries[parent].generation + 1);
            let groups = population.proposer.groups(&[harness], population.tasks, generation, PROPOSALS).await?;
            population.admit(&mut guide, groups.into_iter().flatten().collect(), generation);
        }

        let is_open = |entry: &usize| measured.len() < MAX_MEASURED || measured.contains(entry);
        let (open, planner): (Vec<usize>, _) = (guide.ranking().into_iter().filter(is_open).collect(), guide.clone());
        let chosen = compute(move || planner.next_round(open[0], &open, width, size)).await;
        if chosen.len() < 2 {
            break;
        }
        let reserved = size + all.div_ceil(chosen.len());
        if !population.affordable(Expense::Guided(round), &chosen, reserved, chosen[0]).await? {
            cut_short = true;
            break;
        }
        let tasks: Vec<usize> = ((round - 1) * size..round * size).map(|turn| turn % all).collect();
        population.measure(&format!("round {round}: {} on {size} tasks", chosen.len()), &chosen, &tasks).await?;
        guide.learn(&Vec::from_iter(chosen.iter().map(|&entry| population.latest(entry, size))));
        left -= chosen.len() * size;
    }

    let leader = guide.ranking().into_iter().find(|&entry| !population.entries[entry].observations.is_empty());
    let finalist = leader.filter(|&leader| leader != BASELINE);
    if let Some(finalist) = finalist {
        let unseen = |task: &usize| population.entries[finalist].observations.iter().all(|seen| seen.task != *task);
        population.measure("finalist", &[finalist], &Vec::from_iter((0..all).filter(unseen))).await?;
        population.entries[finalist].fate = Fate::Finished;
        population.keep_evidence(&[finalist]).await?;
    }
    Ok(population.conclude(finalist, cut_short).await)
}

impl Population<'_> {
    fn admit(&mut self, guide: &mut Guide, challengers: Vec<Challenger>, generation: u32) {
        for entry in self.enter(challengers, generation) {
            self.entries[entry].fate = Fate::Sampled;
            guide.add(&edits(&self.search.baseline.spec, &self.harness(entry).spec));
        }
    }

    /// An entry, how many of its last `count` trials were graded, and their totals.
    fn latest(&self, entry: usize, count: usize) -> (usize, usize, Measured) {
        let (mut graded, mut total) = (0, Measured::default());
        for measured in self.entries[entry].observations.iter().rev().take(count).filter_map(|seen| self.measured(seen))
        {
            graded += 1;
            total += measured;
        }
        (entry, graded, total)
    }
}

/// A hash for each part in which `spec` differs from the baseline.
fn edits(baseline: &Spec, spec: &Spec) -> Vec<u64> {
    let (old, new) = (parts(baseline), parts(spec));
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value)).map(|part| seed_of(&part));
    // Settings go with their plugin, and middleware with its node.
    let is_plugin = |name: &[&str]| match name {
        [node, MIDDLEWARE, _] => new.contains_key(&vec![*node]),
        _ => name.len() == 1,
    };
    changed.chain(old.keys().filter(|name| is_plugin(name) && !new.contains_key(*name)).map(seed_of)).collect()
}

/// Each node, its middleware, the retry, and each of their settings. A plugin counts by its file's name, so that a
/// project may move.
fn parts(spec: &Spec) -> BTreeMap<Vec<&str>, Value> {
    let named = |uses: &str| json!(uses.rsplit('/').next());
    let mut parts = BTreeMap::new();
    for node in &spec.nodes {
        parts.insert(vec![&*node.id], named(&node.uses));
        parts.extend(node.cache.then(|| (vec![&*node.id, "[cache]"], json!(true))));
        parts.extend(set(&node.with, &node.tune).map(|(key, value)| (vec![&*node.id, key], value)));
        for entry in &node.middleware {
            let name = entry.uses.rsplit('/').next().unwrap_or_default();
            parts.insert(vec![&*node.id, MIDDLEWARE, name], json!(true));
            let settings = set(&entry.with, &entry.tune);
            parts.extend(settings.map(|(key, value)| (vec![&*node.id, MIDDLEWARE, name, key], value)));
        }
    }
    if let Some(retry) = &spec.retry {
        parts.insert(vec!["[retry]"], named(&retry.policy));
        parts.insert(vec!["[retry]", "[bounds]"], json!([retry.max_attempts, retry.workspace]));
        parts.extend(retry.with.iter().map(|(key, value)| (vec!["[retry]", key], value.clone())));
    }
    parts
}

/// A placeholder at its first value is one left alone.
fn set<'a>(with: &'a Settings, tune: &'a BTreeMap<String, Vec<Value>>) -> impl Iterator<Item = (&'a str, Value)> {
    let changed = with.iter().filter(|(key, value)| tune.get(*key).and_then(|it| it.first()) != Some(value));
    changed.map(|(key, value)| (key.as_str(), value.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn middleware_and_each_of_its_settings_is_an_edit_that_specs_share() {
        let spec = |middleware: Value| -> Spec {
            serde_json::from_value(json!({ "nodes": [{ "id": "it", "uses": "cli", "middleware": middleware }] }))
                .unwrap()
        };
        let (bare, masked) = (spec(json!([])), spec(json!([{ "uses": "mask" }])));
        let tuned = edits(&bare, &spec(json!([{ "uses": "clip" }, { "uses": "mask", "with": { "keep": 5 } }])));
        assert!(tuned.len() == 3 && matches!(edits(&bare, &masked)[..], [only] if tuned.contains(&only)));
        assert_eq!(edits(&masked, &bare).len(), 1);
    }
}
