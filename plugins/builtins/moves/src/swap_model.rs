//! `swap-model`: gives a node another of the config's models, or another effort.

use harnest_plugin::{About, Candidate, Host, Move, Result, SpecMiddleware, SpecNode, Subject, Value, settings};

use crate::middleware::{self, ROUTE};
use crate::models;

/// Those that every provider with efforts takes, the least first.
const EFFORTS: [&str; 3] = ["low", "medium", "high"];

settings! {
    pub struct SwapModel {}
}

impl Move for SwapModel {
    const ABOUT: About =
        About::new("swap-model", "Tries the config's other models, and other efforts").cures(&["model-limit"]);

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        let nodes = subject.spec.nodes.iter().filter(|node| subject.calls_model(node));
        let edits = |node| crate::interleaved(vec![swaps(subject, node), efforts(subject, node)]);
        Ok(crate::interleaved(crate::ranked(nodes.map(|node| (subject.observed(node).cost, edits(node))))))
    }
}

fn swaps(subject: &Subject, node: &SpecNode) -> Vec<Candidate> {
    // Then the node's own model takes no step.
    if node.middleware(ROUTE).is_some_and(|route| route.with.contains_key("model")) {
        return Vec::new();
    }
    let swap = |other: models::Other| {
        let reason = format!("Run `{}` on the model `{}`.", node.id, other.name);
        subject.edit(reason, |spec| spec.set(&node.id, "model", other.name))
    };
    models::others(subject, node).into_iter().map(swap).collect()
}

fn efforts(subject: &Subject, node: &SpecNode) -> Vec<Candidate> {
    let Some(seen) = subject.observed(node).conversation.filter(|seen| seen.reasons) else { return Vec::new() };
    let mut efforts = EFFORTS;
    if models::wants_strength(subject) {
        efforts.reverse();
    }
    let route = node.middleware(ROUTE);
    // An effort that `route` sets replaces the node's.
    let setting = subject.setting(node, "reasoning").filter(|_| route.is_none_or(|it| !it.with.contains_key("effort")));
    let candidate = |effort: &str| {
        let reason = format!("Have the model of `{}` reason with {effort} effort.", node.id);
        match setting {
            Some(current) if current == effort => None,
            Some(_) => Some(subject.edit(reason, |spec| spec.set(&node.id, "reasoning", effort))),
            None if seen.efforts.iter().eq([effort]) => None,
            None => {
                let route = route.cloned().unwrap_or_else(|| SpecMiddleware::new(ROUTE));
                middleware::offer(subject, node, route.with("effort", effort), reason)
            }
        }
    };
    efforts.into_iter().filter_map(candidate).collect()
}
