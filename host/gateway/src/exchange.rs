//! Stored calls read back: their whole requests, and what each added to its conversation.

use crate::body::Body;
use crate::call::Call;
use crate::chat::{Message, Reply, Role};
use crate::middleware::Source;
use std::collections::{BTreeMap, HashMap};

/// One call, as a reader of the conversation meets it.
#[derive(Clone)]
pub struct Exchange {
    /// The model's identity.
    pub model: String,
    /// What the model had not seen or written before.
    pub sent: Vec<Message>,
    pub reply: Reply,
}

impl Exchange {
    /// How many of the next `commands` of a trace the reply asked for: its one block, or one for each tool call.
    pub fn count_asked<'a>(&self, commands: impl Iterator<Item = &'a str>) -> usize {
        let is_asked = |command: &&str| {
            // A trace cuts the middle out of a long one.
            let start = command.trim().split("[... ").next().unwrap_or_default();
            let mut arguments = self.reply.tool_calls.iter().filter_map(|call| call.arguments["command"].as_str());
            self.reply.text.contains(start) || arguments.any(|own| own.contains(start))
        };
        commands.take(self.reply.tool_calls.len().max(1)).take_while(is_asked).count()
    }
}

/// The request of each of `calls`, by key. They must include those that they refer to.
pub(crate) fn unpack(calls: &BTreeMap<String, Call>) -> HashMap<&str, Body> {
    let mut bodies: HashMap<&str, Body> = HashMap::new();
    for call in calls.values() {
        let chain = std::iter::successors(Some(call), |call| calls.get(call.packed.after.as_ref()?));
        // A damaged file may refer in a circle.
        let pending = chain.take_while(|call| !bodies.contains_key(call.key.as_str())).take(calls.len());
        for call in pending.collect::<Vec<_>>().into_iter().rev() {
            let base = call.packed.after.as_deref().and_then(|key| bodies.get(key));
            bodies.insert(&call.key, Body::unpack(&call.packed, base.unwrap_or(&Body::default())));
        }
    }
    bodies
}

/// The requests of the calls with the keys `wanted`, for middleware to be tried on.
pub fn sources<'a>(
    calls: &BTreeMap<String, Call>,
    wanted: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<String, Source> {
    let bodies = unpack(calls);
    let source = |call: &Call| (call.key.clone(), Source::recorded(call.api, bodies[call.key.as_str()].clone()));
    wanted.into_iter().filter_map(|key| calls.get(key)).map(source).collect()
}

/// The calls with the keys `wanted`, which are in the order that they were made.
pub fn exchanges<'a>(
    calls: &BTreeMap<String, Call>,
    wanted: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<String, Exchange> {
    let (bodies, mut previous) = (unpack(calls), None);
    let exchange = |call: &'_ Call| {
        let body = &bodies[call.key.as_str()];
        // Format 1 stored every request whole.
        let base = call.packed.after.as_deref().and_then(|key| bodies.get(key)).or(previous.replace(body));
        let sent = match base.filter(|base| body.turn() > 0 && body.continues(base)) {
            Some(base) => {
                let news = call.messages(body.since(base)).into_iter();
                news.filter(|message| message.role != Role::Assistant).collect()
            }
            None => call.messages(body.to_value()),
        };
        (call.key.clone(), Exchange { model: call.model.clone(), sent, reply: call.reply.clone() })
    };
    wanted.into_iter().filter_map(|key| calls.get(key)).map(exchange).collect()
}
