//! One request under edit, from the edits that it inherits to those that it leaves for the next.

use super::conversation::{Conversation, Spot};
use super::items::{Item, Kind};
use super::kept::{Detour, Edits, Kept, Place};
use super::recall::Recall;
use super::source::{CHAT, MESSAGES, Source};
use super::turns;
use crate::api::misses_reasoning;
use crate::chat::{Effort, Reply};
use crate::config::ModelConfig;
use crate::memory::{Key, Memory};
use crate::provider::Provider;
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Where a request is going.
#[derive(Clone)]
pub struct Target {
    /// The config's models, by alias.
    pub models: Arc<BTreeMap<String, ModelConfig>>,
    /// One of those.
    pub alias: String,
    /// The agent asked for this model by name, for a job on the side, so no edit chooses another or its effort.
    pub is_pinned: bool,
}

/// How a request gets into the provider's cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    Automatic,
    /// Only up to a mark, and the conversation has one.
    Marked,
    Unmarked,
}

pub struct Draft {
    pub(super) source: Source,
    /// As the agent knows it.
    pub(super) own: Conversation,
    /// With the turns that middleware added.
    pub(super) conversation: Conversation,
    pub(super) kept: Kept,
    /// These hold for one request.
    pub(super) alias: String,
    pub(super) effort: Option<Effort>,
    pub(super) marks: Vec<Spot>,
    pub(super) is_pinned: bool,
    pub(super) overflows: u32,
    pub(super) target: Target,
    pub(super) recall: Recall,
    /// What the memory has for this conversation, to tell whether there is news.
    stored: (Edits, BTreeMap<usize, String>),
}

impl Draft {
    /// `root` tells this middleware's conversations from those of any other in `memory`.
    pub fn open(source: Source, target: Target, memory: Arc<dyn Memory>, root: Key) -> Self {
        let own = Conversation::read(&source);
        let (recall, kept) = Recall::find(&own, memory, root.then(format!("{:?}", source.dialect)));
        Self {
            conversation: own.with_detours(&kept.edits.detours),
            stored: (kept.edits.clone(), kept.states.clone()),
            alias: target.alias.clone(),
            is_pinned: target.is_pinned,
            effort: None,
            marks: Vec::new(),
            overflows: 0,
            source,
            own,
            kept,
            target,
            recall,
        }
    }

    /// The model that the request goes to.
    pub fn alias(&self) -> &str {
        &self.alias
    }

    pub fn step(&self) -> u32 {
        self.conversation.step()
    }

    /// The state of the middleware at `position`, as JSON.
    pub fn state(&self, position: usize) -> &str {
        self.kept.states.get(&position).map_or("null", String::as_str)
    }

    pub fn set_state(&mut self, position: usize, state: String) {
        if state != self.state(position) {
            self.kept.states.insert(position, state);
        }
    }

    /// Forgets the edits that hold for one request, before middleware is asked anew.
    pub fn begin_request(&mut self) {
        (self.alias, self.effort, self.marks) = (self.target.alias.clone(), None, Vec::new());
    }

    /// Stores the edits before the request is sent, since an agent may go on from a reply that it cut short.
    pub fn keep_edits(&mut self) {
        if (&self.kept.edits, &self.kept.states) != (&self.stored.0, &self.stored.1) {
            self.stored = (self.kept.edits.clone(), self.kept.states.clone());
            self.recall.keep_for_any(&self.kept);
        }
    }

    /// Keeps `reply` from the agent, and goes on from it with `answer`.
    pub fn answer(&mut self, reply: &Reply, answer: &str) {
        let entries = turns::detour(self.source.dialect, reply, answer);
        self.kept.edits.detours.push(Detour { after: self.own.step(), entries });
        self.conversation = self.own.with_detours(&self.kept.edits.detours);
    }

    /// The agent is about to get `reply`, and its next call will be known by it.
    pub fn deliver(&mut self, reply: &Reply) {
        self.keep_edits();
        let has_answered = self.kept.edits.detours.last().is_some_and(|detour| detour.after == self.own.step());
        self.recall.keep(&self.kept, reply, has_answered);
    }

    /// Whether its agent rewrites it at each call, so that no edit sticks.
    pub fn is_adrift(&self) -> bool {
        self.recall.trail.is_adrift
    }

    /// Whether middleware has answered a reply of it, and no longer knows. It could then answer without end.
    pub fn has_lost_an_answer(&self) -> bool {
        self.recall.trail.was_answered
    }

