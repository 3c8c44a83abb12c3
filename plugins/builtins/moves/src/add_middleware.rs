//! `add-middleware`: gives a node that calls a model a middleware that it lacks, where that can fire.

use harnest_plugin::{
    About, Candidate, ConversationEvidence, Entry, Host, Kind, Move, Objective, Result, SpecMiddleware, SpecNode,
    Subject, Value, json, settings,
};

use crate::middleware::{self, CLIP, HIDE_TOOLS, MASK, ROUTE};
use crate::models;

/// A tool with one of these in its name may be the one by which an agent ends its work.
const ENDING: [&str; 9] = ["finish", "submit", "done", "complet", "final", "answer", "terminate", "exit", "output"];

settings! {
    pub struct AddMiddleware {}
}

/// Settings worth a try, and what they do.
type Offer = (SpecMiddleware, String);

impl Move for AddMiddleware {
    const ABOUT: About = About::new("add-middleware", "Adds middleware to a node that calls a model");

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        let nodes = subject.spec.nodes.iter().filter(|node| subject.calls_model(node));
        Ok(crate::interleaved(crate::ranked(nodes.map(|node| (subject.observed(node).cost, additions(subject, node))))))
    }
}

/// The first settings of each plugin come before the later ones of any.
fn additions(subject: &Subject, node: &SpecNode) -> Vec<Candidate> {
    let Some(seen) = subject.observed(node).conversation else { return Vec::new() };
    let mut scored = Vec::new();
    for entry in subject.catalog.0.iter().filter(|entry| entry.kind == Kind::Middleware) {
        let candidate = |(new, what): Offer| {
            middleware::offer(subject, node, new, format!("Add `{}` to `{}`: {what}.", entry.name, node.id))
        };
        // Two of `mask` count as first: its default is the careful one, and the other saves several times as much.
        let firsts = if entry.uses == MASK { 2 } else { 1 };
        let candidates = offers(subject, node, entry, &seen).into_iter().filter_map(candidate).enumerate();
        let score = |index: usize| promise(subject, entry) - 10.0 * (index + 1).saturating_sub(firsts) as f64;
        scored.extend(candidates.map(|(index, candidate)| (score(index), candidate)));
    }
    crate::ranked(scored)
}

/// What a signal calls for comes first, and then what serves the objective.
fn promise(subject: &Subject, entry: &Entry) -> f64 {
    let is_raised = |name: &String| subject.evidence.signals.get(name).is_some_and(|value| *value > 0.0);
    // The user loaded it to have it tried.
    let is_called_for = entry.cures.iter().any(is_raised) || !middleware::is_built_in(&entry.uses);
    let serves = entry.aims_at_cost == (subject.evidence.objective == Objective::Phi);
    2.0 * f64::from(is_called_for) + f64::from(serves)
}

fn offers(subject: &Subject, node: &SpecNode, entry: &Entry, seen: &ConversationEvidence) -> Vec<Offer> {
    let plain = SpecMiddleware::new(&entry.uses);
    let usual = (plain.clone(), entry.summary.trim_end_matches('.').to_owned());
    match entry.uses.as_str() {
        HIDE_TOOLS => Vec::from_iter(unused_tools(subject, node, seen)),
        _ if node.middleware(&entry.uses).is_some() => Vec::new(),
        ROUTE => routes(subject, node, seen),
        MASK => {
            let keep = |steps: u32| {
                let what = format!("keep the results and the reasoning of only the last {steps} steps");
                (plain.clone().with("keep", steps).with("reasoning", true), what)
            };
            // For a conversation too short for those.
            let shortest = (seen.steps < 10).then(|| keep(3));
            [keep(5), usual].into_iter().chain(shortest).collect()
        }
        CLIP => vec![usual, (plain.with("max", 2_000), "keep 2,000 characters of a long result".into())],
        _ if entry.settings.values().any(|setting| setting.required) => Vec::new(),
        _ => vec![usual],
    }
}

/// Those that no trial called, with any that the node hides already.
fn unused_tools(subject: &Subject, node: &SpecNode, seen: &ConversationEvidence) -> Option<Offer> {
    // An agent that ends with a tool call has shown which tool that is only once it has ended so.
    let ends_by_tool =
        subject.observed(node).wraps_agent && subject.setting(node, "finish").is_some_and(Value::is_string);
    if seen.tools.values().all(|tool| tool.calls == 0) || (ends_by_tool && !seen.done) {
        return None;
    }
    let may_end = |name: &str| ENDING.iter().any(|word| name.to_lowercase().contains(word));
    let unused = Vec::from_iter(seen.tools.iter().filter(|(name, tool)| tool.calls == 0 && !may_end(name)));
    let size: usize = unused.iter().map(|(_, tool)| tool.size).sum();
    let what = format!(
        "hide what no search trial called, {} of {} tools and {size} characters",
        unused.len(),
        seen.tools.len()
    );
    let own = node.middleware(HIDE_TOOLS).cloned().unwrap_or_else(|| SpecMiddleware::new(HIDE_TOOLS));
    let mut names = own.with.get("tools").and_then(Value::as_array).cloned().unwrap_or_default();
    // One that is still offered, as a forced tool is, stays so.
    let new = Vec::from_iter(unused.iter().map(|(name, _)| json!(name)).filter(|name| !names.contains(name)));
    names.extend_from_slice(&new);
    (!new.is_empty()).then(|| (own.with("tools", names), what))
}

/// The stronger model or effort takes the steps that decide most: the first ones, and those after a failure.
fn routes(subject: &Subject, node: &SpecNode, seen: &ConversationEvidence) -> Vec<Offer> {
    let route = || SpecMiddleware::new(ROUTE);
    let mut by_model = Vec::new();
    for other in models::others(subject, node) {
        let (name, own) = (other.name, models::own(subject, node));
        if !other.is_dearer {
            let what = format!("have `{name}` take all steps but the first ones and those after a failure");
            by_model.push((route().with("model", name).with("first_model", own).with("failure_model", own), what));
        }
        if !other.is_cheaper {
            by_model.push((route().with("first_model", name), format!("have `{name}` take the first steps")));
            by_model
                .push((route().with("failure_model", name), format!("have `{name}` take each step after a failure")));
        }
    }
    let efforts = route().with("first_effort", "high").with("failure_effort", "high").with("effort", "low");
    let by_effort = (efforts, "reason much in the first steps and after a failure, and little in the rest".into());
    crate::interleaved(vec![by_model, Vec::from_iter(seen.reasons.then_some(by_effort))])
}
