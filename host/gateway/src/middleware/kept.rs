//! All that is remembered of a conversation between its calls.

use super::items::Item;
use crate::chat::Role;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    pub edits: Edits,
    /// Each middleware's own, as JSON, by its position in the node's list.
    pub states: BTreeMap<usize, String>,
    /// The model that wrote each step, by the first step of each stretch.
    pub authors: BTreeMap<u32, String>,
    /// A tool call of another conversation began this one.
    pub is_subagent: bool,
    /// The step before which a middleware is not asked again, by its position.
    pub rests: BTreeMap<usize, u32>,
    /// The provider has read some of it from its cache.
    pub was_cached: bool,
    pub usd: f64,
    pub tokens: u64,
    pub last: Option<Last>,
}

/// Of the latest call.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Last {
    /// In characters: as it was sent, and as it came.
    pub size: usize,
    pub plain_size: usize,
    /// As the provider counted what was sent.
    pub tokens: u64,
}

/// The edits that stick.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    /// By the item's [`Place`].
    pub texts: BTreeMap<Place, Replaced>,
    /// The steps whose reasoning is left out.
    pub forgotten: BTreeSet<u32>,
    pub notes: Vec<Note>,
    /// The steps up to this one are left out, and a note stands for them.
    pub summarized: u32,
    pub hidden: BTreeSet<String>,
    pub detours: Vec<Detour>,
    /// Messages go without an effort of their own, which would override the one that an edit sets.
    pub has_one_effort: bool,
    /// For each Chat model that has said so: whether a turn whose reasoning is left out must have a blank in its place.
    pub blanks: BTreeMap<String, bool>,
}

/// An item's step, and its index among that step's items. Reasoning does not count, since agents drop their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(u64);

impl Place {
    pub fn new(step: u32, index: u32) -> Self {
        Self(u64::from(step) << 32 | u64::from(index))
    }

    pub fn step(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// A new text, as what it keeps of both ends of the old one and what it has between them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    /// From the old text's digest. An agent may put another text in the same place.
    of: u32,
    /// In bytes.
    head: usize,
    middle: String,
    tail: usize,
    pub drops_media: bool,
}

impl Replaced {
    pub fn new(item: &Item, text: &str, drops_media: bool) -> Self {
        let same = |(old, new): &(u8, u8)| old == new;
        let head = text.floor_char_boundary(item.text.bytes().zip(text.bytes()).take_while(same).count());
        let tail = item.text[head..].bytes().rev().zip(text[head..].bytes().rev()).take_while(same).count();
        let end = text.ceil_char_boundary(text.len() - tail);
        Self { of: tag(item), head, middle: text[head..end].into(), tail: text.len() - end, drops_media }
    }

    /// The new text of `item`, if it is the one that was edited.
    pub fn text(&self, item: &Item) -> Option<String> {
        let old = Some(&item.text).filter(|_| self.of == tag(item))?;
        Some([old.get(..self.head)?, &self.middle, old.get(old.len().checked_sub(self.tail)?..)?].concat())
    }
}

fn tag(item: &Item) -> u32 {
    u32::from_le_bytes([item.digest[0], item.digest[1], item.digest[2], item.digest[3]])
}

/// Text that middleware added: to the system text, or as the user's at the end of a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub role: Role,
    pub step: u32,
    pub text: String,
    /// As it was added, if it has been replaced since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_text: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_summary: bool,
}

/// A reply that the agent never got, with middleware's answer to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detour {
    /// How many of the agent's own steps come before it.
    pub after: u32,
    pub entries: Vec<Value>,
}