    /// Whether the middleware at `position` is not to be asked at this step.
    pub fn is_resting(&self, position: usize) -> bool {
        self.overflows == 0 && self.kept.rests.get(&position).is_some_and(|until| self.step() < *until)
    }

    pub fn rest(&mut self, position: usize, steps: u32) {
        self.kept.rests.insert(position, self.step() + steps);
    }

    /// After a refusal that is about reasoning: leaves all of it out, if edits may be to blame. Says whether it did.
    ///
    /// Reasoning is bound to the edits that it was made under, and the memory may have forgotten those.
    pub fn forget_all_reasoning(&mut self) -> bool {
        let is_sent = |step: &u32| !self.lacks_reasoning(*step) && !self.is_summarized(*step);
        let sent = Vec::from_iter((1..=self.step()).filter(is_sent));
        let may_be_ours = !self.recall.is_known || self.kept.edits != Default::default() || self.kept.authors.len() > 1;
        self.kept.edits.forgotten.extend(sent.iter().filter(|_| may_be_ours));
        may_be_ours && !sent.is_empty()
    }

    /// After a refusal, in lower case, of how a turn goes without reasoning: writes that the other way. Says whether it did.
    pub fn respell_reasoning(&mut self, refusal: &str) -> bool {
        let applies = self.source.dialect == CHAT && refusal.contains("reasoning_content");
        applies
            && (1..=self.step()).any(|step| self.lacks_reasoning(step))
            && self.kept.edits.blanks.insert(self.alias.clone(), misses_reasoning(refusal)).is_none()
    }

    /// Leaves the effort as the agent set it. Says whether an edit had set another.
    pub fn forget_effort(&mut self) -> bool {
        self.effort.take().is_some()
    }

    pub(super) fn config(&self) -> &ModelConfig {
        &self.target.models[&self.alias]
    }

    pub(super) fn is_main(&self) -> bool {
        !(self.source.is_side || self.kept.is_subagent || self.is_pinned)
    }

    pub(super) fn is_summarized(&self, step: u32) -> bool {
        (1..=self.kept.edits.summarized).contains(&step)
    }

    /// Whether this request leaves out the reasoning of `step`. A model cannot read another's.
    pub(super) fn lacks_reasoning(&self, step: u32) -> bool {
        let author = self.author(step).unwrap_or(&self.target.alias);
        let is_anothers =
            *author != self.alias && self.target.models.get(author).is_none_or(|it| it.name != self.config().name);
        is_anothers || self.kept.edits.forgotten.contains(&step)
    }

    pub(super) fn author(&self, step: u32) -> Option<&String> {
        self.kept.authors.range(..=step).next_back().map(|(_, alias)| alias)
    }

    /// Whether the provider refuses the reasoning of `step` once anything before it has changed.
    pub(super) fn is_bound(&self, step: u32) -> bool {
        self.target.models.get(self.author(step).unwrap_or(&self.target.alias)).is_some_and(is_claude)
    }

    /// Whether the provider caches only up to marks in the request, and gets them from the agent. A request that is
    /// translated gets its mark on the way.
    pub(super) fn takes_marks(&self) -> bool {
        let (config, dialect) = (self.config(), self.source.dialect);
        let is_anthropic = config.provider() == Provider::Anthropic;
        (dialect == MESSAGES && is_anthropic) || (dialect == CHAT && !is_anthropic && is_claude(config))
    }

    pub(super) fn cache(&self, adds_marks: bool) -> Cache {
        let body = &self.source.body;
        let is_automatic = self.source.dialect == MESSAGES && body.values("cache_control").any(|mark| !mark.is_null());
        match self.takes_marks() {
            false => Cache::Automatic,
            true if adds_marks || is_automatic || !body.marks().is_empty() => Cache::Marked,
            true => Cache::Unmarked,
        }
    }

    /// The new text of an item, and whether it goes without its media.
    pub(super) fn replacement(&self, place: Place, item: &Item) -> Option<(String, bool)> {
        let edit = self.kept.edits.texts.get(&place).filter(|_| item.kind != Kind::Reasoning)?;
        Some((edit.text(item)?, edit.drops_media))
    }
}

fn is_claude(config: &ModelConfig) -> bool {
    config.provider() == Provider::Anthropic || config.name.contains("claude")
}
