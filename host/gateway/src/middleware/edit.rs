//! The edits that middleware gives, and what each does to a draft.

use super::conversation::Spot;
use super::draft::Draft;
use super::items::{Item, Kind};
use super::kept::{Note, Replaced};
use super::view::View;
use crate::chat::{Effort, Role};
use serde::Deserialize;
use std::collections::BTreeMap;

/// An `item` is an index into the view that the middleware was given.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Edit {
    Replace { item: usize, text: String },
    DropMedia { item: usize },
    DropReasoning { step: u32 },
    Summary { through: u32, text: String },
    Note { text: String },
    System { text: String },
    HideTool { name: String },
    MarkCache { item: usize },
    Model { name: String },
    Effort { level: Effort },
}

impl Edit {
    fn check(&self, view: &View) -> Result<(), String> {
        let has = view.items.len();
        match self {
            Self::Replace { item, .. } | Self::DropMedia { item } | Self::MarkCache { item } if *item >= has => {
                Err(format!("it edits item {item}, and the view has {has} (they count from 0)"))
            }
            Self::Replace { item, .. } if !matches!(view.items[*item].kind, Kind::Message | Kind::Result) => {
                Err(format!("it replaces the text of item {item}, and only a message or a result can take another"))
            }
            Self::DropReasoning { step } | Self::Summary { through: step, .. } if !(1..=view.step).contains(step) => {
                Err(format!("it edits step {step}, and the model has made {} (they count from 1)", view.step))
            }
            Self::Summary { text, .. } | Self::Note { text } | Self::System { text } if text.trim().is_empty() => {
                Err("it adds a text that is empty".into())
            }
            _ => Ok(()),
        }
    }
}

