//! `add-node`: inserts a node that the spec lacks, where its plugin says that it belongs.

use harnest_plugin::{
    About, Candidate, Entry, Host, Kind, Move, Need, Objective, Place, Result, SpecNode, Subject, Value, json, settings,
};

use crate::{CHECK, CONTEXT, PANEL, SELF_CHECK};

settings! {
    pub struct AddNode {}
}

impl Move for AddNode {
    const ABOUT: About = About::new("add-node", "Inserts a node that the spec lacks");

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        let entries = subject.catalog.ready(Kind::Node).filter(|entry| {
            subject.spec.nodes.iter().all(|node| node.uses != entry.uses)
                && (entry.uses != CHECK || subject.evidence.has_check)
        });
        let mut candidates = crate::interleaved(crate::ranked(
            entries.map(|entry| (promise(subject, entry), placements(subject, entry))),
        ));
        candidates.extend(judges(subject));
        Ok(candidates)
    }
}

/// Nodes in which models pass or fail the work. They only cost, unless a retry acts on their verdict.
fn judges(subject: &Subject) -> Vec<Candidate> {
    let Subject { spec, evidence, catalog } = subject;
    let is_idle = |model: &&String| spec.nodes.iter().all(|node| !subject.observed(node).models.contains(model));
    let reviewers: Vec<&String> = evidence.models.iter().filter(is_idle).collect();
    let judges = [
        (SELF_CHECK, !evidence.has_check, "a model's own test"),
        (PANEL, reviewers.len() >= 2, "a vote of the other models"),
    ];
    let lacks = |uses: &str| catalog.get(Kind::Node, uses).is_some() && spec.nodes.iter().all(|node| node.uses != uses);
    let add = |(uses, _, what): (&str, bool, &str)| {
        let mut node = SpecNode::new(&spec.fresh_id(uses), uses);
        node.with.extend((uses == PANEL).then(|| ("models".into(), json!(reviewers))));
        subject.edit(format!("Add `{uses}` at the end, so that {what} can call for a retry."), |spec| spec.append(node))
    };
    judges.into_iter().filter(|(uses, fits, _)| *fits && spec.retry.is_some() && lacks(uses)).map(add).collect()
}

fn promise(subject: &Subject, entry: &Entry) -> f64 {
    // A node at the end changes nothing that the model does, unless a retry acts on its verdict.
    let reaches_model = subject.spec.retry.is_some() || entry.place.iter().any(|&place| place != Place::End);
    let costs = subject.evidence.objective == Objective::Phi && entry.needs.contains(&Need::Model);
    2.0 * f64::from(reaches_model) - f64::from(costs)
}

fn placements(subject: &Subject, entry: &Entry) -> Vec<Candidate> {
    let node = SpecNode::new(&subject.spec.fresh_id(&entry.name), &entry.uses);
    let reason = |place: &str| format!("Add `{}` {place}: {}.", entry.name, entry.summary.trim_end_matches('.'));
    // A node that can change neither the workspace nor what a model reads would do nothing.
    let only_writes = entry.uses == CONTEXT || entry.needs.iter().all(|need| matches!(need, Need::Model | Need::State));
    let reaches = |next: &&SpecNode| !only_writes || reads_input(subject, next);
    let firsts = || subject.spec.nodes.iter().filter(|first| subject.spec.feeders(&first.id).is_empty());
    let mut candidates = Vec::new();
    for place in &entry.place {
        match place {
            Place::Start if firsts().any(|first| reaches(&first)) => {
                candidates.push(subject.edit(reason("at the start"), |spec| spec.prepend(node.clone())))
            }
            Place::End => candidates.push(subject.edit(reason("at the end"), |spec| spec.append(node.clone()))),
            Place::BeforeModel => {
                for model in subject.spec.nodes.iter().filter(|node| subject.calls_model(node)).filter(reaches) {
                    let reason = reason(&format!("before `{}`", model.id));
                    candidates.push(subject.edit(reason, |spec| spec.insert_before(&model.id, node.clone())));
                }
            }
            _ => {}
        }
    }
    candidates
}

/// False for a node with a prompt of the usual kind, where no setting has a place for its input.
fn reads_input(subject: &Subject, node: &SpecNode) -> bool {
    const INPUT: &str = "{input}";
    let has_place = |value: &Value| value.to_string().contains(INPUT);
    let declared = subject.entry(node).and_then(|entry| entry.settings.get("prompt"));
    let is_usual = declared.is_some_and(|prompt| has_place(&prompt.default));
    !is_usual || !node.with.contains_key("prompt") || node.with.values().any(has_place)
}
