//! How the plugin tools word what they found.

use crate::search::{Novelty, Proposed};
use crate::spec::Spec;

/// `text` under a label, with its later lines set off so that they cannot pass for ours.
pub fn labelled(label: &str, text: &str) -> String {
    format!("  {label}: {}", text.trim_end().replace('\n', "\n    | ")).trim_end().to_owned()
}

/// The items with commas between them, or "nothing".
pub fn listed(items: &[impl ToString]) -> String {
    match items {
        [] => "nothing".into(),
        items => items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
    }
}

/// Each proposed spec, as the lines in which it differs from `parent`.
pub fn describe_proposal(parent: &Spec, proposed: &[Proposed]) -> Vec<String> {
    let before = parent.to_toml().unwrap_or_default();
    let mut lines = Vec::new();
    for (number, candidate) in (1..).zip(proposed) {
        let id = candidate.id.as_deref().unwrap_or_default();
        let status = match candidate.status {
            Novelty::New => format!("new, {id}"),
            Novelty::Duplicate => format!("duplicate of {id}"),
            Novelty::Invalid => "invalid".into(),
        };
        lines.push(labelled(&format!("{number} ({status})"), &candidate.reason));
        lines.extend(candidate.problem.iter().map(|problem| format!("      {}", problem.replace('\n', " "))));
        if let Some(after) = candidate.spec.as_ref().and_then(|spec| spec.to_toml().ok()) {
            let diff = similar::TextDiff::from_lines(&before, &after);
            let changes = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
            let written = changes.filter(|change| !change.value().trim().is_empty());
            lines.extend(written.map(|change| format!("      {} {}", change.tag(), change.value().trim_end())));
        }
    }
    lines
}
