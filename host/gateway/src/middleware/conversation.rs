//! A request's conversation as numbered steps.
//!
//! Step 0 is the opening. Each later step is one reply of the model's, with the results and messages that follow it.

use super::items::{Item, Kind, exit_code, read_entry, read_system, tool_name};
use super::kept::{Detour, Place};
use super::source::{Dialect, Source};
use crate::api::all_tools;
use crate::api::json::items;
use crate::chat::Role;
use serde_json::Value;
use std::collections::HashMap;

#[derive(Clone)]
pub enum Origin {
    /// The system text beside the conversation.
    System,
    /// The request's entry with this index.
    Agent(usize),
    Added(Value),
}

#[derive(Clone)]
pub struct Entry {
    pub origin: Origin,
    pub role: Role,
    pub step: u32,
    /// Reasoning has the place of the item after it.
    pub items: Vec<(Place, Item)>,
}

#[derive(Clone)]
pub struct Conversation {
    dialect: Dialect,
    pub entries: Vec<Entry>,
    /// Each with the size of its declaration.
    pub tools: Vec<(String, usize)>,
    /// Tools are declared or called.
    pub has_tools: bool,
}

/// Where in a draft an item of a view is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spot {
    Item { entry: usize, index: usize },
    Note(usize),
}

impl Conversation {
    pub fn read(Source { dialect, body, .. }: &Source) -> Self {
        let system = dialect.system_field().map(|name| read_system(body.values(name)));
        let mut entries = Vec::from_iter(system.map(|items| entry(Origin::System, (Role::System, items))));
        let own = body.values(dialect.conversation_field()).enumerate();
        entries.extend(own.map(|(index, value)| entry(Origin::Agent(index), read_entry(*dialect, value))));

        let added = body.values("input").filter(|item| item["type"] == "additional_tools").map(|item| &item["tools"]);
        let declared = body.values("tools").chain(added.flat_map(items));
        let tools: Vec<_> = declared.flat_map(named_tools).collect();
        let calls = entries.iter().flat_map(|entry| &entry.items).any(|(_, item)| item.kind == Kind::Call);
        let mut conversation = Self { dialect: *dialect, has_tools: calls || !tools.is_empty(), entries, tools };
        conversation.number();
        conversation
    }

    /// The number of its latest step.
    pub fn step(&self) -> u32 {
        self.entries.last().map_or(0, |entry| entry.step)
    }

    pub fn items(&self) -> impl DoubleEndedIterator<Item = &Item> {
        self.entries.iter().flat_map(|entry| &entry.items).map(|(_, item)| item)
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &[Entry]> {
        self.entries.chunk_by(|a, b| a.step == b.step)
    }

    /// With the turns that the agent never saw.
    pub fn with_detours(&self, detours: &[Detour]) -> Self {
        let mut entries = Vec::new();
        for own in self.steps() {
            entries.extend_from_slice(own);
            let added = detours.iter().filter(|detour| detour.after == own[0].step).flat_map(|detour| &detour.entries);
            entries.extend(added.map(|value| entry(Origin::Added(value.clone()), read_entry(self.dialect, value))));
        }
        let mut conversation = Self { entries, tools: self.tools.clone(), ..*self };
        conversation.number();
        conversation
    }

    /// Gives the entries their steps, the items their places, and the results their tools.
    fn number(&mut self) {
        let (mut step, mut index, mut last_role) = (0, 0, Role::User);
        let mut tools: HashMap<String, String> = HashMap::new();
        for entry in &mut self.entries {
            if entry.role == Role::Assistant && last_role != Role::Assistant {
                (step, index) = (step + 1, 0);
                tools.clear();
            }
            // An agent without tools has the model write its commands, and answers as the user.
            let answers = !self.has_tools && (last_role, entry.role) == (Role::Assistant, Role::User);
            if let Some((_, item)) = entry.items.first_mut().filter(|_| answers)
                && item.kind == Kind::Message
                && matches!(entry.origin, Origin::Agent(_))
            {
                (item.kind, item.failed) = (Kind::Result, exit_code(&item.text, false) != 0);
            }
            (entry.step, last_role) = (step, entry.role);
            for (place, item) in &mut entry.items {
                *place = Place::new(step, index);
                index += u32::from(item.kind != Kind::Reasoning);
                match item.kind {
                    Kind::Call => drop(tools.insert(item.call_id.clone(), item.tool.clone())),
                    Kind::Result => item.tool = tools.get(&item.call_id).cloned().unwrap_or_default(),
                    _ => {}
                }
            }
        }
    }
}

fn entry(origin: Origin, (role, items): (Role, Vec<Item>)) -> Entry {
    Entry { origin, role, step: 0, items: items.into_iter().map(|item| (Place::new(0, 0), item)).collect() }
}

/// One tool, or those of a namespace. A tool with no name cannot be named in an edit, and is left out.
fn named_tools(declared: &Value) -> Vec<(String, usize)> {
    let named = |(space, tool): (&str, &Value)| Some((tool_name(space, tool)?, tool.to_string().len()));
    all_tools(std::iter::once(declared)).filter_map(named).collect()
}
