//! What a move learns of a spec: means over its search trials, and some of its failures.

use super::conversations::Conversations;
use super::graded::{GradedTrial, trials, varied_failures};
use super::inputs::Search;
use super::split::SearchTasks;
use crate::diagnose::{Category, Diagnosis, Symptom};
use crate::flow::{NodeVerdict, Step};
use crate::plugin::{Configured, Traits};
use crate::slice::slice_trial;
use crate::spec::NodeSpec;
use crate::trial::ReadySpec;
use harnest_base::error::Result;
use harnest_base::text::clip;
use harnest_gateway::ModelConfig;
use harnest_stats::{Objective, summarize};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

const FAILURES: usize = 8;
const FAILURE_BYTES: usize = 2_000;
const SLICE_CHARACTERS: usize = 3_000;

#[derive(Default, Serialize)]
struct NodeEvidence {
    cost: f64,
    errors: f64,
    failed: f64,
    #[serde(flatten)]
    traits: Traits,
    /// It ran an agent that makes its own calls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    wraps_agent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation: Option<Conversations>,
}

/// The evidence that no panel is asked for.
pub async fn gather(
    search: &Search<'_>,
    harness: &Arc<ReadySpec>,
    tasks: &SearchTasks,
    generation: u32,
) -> Result<Value> {
    let (asked, trials) = ((search.config.search.objective.first(), generation), trials(search, harness, tasks).await?);
    Ok(describe(search, harness, tasks, asked, &trials, &BTreeMap::new()))
}

/// `diagnoses` are by task.
pub(super) fn describe(
    search: &Search<'_>,
    harness: &ReadySpec,
    tasks: &SearchTasks,
    (objective, generation): (Objective, u32),
    trials: &[GradedTrial],
    diagnoses: &BTreeMap<String, Diagnosis>,
) -> Value {
    let unit = search.config.unit();
    let share = 1.0 / trials.len().max(1) as f64;

    let observed = |(node, configured): (&NodeSpec, &Configured)| {
        let all = trials.iter().flat_map(|seen| &seen.runs).flat_map(|run| &run.trace);
        let steps: Vec<&Step> = all.filter(|step| step.id == node.id).collect();
        NodeEvidence {
            traits: configured.traits.clone(),
            wraps_agent: steps.iter().any(|step| step.agent.is_some()),
            conversation: Conversations::of(&steps),
            ..NodeEvidence::default()
        }
    };
    let specs = || harness.spec.nodes.iter();
    let mut nodes: BTreeMap<&str, NodeEvidence> =
        specs().map(|node| node.id.as_str()).zip(specs().zip(&harness.nodes).map(observed)).collect();
    let mut signals: BTreeMap<String, f64> = BTreeMap::new();
    for GradedTrial { runs, .. } in trials {
        for step in runs.iter().flat_map(|run| &run.trace) {
            if let Some(node) = nodes.get_mut(step.id.as_str()) {
                node.cost += step.cost.in_unit(unit) * share;
                node.errors += f64::from(step.output.errored) * share;
                node.failed +=
                    f64::from(step.output.own_verdict && step.output.verdict == Some(NodeVerdict::Failed)) * share;
            }
        }
        for (name, value) in runs.iter().flat_map(|run| &run.signals) {
            *signals.entry(name.clone()).or_default() += value * share;
        }
    }
    let failure = |(GradedTrial { task, trial, runs, .. }, symptom): (&GradedTrial, Symptom)| {
        let output = runs.last().and_then(|run| run.output()).map_or("", |output| &output.text);
        let (category, cause) = symptom.cause.meaning();
        let judged = diagnoses.get(&task.name).map(|it| &it.finding).filter(|it| it.category != Category::Unknown);
        let talks = runs.last().into_iter().flat_map(|run| &run.trace).filter_map(|step| step.conversation.as_ref());
        let mut slice = slice_trial(trial, runs, SLICE_CHARACTERS).text;
        slice.extend(
            talks.flat_map(|it| &it.failed_steps).map(|step| format!("\nA step of the agent's failed: {step}")),
        );
        json!({
            "task": task.name,
            "instruction": clip(&task.instruction(), FAILURE_BYTES),
            "reward": trial.reward,
            "accepted": trial.accepted,
            "output": clip(output, FAILURE_BYTES),
            "slice": slice,
            "category": judged.map_or(category, |it| it.category),
            "cause": judged.map_or(cause, |it| &it.root_cause),
            "fix": judged.map_or("", |it| &it.fix),
        })
    };
    let failures: Vec<Value> = varied_failures(trials).into_iter().take(FAILURES).map(failure).collect();
    let price = |(name, model): (&String, &ModelConfig)| {
        model.usd_per_million.as_ref().map(|usd| (name.clone(), usd.input + usd.output))
    };
    let summary = summarize(&search.study.samples(trials.iter().map(|seen| &seen.trial)));
    json!({
        "objective": objective,
        "unit": unit,
        "generation": generation,
        "models": search.config.model_names(),
        "identities": BTreeMap::from_iter(search.config.models.iter().map(|(name, model)| (name, model.identity()))),
        "prices": BTreeMap::from_iter(search.config.models.iter().filter_map(price)),
        "has_check": tasks.tasks().iter().all(|task| task.check.is_some()),
        "trials": trials.len(),
        "quality": summary.as_ref().map_or(0.0, |summary| summary.quality),
        "cost": summary.as_ref().map_or(0.0, |summary| summary.cost),
        "accepted": trials.iter().filter(|seen| seen.trial.accepted).count() as f64 * share,
        "attempts": trials.iter().map(|seen| f64::from(seen.trial.attempts)).sum::<f64>() * share,
        "nodes": nodes,
        "signals": signals,
        "failures": failures,
    })
}
