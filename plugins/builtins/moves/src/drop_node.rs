//! `drop-node`: removes a node, a whole branch, a middleware or the retry.

use harnest_plugin::{
    About, Candidate, Host, Kind, Move, Objective, Result, Spec, SpecMiddleware, SpecNode, Subject, Value, settings,
};

use crate::MEMO;

/// A guess, for ordering only, at the share of a model node's cost that comes from a feeder's text.
const PROMPT_SHARE: f64 = 0.5;
/// Likewise for a middleware that does not aim at cost.
const MIDDLEWARE_SHARE: f64 = 0.1;

settings! {
    pub struct DropNode {}
}

struct Removal {
    /// The cost per trial that it may save.
    saving: f64,
    /// The errors per trial that go with it.
    errors: f64,
    candidate: Candidate,
}

impl Move for DropNode {
    const ABOUT: About = About::new("drop-node", "Removes a node, a branch, a middleware or the retry");

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        let nodes = &subject.spec.nodes;
        let has_model = |spec: &Spec| spec.nodes.iter().any(|node| subject.calls_model(node));
        let still_works = |spec: &Spec| !spec.nodes.is_empty() && has_model(spec) == has_model(&subject.spec);
        let removals = (nodes.iter().flat_map(|node| branches(subject, node)))
            .chain(nodes.iter().filter_map(|node| single(subject, node)))
            .chain(nodes.iter().flat_map(|node| middleware(subject, node)))
            .chain(retry(subject))
            .filter(|removal| still_works(&removal.candidate.spec));
        let for_quality = subject.evidence.objective == Objective::Quality;
        Ok(crate::ranked(
            removals.map(|removal| (if for_quality { removal.errors } else { removal.saving }, removal.candidate)),
        ))
    }
}

fn single(subject: &Subject, node: &SpecNode) -> Option<Removal> {
    let spec = &subject.spec;
    let makes = |branch: &Vec<&SpecNode>| {
        branch[..] == [node] || branch.iter().filter(|it| subject.calls_model(it)).eq([&node])
    };
    let makes_a_branch = |merge: &SpecNode| {
        let branches = spec.branches(&merge.id);
        branches.len() > 1 && branches.iter().any(makes)
    };
    // A merge goes with its last branch. A branch's only node, or only caller of a model, goes with the branch.
    if spec.feeders(&node.id).len() > 1 || spec.nodes.iter().any(makes_a_branch) {
        return None;
    }
    let observed = subject.observed(node);
    let prompts = if node.uses == MEMO { 0.0 } else { PROMPT_SHARE * readers_cost(subject, node) };
    let why = if prompts > 0.0 { "whose text lengthens a prompt" } else { "which the harness may not need" };
    let candidate = subject.edit(format!("Drop `{}`, {why}.", node.id), |spec| spec.bypass(&node.id));
    Some(Removal { saving: observed.cost + prompts, errors: observed.errors, candidate })
}

/// The cost of the model nodes that read this node's text. The memo node passes text on.
fn readers_cost(subject: &Subject, node: &SpecNode) -> f64 {
    let cost = |follower: &SpecNode| match follower.uses.as_str() {
        MEMO => readers_cost(subject, follower),
        _ if subject.calls_model(follower) => subject.observed(follower).cost,
        _ => 0.0,
    };
    subject.spec.followers(&node.id).into_iter().map(cost).sum()
}

fn branches(subject: &Subject, merge: &SpecNode) -> Vec<Removal> {
    let branches = subject.spec.branches(&merge.id);
    if branches.len() < 2 {
        return Vec::new();
    }
    let removal = |branch: &Vec<&SpecNode>| {
        let reason =
            format!("Drop the branch that ends at `{}`, which is paid for even when it loses.", branch.first()?.id);
        let candidate = subject.edit(reason, |spec| {
            branch.iter().for_each(|node| spec.remove(&node.id));
            if branches.len() == 2 && subject.is_merge(merge) {
                spec.bypass(&merge.id);
            }
        });
        let saving = branch.iter().map(|node| subject.observed(node).cost).sum();
        let errors = branch.iter().map(|node| subject.observed(node).errors).sum();
        Some(Removal { saving, errors, candidate })
    };
    branches.iter().filter_map(removal).collect()
}

/// To drop one that never did anything would change no trial.
fn middleware(subject: &Subject, node: &SpecNode) -> Vec<Removal> {
    let fired = node.middleware.iter().enumerate().filter(|(_, it)| crate::middleware::has_fired(subject, node, it));
    let removal = |(index, middleware): (usize, &SpecMiddleware)| {
        let entry = subject.catalog.get(Kind::Middleware, &middleware.uses);
        let name = entry.map_or(&middleware.uses, |entry| &entry.name);
        let candidate = subject.edit(format!("Drop the middleware `{name}` from `{}`.", node.id), |spec| {
            spec.node_mut(&node.id).map(|node| node.middleware.remove(index));
        });
        let share = if entry.is_some_and(|entry| entry.aims_at_cost) { 0.0 } else { MIDDLEWARE_SHARE };
        Removal { saving: share * subject.observed(node).cost, errors: 0.0, candidate }
    };
    fired.map(removal).collect()
}

fn retry(subject: &Subject) -> Option<Removal> {
    subject.spec.retry.as_ref()?;
    let candidate = subject.edit("Drop the retry, whose later attempts may cost more than they solve.", |spec| {
        spec.retry = None;
        // A cache lasts one trial, so it does nothing without a retry.
        spec.nodes.iter_mut().for_each(|node| node.cache = false);
    });
    Some(Removal { saving: crate::retry_cost(subject), errors: 0.0, candidate })
}