impl Draft {
    /// Applies all of `edits`, which were made on `view`, or none. Gives what changed in words, which may be nothing.
    pub fn apply(&mut self, view: &View, edits: Vec<Edit>) -> Result<String, String> {
        edits.iter().try_for_each(|edit| edit.check(view))?;
        let (mut counts, mut settings) = (BTreeMap::<&str, usize>::new(), Vec::new());
        let forgotten = self.kept.edits.forgotten.clone();
        // A summary removes notes, and so would move those that the view points to.
        let (summaries, others): (Vec<_>, Vec<_>) =
            edits.into_iter().partition(|it| matches!(it, Edit::Summary { .. }));
        for edit in others.into_iter().chain(summaries) {
            let (what, changed) = match edit {
                Edit::Replace { item, text } => ("texts replaced", self.replace(view.items[item].spot, Some(&text))),
                Edit::DropMedia { item } => ("items without their media", self.replace(view.items[item].spot, None)),
                Edit::DropReasoning { step } => ("steps without reasoning", self.kept.edits.forgotten.insert(step)),
                Edit::Note { text } => ("notes added", self.add_note(Role::User, text)),
                Edit::System { text } => ("system texts added", self.add_note(Role::System, text)),
                Edit::HideTool { name } => ("tools hidden", self.hide(name)),
                Edit::MarkCache { item } => ("cache marks", self.mark(view.items[item].spot)),
                Edit::Summary { through, text } => {
                    settings.extend(self.summarize(through, text).then(|| format!("steps 1 to {through} summed up")));
                    continue;
                }
                Edit::Model { name } => {
                    settings.extend((!self.is_pinned && name != self.alias).then(|| format!("model: {name}")));
                    self.alias = if self.is_pinned { std::mem::take(&mut self.alias) } else { name };
                    continue;
                }
                Edit::Effort { level } => {
                    self.set_effort(level);
                    settings.extend(self.effort.map(|level| format!("effort: {level:?}").to_lowercase()));
                    continue;
                }
            };
            *counts.entry(what).or_default() += usize::from(changed);
        }
        if let Some(first) = self.kept.edits.forgotten.difference(&forgotten).next() {
            self.close_gaps(*first);
        }
        let counts = counts.into_iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}"));
        Ok(Vec::from_iter(counts.chain(settings)).join(", "))
    }

    /// Without a text, it drops the item's media.
    fn replace(&mut self, spot: Spot, text: Option<&str>) -> bool {
        let (changed, breaks_from) = match (spot, text) {
            (Spot::Note(_), None) => return false,
            (Spot::Note(index), Some(text)) => {
                let note = &mut self.kept.edits.notes[index];
                let old = std::mem::replace(&mut note.text, text.into());
                note.first_text.get_or_insert_with(|| old.clone());
                (old != text, note.step + 1)
            }
            (Spot::Item { entry, index }, _) => {
                let (place, item) = &self.conversation.entries[entry].items[index];
                let earlier =
                    self.kept.edits.texts.get(place).and_then(|edit| Some((edit.text(item)?, edit.drops_media)));
                let (old, dropped) = earlier.unwrap_or_else(|| (item.text.to_string(), false));
                let new = (text.unwrap_or(&old), dropped || (text.is_none() && item.media > 0));
                if new == (old.as_str(), dropped) {
                    return false;
                }
                self.kept.edits.texts.insert(*place, Replaced::new(item, new.0, new.1));
                (true, place.step() + u32::from(item.role != Role::Assistant))
            }
        };
        changed && self.break_reasoning(breaks_from)
    }

    fn add_note(&mut self, role: Role, text: String) -> bool {
        let step = if role == Role::System { 0 } else { self.conversation.step() };
        let is_there =
            |note: &Note| (note.role, note.step, note.first_text.as_ref().unwrap_or(&note.text)) == (role, step, &text);
        // A request that ends on the assistant's words has the model go on from them.
        let is_prefilled = self.conversation.entries.last().is_some_and(|last| last.role == Role::Assistant);
        if self.kept.edits.notes.iter().any(is_there) || (is_prefilled && role == Role::User) {
            return false;
        }
        let step = if role == Role::User && step <= self.kept.edits.summarized { 0 } else { step };
        self.kept.edits.notes.push(Note { role, step, text, first_text: None, is_summary: false });
        self.break_reasoning(if role == Role::System { 1 } else { self.conversation.step() + 1 })
    }

    fn summarize(&mut self, through: u32, text: String) -> bool {
        let edits = &mut self.kept.edits;
        if through <= edits.summarized {
            return false;
        }
        edits.summarized = through;
        edits.texts.retain(|place, _| !(1..=through).contains(&place.step()));
        edits.notes.retain(|note| !note.is_summary && !(1..=through).contains(&note.step));
        edits.notes.push(Note { role: Role::User, step: 0, text, first_text: None, is_summary: true });
        self.break_reasoning(1)
    }

    fn hide(&mut self, name: String) -> bool {
        let is_offered = self.conversation.tools.iter().any(|(own, _)| *own == name);
        is_offered && self.kept.edits.hidden.insert(name) && self.break_reasoning(1)
    }

    fn set_effort(&mut self, level: Effort) {
        self.effort = Some(level).filter(|_| !self.is_pinned);
        let is_overridden = self.source.body.values("messages").any(|it| !it["output_config"]["effort"].is_null());
        if self.effort.is_some() && is_overridden && !std::mem::replace(&mut self.kept.edits.has_one_effort, true) {
            self.break_reasoning(1);
        }
    }

    fn mark(&mut self, spot: Spot) -> bool {
        let is_new = self.takes_marks() && !self.marks.contains(&spot);
        self.marks.extend(is_new.then_some(spot));
        is_new
    }

    /// Something has changed before the step `from`. Always true, for the callers that say whether it has.
    fn break_reasoning(&mut self, from: u32) -> bool {
        let steps = from.max(1)..=self.conversation.step();
        let bound = Vec::from_iter(steps.filter(|step| self.is_bound(*step)));
        self.kept.edits.forgotten.extend(bound);
        true
    }

    /// Bound reasoning may go from the start or from the end. What follows a gap at `dropped` or later must go too.
    fn close_gaps(&mut self, dropped: u32) {
        let (mut has_kept, edits) = (false, &self.kept.edits);
        let is_reasoning = |item: &Item| item.kind == Kind::Reasoning;
        // Where calls are translated, the agent never sees the reasoning, and any step may have some.
        let is_hidden = !self.conversation.items().any(is_reasoning);
        let gap = self.conversation.steps().skip_while(|step| step[0].step <= edits.summarized).find(|entries| {
            let step = entries[0].step;
            let said = || {
                entries
                    .iter()
                    .flat_map(|entry| &entry.items)
                    .map(|(_, item)| item)
                    .filter(|item| item.role == Role::Assistant)
            };
            let is_gone = edits.forgotten.contains(&step);
            // A turn of nothing but reasoning goes with it, which changes what the later ones are bound to.
            let vanishes = said().all(is_reasoning);
            let is_gap = is_gone && step >= dropped && (has_kept || vanishes);
            has_kept |= !is_gone && self.is_bound(step) && (is_hidden || said().any(is_reasoning));
            is_gap
        });
        if let Some(step) = gap.map(|entries| entries[0].step) {
            self.break_reasoning(step);
        }
    }
}
