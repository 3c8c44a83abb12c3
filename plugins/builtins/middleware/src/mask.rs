//! `mask`: replaces old results with a stub, in blocks.

use harnest_plugin::{About, Edit, Host, ItemKind, Middleware, Result, Traits, Value, View, settings, text};

use crate::payback::{Cut, weight};

/// Left to itself it masks no fewer steps at once, since even a cache that has no price makes calls faster.
const LEAST_BLOCK: u32 = 5;
/// A shorter result is hardly longer than its stub.
const LEAST_SIZE: usize = 120;

settings! {
    pub struct Mask {
        /// How many of the latest steps stay whole.
        keep: u32 = 10, tune [5, 3, 20];
        /// Also leaves out the reasoning of the steps that it masks.
        reasoning: bool = false, tune [true, false];
        /// Masks each time that this many more steps are old. Without it, whenever the model's prices say that it pays.
        every: Option<u32> = None;
    }
}

impl Middleware for Mask {
    const ABOUT: About = About::new("mask", "Replaces old results with a stub")
        .cures(&["long-history", "context-overflow"])
        .aims_at_cost();

    fn configure(&self) -> Result<Traits> {
        match [("keep", Some(self.keep)), ("every", self.every)].iter().find(|(_, count)| *count == Some(0)) {
            Some((name, _)) => Err(format!("`{name}` must be at least 1")),
            None => Ok(Traits::default()),
        }
    }

    /// Its state is the last step that it has masked.
    fn before_call(&self, host: &Host, view: &View, state: &mut Value) -> Result<Vec<Edit>> {
        let done = state.as_u64().unwrap_or(0) as u32;
        if view.overflows > 0 {
            return Ok(self.make_room(host, view, done, state));
        }
        let through = view.step.saturating_sub(self.keep);
        if through < done + self.every.unwrap_or(LEAST_BLOCK) {
            return Ok(Vec::new());
        }
        let (edits, cut) = edits(view, done, through, self.reasoning);
        if self.every.is_none() && !cut.pays(view) {
            return Ok(Vec::new());
        }
        *state = through.into();
        Ok(edits)
    }
}

impl Mask {
    /// The request is too long. Keeps ever fewer steps until a good part of it goes, and at last cuts the latest results.
    fn make_room(&self, host: &Host, view: &View, done: u32, state: &mut Value) -> Vec<Edit> {
        let size: usize = view.items.iter().map(weight).sum();
        let keeps = std::iter::successors(Some(self.keep), |keep| (*keep > 1).then_some(keep / 2));
        let blocks = keeps.map(|keep| view.step.saturating_sub(keep).max(done));
        let blocks: Vec<_> = blocks.map(|through| (through, edits(view, done, through, self.reasoning))).collect();
        let is_enough = |removed: usize| 4 * removed >= size;
        let chosen = blocks.iter().find(|(_, (_, cut))| is_enough(cut.removed)).or(blocks.last());
        let Some((through, (edits, cut))) = chosen else { return Vec::new() };
        *state = (*through).into();
        if cut.removed > 0 && (is_enough(cut.removed) || view.overflows == 1) {
            return edits.clone();
        }
        let latest =
            view.of_kind(ItemKind::Result).filter(|(_, item)| item.step > *through && item.size > 8 * LEAST_SIZE);
        let cut = latest.map(|(item, own)| Edit::Replace { item, text: text::clip(&host.text(item), own.size / 4) });
        let reasoning = (1..view.step).map(|step| Edit::DropReasoning { step });
        edits.iter().cloned().chain(cut).chain(reasoning).collect()
    }
}

/// Those that mask the steps after `done`, up to `through`.
fn edits(view: &View, done: u32, through: u32, with_reasoning: bool) -> (Vec<Edit>, Cut) {
    let (mut edits, mut cut) = (Vec::new(), Cut { from: view.items.len(), removed: 0, read: 0, written: 0 });
    for (index, item) in view.items.iter().enumerate().filter(|(_, item)| (done + 1..=through).contains(&item.step)) {
        let left = match item.kind {
            ItemKind::Result if weight(item) >= LEAST_SIZE => {
                let failed = if item.failed { ", which failed," } else { "" };
                let text = format!("[Old output{failed} left out: {} characters.]", item.size);
                let left = text.len();
                edits.push(Edit::Replace { item: index, text });
                edits.extend((item.media > 0).then_some(Edit::DropMedia { item: index }));
                left
            }
            ItemKind::Reasoning if with_reasoning => 0,
            _ => continue,
        };
        (cut.from, cut.removed) = (cut.from.min(index), cut.removed + weight(item) - left);
    }
    edits.extend((done + 1..=through).filter(|_| with_reasoning).map(|step| Edit::DropReasoning { step }));
    (edits, cut)
}
