//! What the moves know of the built-in middleware: where each goes in a node's list, and when it can fire.
//!
//! Of any other they know only its description, so it may fire on any node that calls a model.

use harnest_plugin::{Candidate, ConversationEvidence, Kind, Need, Spec, SpecMiddleware, SpecNode, Subject, Value};

pub const BRIEF: &str = "brief";
pub const CLIP: &str = "clip";
pub const CONFIRM: &str = "confirm";
pub const HIDE_TOOLS: &str = "hide-tools";
pub const MASK: &str = "mask";
pub const PROMPT_CACHE: &str = "prompt-cache";
pub const ROUTE: &str = "route";
pub const SUMMARIZE: &str = "summarize";
pub const UNLOOP: &str = "unloop";
const OTHER: &str = "";

/// Each sees what those before it did. So the model is chosen before anything reads its prices, results are read
/// before they are masked, and the cache is marked on the request as it is sent.
const ORDER: [&str; 10] = [ROUTE, HIDE_TOOLS, BRIEF, UNLOOP, CLIP, MASK, SUMMARIZE, OTHER, CONFIRM, PROMPT_CACHE];
const WITHOUT_HISTORY: [&str; 3] = [BRIEF, HIDE_TOOLS, PROMPT_CACHE];

// What the built-ins wait for, unless their settings say otherwise.
const LEAST_BLOCK: u64 = 5;
const SUMMARY_TOKENS: u64 = 30_000;
const CLIP_NOTE: u64 = 40;

pub fn is_built_in(uses: &str) -> bool {
    ORDER.contains(&uses)
}

/// Puts `new` in the place of the node's middleware of the same plugin, or else where it belongs in the list.
pub fn put(spec: &mut Spec, id: &str, new: SpecMiddleware) {
    let Some(list) = spec.node_mut(id).map(|node| &mut node.middleware) else { return };
    let rank = |uses: &str| ORDER.iter().position(|known| *known == if is_built_in(uses) { uses } else { OTHER });
    match list.iter().position(|own| own.uses == new.uses) {
        Some(index) => list[index] = new,
        None => list.insert(list.iter().position(|own| rank(&own.uses) > rank(&new.uses)).unwrap_or(list.len()), new),
    }
}

/// The spec with `new` on `node`, if the study has that plugin and it can fire there.
pub fn offer(subject: &Subject, node: &SpecNode, new: SpecMiddleware, reason: String) -> Option<Candidate> {
    subject.catalog.get(Kind::Middleware, &new.uses)?;
    let is_new = !node.middleware.contains(&new);
    (is_new && can_fire(subject, node, &new)).then(|| subject.edit(reason, |spec| put(spec, &node.id, new)))
}

/// Whether it would have done something in one of the node's conversations, as they were.
fn can_fire(subject: &Subject, node: &SpecNode, middleware: &SpecMiddleware) -> bool {
    let uses = middleware.uses.as_str();
    let Some(seen) = subject.observed(node).conversation.filter(|_| subject.needs(node, Need::Model)) else {
        return false;
    };
    // The catalog does not say whether another's works without history.
    if seen.stored_history && !WITHOUT_HISTORY.contains(&uses) {
        return false;
    }
    let number = |key: &str| subject.middleware_setting(middleware, key).and_then(Value::as_u64);
    let old_steps = u64::from(seen.steps).saturating_sub(number("keep").unwrap_or(0));
    let mends_overflow = seen.overflows > 0 && seen.steps > 0;
    match uses {
        MASK => mends_overflow || old_steps >= number("every").unwrap_or(LEAST_BLOCK),
        SUMMARIZE => {
            mends_overflow || (old_steps >= LEAST_BLOCK && seen.tokens > number("above").unwrap_or(SUMMARY_TOKENS))
        }
        CLIP => seen.longest_result as u64 > number("max").unwrap_or(0).saturating_add(CLIP_NOTE),
        UNLOOP => u64::from(seen.repeats) >= number("after").unwrap_or(0),
        CONFIRM => seen.done,
        PROMPT_CACHE => seen.unmarked && (seen.steps > 0 || !seen.tools.is_empty()),
        ROUTE => routes(middleware, number("first").unwrap_or(0), &seen),
        _ => true,
    }
}

/// Whether each kind of step for which it chooses comes up.
fn routes(route: &SpecMiddleware, first: u64, seen: &ConversationEvidence) -> bool {
    let chooses = |kind: &str| route.with.keys().any(|key| key.starts_with(kind));
    let has_later_steps = u64::from(seen.steps) >= first;
    match (chooses("first_"), chooses("failure_")) {
        (true, _) => has_later_steps,
        (false, true) => has_later_steps && seen.failed_results > 0,
        (false, false) => true,
    }
}

/// False only if the node's calls were observed, and it did nothing to them.
pub fn has_fired(subject: &Subject, node: &SpecNode, middleware: &SpecMiddleware) -> bool {
    let name = subject.catalog.get(Kind::Middleware, &middleware.uses).map_or(&middleware.uses, |entry| &entry.name);
    subject.observed(node).conversation.is_none_or(|seen| seen.fired.contains(name))
}

/// Whether a trial could go another way with `new`, which differs from `old` in the setting `key`.
pub fn would_differ(
    subject: &Subject,
    node: &SpecNode,
    (old, new): (&SpecMiddleware, &SpecMiddleware),
    key: &str,
) -> bool {
    let matters = match (new.uses.as_str(), key) {
        (MASK, "reasoning") => subject.observed(node).conversation.is_none_or(|seen| seen.reasons),
        (ROUTE, "first") => new.with.keys().any(|key| key.starts_with("first_") || key.starts_with("failure_")),
        _ => true,
    };
    matters && (has_fired(subject, node, old) || can_fire(subject, node, new))
}
