//! The reasoning behind translated replies, which their provider wants back and their agent never sees.

use crate::chat::{Message, Reply, Role, Thoughts};
use crate::memory::{Key, Memory, Recent};
use harnest_base::text::digest;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Clones share what they keep.
#[derive(Clone, Default)]
pub struct KeptThoughts(Arc<Recent>);

impl KeptThoughts {
    /// Each by its call's id or, without one, by the digest of its reply's text.
    pub fn keep(&self, reply: &Reply) {
        let of_calls = reply.tool_calls.iter().filter_map(|call| Some((call.id.clone(), call.thoughts.as_ref()?)));
        for (name, thoughts) in of_calls.chain(reply.thoughts.as_ref().map(|own| (digest(&reply.text), own))) {
            self.0.put(key(&name), serde_json::to_vec(thoughts).expect("it is plain data"));
        }
    }

    /// Not those that `forgotten` names.
    pub(super) fn put_back(&self, message: &mut Message, forgotten: &BTreeSet<String>) {
        let find = |name: &String| -> Option<Thoughts> {
            serde_json::from_slice(&self.0.get(key(Some(name).filter(|name| !forgotten.contains(*name))?))?).ok()
        };
        message.tool_calls.iter_mut().for_each(|call| call.thoughts = find(&call.id));
        if message.role == Role::Assistant && message.tool_calls.is_empty() {
            message.thoughts = find(&digest(&message.content));
        }
    }
}

fn key(name: &str) -> Key {
    Key::of("thoughts").then(name)
}
