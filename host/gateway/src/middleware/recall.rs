//! Finds what was kept of a conversation, by a digest of the conversation itself.
//!
//! The exact digest has the opening, each reply's first call or words, and the results. It leaves out cache marks,
//! reasoning, and the reminders that follow a step's results. Some agents also put the time in their system text, or
//! shorten their old results. So a second digest has only the user's opening and the replies, and leads to the first.

use super::conversation::Conversation;
use super::items::{Item, Kind};
use super::kept::Kept;
use crate::chat::{Reply, Role};
use crate::memory::{Key, Memory};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What the digest of a conversation is followed by, for the edits that hold whatever its reply is.
const ANY_REPLY: &str = "any reply";
/// A shorter argument of a tool call is not taken for the task of a subagent.
const SHORTEST_TASK: usize = 16;
/// The arguments by which agents give a subagent its task.
const TASK_ARGUMENTS: [&str; 5] = ["prompt", "message", "task", "instructions", "input"];

#[derive(Clone, Copy)]
struct Digests {
    exact: Key,
    loose: Key,
}

/// What a reply is known by.
#[derive(Clone, Copy)]
struct Mark {
    /// Its first call's id, or else its words, however the agent has joined or trimmed them.
    short: Key,
    /// With that call's arguments, since some servers count their ids from 1 in each conversation.
    full: Key,
}

impl Mark {
    fn new<'a>(call: Option<(&str, [u8; 32])>, texts: impl Iterator<Item = &'a str>) -> Self {
        let words = || Key::of("text").then(String::from_iter(texts.flat_map(str::split_whitespace)));
        let short = call.map_or_else(words, |(id, _)| Key::of("call").then(id));
        Self { short, full: call.map_or(short, |(_, arguments)| short.then(arguments)) }
    }
}

impl Digests {
    fn then(self, reply: Mark) -> Self {
        Self { exact: self.exact.then(reply.short.0), loose: self.loose.then(reply.full.0) }
    }
}

/// What is kept by a reply alone, for a conversation that neither digest finds.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    /// The call before this one was not found either, so its agent rewrites it all the time.
    pub is_adrift: bool,
    /// Middleware has answered one of its replies, and no longer knows.
    pub was_answered: bool,
}

pub struct Recall {
    memory: Arc<dyn Memory>,
    root: Key,
    now: Digests,
    /// The memory had the call before this one, so every earlier edit is known.
    pub is_known: bool,
    pub trail: Trail,
}

impl Recall {
    /// With what was kept at the latest of the conversation's steps that the memory has.
    pub fn find(conversation: &Conversation, memory: Arc<dyn Memory>, root: Key) -> (Self, Kept) {
        let (replies, now) = digests(conversation, root);
        let mut recall = Self { memory, root, now, is_known: replies.is_empty(), trail: Trail::default() };
        let found = replies.iter().rev().enumerate().find_map(|(back, (before, reply))| {
            let after = before.then(*reply);
            let kept = recall.read(after.exact).or_else(|| recall.read(Key(recall.read(after.loose)?)));
            Some((kept.or_else(|| recall.read(before.exact.then(ANY_REPLY)))?, back))
        });
        recall.is_known |= found.as_ref().is_some_and(|(_, back)| *back == 0);
        if let Some((_, latest)) = replies.last().filter(|_| !recall.is_known) {
            recall.trail = recall.read(root.then(latest.full.0)).unwrap_or_default();
        }
        let kept = found.map(|(kept, _)| kept).unwrap_or_else(|| {
            let mut opening = conversation.items().take_while(|item| item.role != Role::Assistant);
            let is_subagent =
                opening.any(|item| item.role == Role::User && recall.read(recall.task(item)) == Some(true));
            Kept { is_subagent, ..Kept::default() }
        });
        (recall, kept)
    }

    /// For whatever reply the agent goes on from, as from one that it cut short.
    pub fn keep_for_any(&self, kept: &Kept) {
        self.write(self.now.exact.then(ANY_REPLY), kept);
    }

    /// `has_answered` is whether another reply was kept from the agent on the way to this one.
    pub fn keep(&self, kept: &Kept, reply: &Reply, has_answered: bool) {
        let call = reply.tool_calls.first();
        let call =
            call.map(|call| (call.id.as_str(), Item::new(Role::Assistant, Kind::Call, &call.argument_text()).digest));
        let mark = Mark::new(call, [reply.text.as_str()].into_iter());
        let after = self.now.then(mark);
        self.write(after.exact, kept);
        self.write(after.loose, &after.exact.0);
        let trail = Trail { is_adrift: !self.is_known, was_answered: has_answered || self.trail.was_answered };
        if trail != Trail::default() {
            self.write(self.root.then(mark.full.0), &trail);
        }
        let arguments = reply.tool_calls.iter().flat_map(|call| TASK_ARGUMENTS.map(|name| &call.arguments[name]));
        for task in arguments.filter_map(|task| task.as_str()).filter(|task| task.len() >= SHORTEST_TASK) {
            self.write(self.task(&Item::new(Role::User, Kind::Message, task)), &true);
        }
    }

    /// What a conversation that opens with `item` is known by, if a tool call asked for it.
    fn task(&self, item: &Item) -> Key {
        self.root.then("task").then(item.digest)
    }

    fn read<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_slice(&self.memory.get(key)?).ok()
    }

    fn write(&self, key: Key, value: &impl Serialize) {
        self.memory.put(key, serde_json::to_vec(value).expect("it is plain data"));
    }
}

/// Each reply with the digests of all before it, and those of the whole.
fn digests(conversation: &Conversation, root: Key) -> (Vec<(Digests, Mark)>, Digests) {
    let (mut replies, mut now) = (Vec::new(), Digests { exact: root.then("exact"), loose: root.then("loose") });
    for entries in conversation.steps() {
        let (is_opening, items) =
            (entries[0].step == 0, || entries.iter().flat_map(|it| &it.items).map(|(_, item)| item));
        if !is_opening {
            let call = items().find(|item| item.kind == Kind::Call).map(|call| (call.call_id.as_str(), call.digest));
            let said = items().filter(|item| (item.role, item.kind) == (Role::Assistant, Kind::Message));
            let reply = Mark::new(call, said.map(|item| &*item.text));
            replies.push((now, reply));
            now = now.then(reply);
        }
        for (at, item) in items().filter(|item| item.role != Role::Assistant).enumerate() {
            if is_opening || at == 0 || item.role == Role::Tool {
                now.exact = now.exact.then(item.digest);
            }
            if is_opening && item.role == Role::User {
                now.loose = now.loose.then(item.digest);
            }
        }
    }
    (replies, now)
}
