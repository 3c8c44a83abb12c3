//! The built-in moves, one in each file. Each gives its most promising edits first.

mod add_branch;
mod add_cache;
mod add_cascade;
mod add_merge;
mod add_middleware;
mod add_node;
mod add_retry;
mod drop_node;
mod middleware;
mod models;
mod reflect;
mod swap_model;
mod tune;

#[cfg(test)]
mod tests;

use harnest_plugin::{Kind, Subject};

harnest_plugin::export_moves!(
    add_middleware::AddMiddleware,
    add_retry::AddRetry,
    add_cache::AddCache,
    add_branch::AddBranch,
    add_merge::AddMerge,
    add_node::AddNode,
    drop_node::DropNode,
    tune::Tune,
    add_cascade::AddCascade,
    swap_model::SwapModel,
    reflect::Reflect,
);

// The built-in nodes that moves insert or treat specially. Every other node is known by its description.
const CHECK: &str = "check";
const COMBINE: &str = "combine";
const CONTEXT: &str = "context";
const MEMO: &str = "reuse-observation";
const PANEL: &str = "panel";
const SELF_CHECK: &str = "self-check";
const SELECT: &str = "select";

/// Highest score first. Ties keep their order.
fn ranked<T>(scored: impl IntoIterator<Item = (f64, T)>) -> Vec<T> {
    let mut scored: Vec<_> = scored.into_iter().collect();
    scored.sort_by(|(a, _), (b, _)| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
    scored.into_iter().map(|(_, item)| item).collect()
}

/// The first item of each list, then the second of each, and so on.
fn interleaved<T>(lists: Vec<Vec<T>>) -> Vec<T> {
    ranked(lists.into_iter().flat_map(|list| list.into_iter().enumerate().map(|(round, item)| (-(round as f64), item))))
}

fn has_verdict(subject: &Subject) -> bool {
    subject.spec.nodes.iter().any(|node| subject.observed(node).gives_verdict)
}

/// The node that can pass or fail these tasks: their visible check, or else a model's own test.
fn checker(subject: &Subject) -> Option<&'static str> {
    Some(if subject.evidence.has_check { CHECK } else { SELF_CHECK })
        .filter(|uses| subject.catalog.get(Kind::Node, uses).is_some())
}

/// About how much of a trial's cost goes to the attempts after its first.
fn retry_cost(subject: &Subject) -> f64 {
    subject.evidence.cost * (1.0 - 1.0 / subject.evidence.attempts.max(1.0))
}
