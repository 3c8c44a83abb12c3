//! `add-branch`: gives a model node a sibling that differs in one setting, and a merge to pick between them.

use harnest_plugin::{
    About, Candidate, Host, Kind, Move, Objective, Result, Spec, SpecNode, Subject, Value, json, settings,
};

use crate::SELECT;

const CARE: &str = "Work carefully, and mind every detail of the task.";

settings! {
    pub struct AddBranch {}
}

impl Move for AddBranch {
    const ABOUT: About = About::new("add-branch", "Adds a sibling that differs, and the merge it needs");

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        if subject.catalog.get(Kind::Node, SELECT).is_none() {
            return Ok(Vec::new());
        }
        let spec = &subject.spec;
        // A sibling of a node with several feeders would cross their branches.
        let nodes = spec.nodes.iter().filter(|node| {
            subject.calls_model(node) && !subject.observed(node).gives_verdict && spec.feeders(&node.id).len() <= 1
        });
        // A sibling costs what its node does: under Φ that is a burden, and otherwise a sign of where the work is.
        let sign = if subject.evidence.objective == Objective::Phi { -1.0 } else { 1.0 };
        Ok(crate::interleaved(crate::ranked(
            nodes.map(|node| (sign * subject.observed(node).cost, siblings(subject, node))),
        )))
    }
}

fn siblings(subject: &Subject, node: &SpecNode) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (key, value, difference) in variations(subject, node) {
        let mut sibling = node.clone();
        sibling.with.insert(key.into(), value);
        if subject.spec.nodes.iter().all(|other| other.uses != sibling.uses || other.with != sibling.with) {
            let reason = format!("Run a sibling of `{}` {difference}, and keep the better result.", node.id);
            candidates.push(subject.edit(reason, |spec| branch(subject, spec, node, sibling)));
        }
    }
    candidates
}

/// A setting, its value in the sibling, and the difference in words.
fn variations(subject: &Subject, node: &SpecNode) -> Vec<(&'static str, Value, String)> {
    let mut variations = Vec::new();
    if let Some(current) = subject.setting(node, "model") {
        let others = subject.evidence.models.iter().filter(|model| current != *model);
        variations.extend(others.map(|model| ("model", json!(model), format!("on the model `{model}`"))));
    }
    if let Some(current) = subject.setting(node, "temperature") {
        let temperature = if current.as_f64().is_some_and(|current| current >= 0.5) { json!(0.0) } else { json!(0.7) };
        let difference = format!("at temperature {temperature}");
        variations.push(("temperature", temperature, difference));
    }
    if let Some(prompt) =
        subject.setting(node, "prompt").and_then(Value::as_str).filter(|prompt| !prompt.contains(CARE))
    {
        variations.push((
            "prompt",
            json!(format!("{}\n\n{CARE}", prompt.trim_end())),
            "that is asked to take care".into(),
        ));
    }
    variations
}

/// The line of nodes after `node` that run or check its work.
fn tail<'a>(subject: &'a Subject, node: &'a SpecNode) -> Vec<&'a SpecNode> {
    let next = |node: &&'a SpecNode| match subject.spec.followers(&node.id)[..] {
        [next] if subject.spec.feeders(&next.id).len() == 1 && !subject.calls_model(next) => {
            (subject.uses_workspace(next) || subject.observed(next).gives_verdict).then_some(next)
        }
        _ => None,
    };
    std::iter::successors(Some(node), next).skip(1).collect()
}

fn branch(subject: &Subject, spec: &mut Spec, node: &SpecNode, sibling: SpecNode) {
    let tail = tail(subject, node);
    let last = tail.last().copied().unwrap_or(node);
    let merge = shared_merge(subject, last, tail.len() + 1).unwrap_or_else(|| {
        let id = spec.fresh_id(SELECT);
        spec.insert_after(&last.id, SpecNode::new(&id, SELECT));
        if !tail.is_empty() {
            spec.set(&id, "by", "passed");
        } else if subject.evidence.objective == Objective::Quality {
            spec.set(&id, "by", "judge");
        }
        id
    });
    let mut previous = subject.spec.feeders(&node.id).first().map(|feeder| feeder.id.clone());
    for mut copy in std::iter::once(sibling).chain(tail.into_iter().cloned()) {
        copy.id = spec.fresh_id(&copy.id);
        if let Some(previous) = previous.replace(copy.id.clone()) {
            spec.connect(&previous, &copy.id);
        }
        let index = spec.nodes.iter().position(|other| other.id == merge).unwrap_or(spec.nodes.len());
        spec.nodes.insert(index, copy);
    }
    if let Some(end) = previous {
        spec.connect(&end, &merge);
    }
}

/// The merge that the copy can join, if the `length` nodes that end at `last` are one of its whole branches.
fn shared_merge(subject: &Subject, last: &SpecNode, length: usize) -> Option<String> {
    let [merge] = subject.spec.followers(&last.id)[..] else { return None };
    let whole = |branch: &Vec<&SpecNode>| branch.len() == length && branch[0].id == last.id;
    (subject.is_merge(merge) && subject.spec.branches(&merge.id).iter().any(whole)).then(|| merge.id.clone())
}
