//! Moves that were built for the interface 1.0.0, which had no middleware.

use crate::plugin::Plugin;
use crate::spec::Spec;
use serde_json::Value;

pub(super) fn is_old(mover: &Plugin) -> bool {
    mover.interface().starts_with("1.0.")
}

/// Such a move may take each entry for a node or a policy.
pub(super) fn without_middleware(catalog: &Value) -> Value {
    catalog.as_array().into_iter().flatten().filter(|entry| entry["kind"] != "middleware").cloned().collect()
}

/// The SDKs keep the keys that they do not know, but a move that writes its nodes anew loses them, and cannot mean to.
pub(super) fn restore_middleware(spec: &mut Spec, parent: &Spec) {
    for node in spec.nodes.iter_mut().filter(|node| node.middleware.is_empty()) {
        if let Some(old) = parent.nodes.iter().find(|old| old.id == node.id && old.uses == node.uses) {
            node.middleware.clone_from(&old.middleware);
        }
    }
}
