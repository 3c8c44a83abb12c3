//! The config's other models, as a move may offer them to a node.

use harnest_plugin::{Objective, SpecNode, Subject, Value};

pub struct Other<'a> {
    pub name: &'a str,
    /// Than the node's own. Both are false where prices do not tell.
    pub is_cheaper: bool,
    pub is_dearer: bool,
}

/// The node's model, if it has a setting for one.
pub fn own<'a>(subject: &'a Subject, node: &'a SpecNode) -> Option<&'a str> {
    subject.setting(node, "model").and_then(Value::as_str)
}

/// Whether to try more before less: under `quality`, or where most failures are the model's.
pub fn wants_strength(subject: &Subject) -> bool {
    let failures = &subject.evidence.failures;
    let beyond_it = failures.iter().filter(|failure| failure.category == "model-limit").count();
    subject.evidence.objective == Objective::Quality || 2 * beyond_it > failures.len()
}

/// Those that are not the node's own under another name, the most promising first.
pub fn others<'a>(subject: &'a Subject, node: &SpecNode) -> Vec<Other<'a>> {
    let (evidence, Some(own)) = (&subject.evidence, own(subject, node)) else { return Vec::new() };
    let identity = |name: &str| evidence.identities.get(name).cloned().unwrap_or_else(|| name.into());
    let sign = if wants_strength(subject) { 1.0 } else { -1.0 };
    let other = |name: &'a String| {
        let more = evidence.prices.get(name).zip(evidence.prices.get(own)).map_or(0.0, |(price, own)| price - own);
        (sign * more, Other { name, is_cheaper: more < 0.0, is_dearer: more > 0.0 })
    };
    let open = evidence.models.iter().filter(|name| identity(name) != identity(own));
    crate::ranked(open.map(other))
}
