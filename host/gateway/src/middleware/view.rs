//! What middleware is shown: a conversation as its edits have left it, and a reply.

use super::conversation::{Entry, Origin, Spot};
use super::draft::{Cache, Draft};
use super::items::{Item, Kind};
use super::kept::Note;
use crate::chat::{Reply, Role};

use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;

/// About as many characters of text as an image costs.
const MEDIA_SIZE: usize = 4_000;
/// Until the provider has counted a request of this conversation.
const CHARACTERS_A_TOKEN: f64 = 4.0;

/// Its JSON is a contract with plugins, so fields are only ever added.
#[derive(Debug, Clone, Serialize)]
pub struct View {
    pub step: u32,
    pub main: bool,
    pub model: String,
    pub prices: Option<Prices>,
    pub cache: Cache,
    pub was_cached: bool,
    pub adrift: bool,
    pub tokens: u64,
    pub spent: Value,
    pub overflows: u32,
    pub tools: Vec<ToolView>,
    pub items: Vec<ItemView>,
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Prices {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolView {
    pub name: String,
    pub size: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct ItemView {
    pub role: Role,
    pub kind: Kind,
    pub step: u32,
    pub size: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    tool: String,
    #[serde(skip_serializing_if = "is_default")]
    pub media: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(skip_serializing_if = "is_default")]
    edited: bool,
    #[serde(skip_serializing_if = "is_default")]
    added: bool,
    #[serde(skip)]
    pub text: Arc<str>,
    #[serde(skip)]
    pub(super) spot: Spot,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ItemView {
    fn new(item: &Item, step: u32, spot: Spot) -> Self {
        let Item { role, kind, size, media, failed, .. } = *item;
        let (tool, text) = (item.tool.clone(), item.text.clone());
        Self { role, kind, step, size, tool, media, failed, edited: false, added: false, text, spot }
    }

    /// With its media, in characters.
    pub(super) fn weight(&self) -> usize {
        self.size + self.media * MEDIA_SIZE
    }
}

impl View {
    /// Of the whole request, in characters.
    pub(super) fn size(&self) -> usize {
        self.tools.iter().map(|tool| tool.size).chain(self.items.iter().map(ItemView::weight)).sum()
    }
}

impl Draft {
    pub fn view(&self) -> View {
        let edits = &self.kept.edits;
        let notes = |role: Role, step: u32| {
            let own = edits.notes.iter().enumerate().filter(move |(_, note)| (note.role, note.step) == (role, step));
            own.map(|(index, note)| note_view(index, note))
        };
        let mut items = Vec::new();
        let (mut has_system, entries) = (false, &self.conversation.entries);
        for (at, entry) in entries.iter().enumerate() {
            if entry.role != Role::System && !std::mem::replace(&mut has_system, true) {
                items.extend(notes(Role::System, 0));
            }
            if !self.is_summarized(entry.step) || entry.role == Role::System {
                items.extend(self.entry_view(at, entry));
            }
            if entries.get(at + 1).is_none_or(|next| next.step != entry.step) {
                items.extend(notes(Role::User, entry.step));
            }
        }
        let offered = self.conversation.tools.iter().filter(|(name, _)| !edits.hidden.contains(name));
        let mut view = View {
            step: self.conversation.step(),
            main: self.is_main(),
            model: self.alias.clone(),
            prices: self.config().usd_per_million.as_ref().map(|price| Prices {
                input: price.input,
                output: price.output,
                cache_read: price.cache_read.unwrap_or(price.input),
                cache_write: price.cache_write.unwrap_or(price.input),
            }),
            cache: self.cache(!self.marks.is_empty()),
            was_cached: self.kept.was_cached,
            adrift: self.is_adrift(),
            tokens: 0,
            spent: serde_json::json!({ "usd": self.kept.usd, "tokens": self.kept.tokens }),
            overflows: self.overflows,
            tools: offered.map(|(name, size)| ToolView { name: name.clone(), size: *size }).collect(),
            items,
        };
        let counted = self.kept.last.map(|last| last.size.max(1) as f64 / last.tokens.max(1) as f64);
        view.tokens = (view.size() as f64 / counted.unwrap_or(CHARACTERS_A_TOKEN)) as u64;
        view
    }

    fn entry_view<'a>(&'a self, at: usize, entry: &'a Entry) -> impl Iterator<Item = ItemView> + 'a {
        let added = matches!(entry.origin, Origin::Added(_));
        entry.items.iter().enumerate().filter_map(move |(index, (place, item))| {
            let mut view = ItemView { added, ..ItemView::new(item, entry.step, Spot::Item { entry: at, index }) };
            if item.kind == Kind::Reasoning {
                return (!self.lacks_reasoning(entry.step)).then_some(view);
            }
            if let Some((text, drops_media)) = self.replacement(*place, item) {
                (view.size, view.edited) = (text.chars().count(), true);
                (view.text, view.media) = (text.into(), if drops_media { 0 } else { item.media });
            }
            Some(view)
        })
    }

    /// Of the request as its edits leave it, in characters.
    pub fn size(&self) -> usize {
        self.view().size()
    }

    /// Of the request as it came, in characters.
    pub(super) fn plain_size(&self) -> usize {
        let items = self.own.items().map(|item| item.size + item.media * MEDIA_SIZE);
        items.chain(self.own.tools.iter().map(|(_, size)| *size)).sum()
    }

    /// `finish` is the text by which this agent ends its work, if it does not simply stop calling tools.
    pub fn reply_view(&self, reply: &Reply, finish: Option<&str>) -> ReplyView {
        let calls =
            reply.tool_calls.iter().map(|call| CallView { name: call.name.clone(), text: call.argument_text() });
        let calls: Vec<_> = calls.collect();
        let is_fenced = |item: &Item| item.role == Role::Assistant && item.text.contains("```");
        let done = match (finish, self.conversation.has_tools) {
            (Some(finish), true) => calls.iter().any(|call| call.text.contains(finish)),
            (Some(finish), false) => reply.text.contains(finish),
            (None, true) => calls.is_empty() && !reply.malformed && !self.conversation.tools.is_empty(),
            (None, false) => !reply.text.contains("```") && self.conversation.items().any(is_fenced),
        };
        ReplyView { text: reply.text.clone(), calls, done: done && !reply.truncated }
    }
}

fn note_view(index: usize, note: &Note) -> ItemView {
    let view = ItemView::new(&Item::new(note.role, Kind::Message, &note.text), note.step, Spot::Note(index));
    ItemView { added: true, edited: note.first_text.is_some(), ..view }
}

/// A reply that is held back from its agent.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ReplyView {
    pub text: String,
    calls: Vec<CallView>,
    /// The agent would end its work on it.
    pub done: bool,
}

#[derive(Debug, Clone, Serialize)]
struct CallView {
    name: String,
    text: String,
}
