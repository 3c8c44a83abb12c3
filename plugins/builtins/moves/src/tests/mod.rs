//! The moves, on small specs. A node's id is its plugin's name, with or without a suffix such as `_a`.

mod edits;
mod middleware;
mod models;
mod validity;

use harnest_plugin::{Host, Move, NodeEvidence, Spec, SpecNode, Subject, Value, json};
use serde_json::from_value;

fn subject(chains: &[&str]) -> Subject {
    let mut spec = Spec::default();
    for chain in chains {
        let ids: Vec<_> = chain.split(' ').collect();
        for id in &ids {
            if spec.node(id).is_none() {
                spec.nodes.push(SpecNode::new(id, id.split('_').next().unwrap()));
            }
        }
        ids.windows(2).for_each(|pair| spec.connect(pair[0], pair[1]));
    }
    observed(spec)
}

/// Gives a spec a catalog, and evidence in which each model node costs 100.
fn observed(spec: Spec) -> Subject {
    let model = json!({ "model": { "default": "default" }, "prompt": { "default": "{feedback}" }, "temperature": { "tune": [0.0, 0.7] } });
    let catalog = json!([
        { "uses": "context", "name": "context", "needs": ["shell"], "place": ["start"] },
        { "uses": "ask", "needs": ["model"], "settings": model },
        { "uses": "agent", "needs": ["model", "shell"], "settings": { "steps": { "default": 2, "tune": [1, 2, 8] } } },
        { "uses": "shell", "needs": ["shell"] },
        { "uses": "check", "name": "check", "needs": ["shell"], "place": ["end"] },
        { "uses": "select", "needs": ["model"], "merge": true, "settings": { "by": { "default": "phi" } } },
        { "uses": "combine", "merge": true },
        { "uses": "reuse-observation", "needs": ["shell"] },
        { "uses": "./hints.wasm", "name": "hints", "place": ["before-model"] },
        { "uses": "./cli.wasm", "name": "cli", "place": ["end"], "settings": { "command": { "required": true } } },
        { "uses": "feedback", "kind": "policy", "settings": { "template": { "default": "long", "tune": ["short"] } } },
    ]);
    let evidence = json!({ "models": ["default"], "has_check": true, "trials": 8, "accepted": 0.5, "attempts": 1.0 });
    let mut subject = Subject { spec, evidence: from_value(evidence).unwrap(), catalog: from_value(catalog).unwrap() };
    for node in &subject.spec.nodes {
        let calls = subject.calls_model(node);
        let cost = if calls { 100.0 } else { 0.0 };
        let seen = NodeEvidence {
            cost,
            reads_feedback: calls,
            gives_verdict: node.uses == "check",
            ..NodeEvidence::default()
        };
        subject.evidence.nodes.insert(node.id.clone(), seen);
    }
    subject
}

fn propose<M: Move + Default>(subject: &Subject) -> Vec<Spec> {
    let candidates = M::default().propose(&Host::default(), subject, &mut Value::Null).unwrap();
    candidates.into_iter().map(|candidate| candidate.spec).collect()
}
