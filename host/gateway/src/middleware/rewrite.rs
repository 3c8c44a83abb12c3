//! Writes the request that a draft's edits make of the agent's. What no edit touches keeps its bytes.

use super::content::{MARK, append, forget, put_mark, replace};
use super::conversation::{Entry, Origin, Spot};
use super::draft::Draft;
use super::items::{Item, Kind};
use super::settings::{self, Field, hide_tools, names_under};
use super::source::{CHAT, Dialect, MESSAGES, RESPONSES};
use super::turns;
use crate::agent::AgentRequest;
use crate::body::{Body, Piece};
use crate::chat::{Request, Role};
use harnest_base::text::digest;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Anthropic takes no more in one request.
const MAX_MARKS: usize = 4;

/// What differs from the agent's request.
#[derive(Default)]
pub struct Rewritten {
    fields: Vec<Field>,
    /// The conversation's field and its entries, if any of them differs.
    entries: Option<(&'static str, Vec<Piece>)>,
    /// The replies whose reasoning a translation must not put back: their calls' ids, or their texts' digests.
    forgotten: BTreeSet<String>,
}

impl Rewritten {
    pub fn is_unchanged(&self) -> bool {
        self.fields.is_empty() && self.entries.is_none() && self.forgotten.is_empty()
    }

    pub fn agent_request(&self, original: &AgentRequest) -> AgentRequest {
        let entries = self.entries.as_ref().map(|(name, pieces)| (*name, &pieces[..]));
        original.rewritten(&self.fields, entries, self.forgotten.clone())
    }

    pub fn plugin_request(&self, original: &Request) -> Request {
        let entries = self.entries.as_ref().map(|(name, pieces)| (*name, &pieces[..]));
        serde_json::from_value(Body::of(original).rewritten(&self.fields, entries).to_value())
            .expect("edits keep its shape")
    }
}

/// An entry on its way out, with the items of the view that it holds.
struct Written {
    piece: Piece,
    spots: Vec<Spot>,
}

impl Draft {
    pub fn rewrite(&self) -> Rewritten {
        let (dialect, body) = (self.source.dialect, &self.source.body);
        let hidden = self.hidden_tools();
        let (mut system, mut written, mut at) = (None, Vec::new(), 0);
        for entries in self.conversation.steps() {
            let step = entries[0].step;
            let mut notes_at = written.len();
            for entry in entries {
                let spots = Vec::from_iter((0..entry.items.len()).map(|index| Spot::Item { entry: at, index }));
                at += 1;
                if matches!(entry.origin, Origin::System) {
                    system = Some((self.edited(entry, &hidden), spots));
                } else if !self.is_summarized(step) || entry.role == Role::System {
                    written.extend(self.edited(entry, &hidden).map(|piece| Written { piece, spots }));
                }
                // Anthropic takes a system message on the way only at the end of a step.
                if dialect != MESSAGES || entry.role != Role::System {
                    notes_at = written.len();
                }
            }
            self.add_notes(&mut written, notes_at, step);
        }
        let (system, mut system_spots) = system.unwrap_or_default();
        let mut system = system.and_then(Piece::into_new);
        self.add_system(&mut system, &mut system_spots, &mut written);

        let mut fields = self.tool_fields(&hidden);
        self.add_marks((&mut system, &system_spots), &mut written);
        fields.extend(dialect.system_field().zip(system));
        fields.extend(
            self.effort.into_iter().flat_map(|effort| settings::effort(dialect, body, &self.config().name, effort)),
        );
        fields.retain(|(name, value)| body.value(name) != *value);

        let (name, pieces) = (dialect.conversation_field(), Vec::from_iter(written.into_iter().map(|it| it.piece)));
        let is_same = pieces.iter().cloned().eq((0..body.values(name).count()).map(Piece::Same));
        Rewritten { fields, entries: (!is_same).then_some((name, pieces)), forgotten: self.forgotten_replies() }
    }

    /// `None` if nothing is left of it. The system text is `Same(0)` if it is as it was.
    fn edited(&self, entry: &Entry, hidden: &BTreeSet<&str>) -> Option<Piece> {
        let dialect = self.source.dialect;
        let texts = entry.items.iter().filter_map(|(place, item)| Some((item, self.replacement(*place, item)?)));
        let texts: Vec<_> = texts.collect();
        let has_reasoning = |entry: &Entry| entry.items.iter().any(|(_, item)| item.kind == Kind::Reasoning);
        let blank = self.kept.edits.blanks.get(&self.alias).copied();
        let forgets = entry.role == Role::Assistant
            && self.lacks_reasoning(entry.step)
            && match dialect {
                RESPONSES => self.entries_of(entry.step).iter().any(has_reasoning),
                _ => has_reasoning(entry) || blank.is_some(),
            };
        let may_hold_tools = dialect == RESPONSES && entry.items.is_empty() && !hidden.is_empty();
        let unchanged = match &entry.origin {
            Origin::System => Piece::Same(0),
            Origin::Agent(index) => Piece::Same(*index),
            Origin::Added(value) => Piece::New(value.clone()),
        };
        let may_hold_effort = self.kept.edits.has_one_effort && entry.role == Role::System;
        if texts.is_empty() && !forgets && !may_hold_tools && !may_hold_effort {
            return Some(unchanged);
        }
        if matches!(entry.origin, Origin::System) {
            let mut value = json!({ "content": self.source.body.value(dialect.system_field()?) });
            texts.iter().for_each(|(item, (text, _))| replace(MESSAGES, &mut value, item, text, false));
            return Some(if texts.is_empty() { unchanged } else { Piece::New(value["content"].take()) });
        }
        let mut value = self.value_of(&unchanged);
        if may_hold_tools {
            let Some(tools) = value.get_mut("tools").and_then(Value::as_array_mut) else { return Some(unchanged) };
            return match hide_tools(tools, "", hidden) {
                true => (!tools.is_empty()).then_some(()).map(|()| Piece::New(value)),
                false => Some(unchanged),
            };
        }
        if may_hold_effort && !settings::drop_own_effort(&mut value) {
            return None;
        }
        // From the last, since a block that goes moves those after it.
        for (item, (text, drops_media)) in texts.iter().rev() {
            replace(dialect, &mut value, item, text, *drops_media);
        }
        (!forgets || forget(dialect, &mut value, blank)).then_some(Piece::New(value))
    }

    fn entries_of(&self, step: u32) -> &[Entry] {
        let entries = &self.conversation.entries;
        &entries[entries.partition_point(|it| it.step < step)..entries.partition_point(|it| it.step <= step)]
    }

    /// With its cache marks. An input that is one string becomes a message.
    fn value_of(&self, piece: &Piece) -> Value {
        match piece {
            Piece::Same(index) => self.source.body.entry(self.source.dialect.conversation_field(), *index),
            Piece::New(value) => value.clone(),
        }
    }

    fn add_notes(&self, written: &mut Vec<Written>, mut at: usize, step: u32) {
        let notes = self.kept.edits.notes.iter().enumerate();
        for (index, note) in notes.filter(|(_, note)| (note.role, note.step) == (Role::User, step)) {
            let joins = matches!(self.source.dialect, CHAT | Dialect::Own) && at > 0;
            // Some chat templates refuse two messages of the user's in a row.
            match joins.then(|| self.value_of(&written[at - 1].piece)).filter(|last| last["role"] == "user") {
                Some(mut last) => {
                    append(&mut last["content"], &note.text);
                    written[at - 1].piece = Piece::New(last);
                    written[at - 1].spots.push(Spot::Note(index));
                }
                None => {
                    let piece = Piece::New(turns::message(self.source.dialect, Role::User, &note.text));
                    written.insert(at, Written { piece, spots: vec![Spot::Note(index)] });
                    at += 1;
                }
            }
        }
    }

    fn add_system(&self, system: &mut Option<Value>, spots: &mut Vec<Spot>, written: &mut Vec<Written>) {
        let (dialect, body) = (self.source.dialect, &self.source.body);
        let leading = self.conversation.entries.iter().take_while(|entry| entry.role == Role::System);
        let leading = leading.filter(|entry| !matches!(entry.origin, Origin::System)).count();
        let mut at = written.iter().take(leading).take_while(|it| self.value_of(&it.piece)["role"] != "user").count();
        for (index, note) in self.kept.edits.notes.iter().enumerate().filter(|(_, note)| note.role == Role::System) {
            match dialect {
                // A conversation that the provider keeps would get one more message at each call.
                RESPONSES if at > 0 && body.value("previous_response_id").is_null() => {
                    let piece = Piece::New(turns::message(dialect, Role::System, &note.text));
                    written.insert(at, Written { piece, spots: vec![Spot::Note(index)] });
                    at += 1;
                }
                MESSAGES | RESPONSES => {
                    let own = || body.value(dialect.system_field().unwrap_or_default());
                    append(system.get_or_insert_with(own), &note.text);
                    spots.push(Spot::Note(index));
                }
                _ if at == 0 => {
                    let piece = Piece::New(turns::message(dialect, Role::System, &note.text));
                    written.insert(0, Written { piece, spots: vec![Spot::Note(index)] });
                    at = 1;
                }
                _ => {
                    let mut last = self.value_of(&written[at - 1].piece);
                    append(&mut last["content"], &note.text);
                    written[at - 1].piece = Piece::New(last);
                    written[at - 1].spots.push(Spot::Note(index));
                }
            }
        }
    }

    /// A tool stays if the request forces it or could call no other, or if the conversation refers to it.
    fn hidden_tools(&self) -> BTreeSet<&str> {
        let (body, mut needed) = (&self.source.body, BTreeSet::new());
        if !self.kept.edits.hidden.is_empty() {
            body.values("tool_choice")
                .for_each(|choice| ["name", "tool"].iter().for_each(|key| names_under(choice, key, &mut needed)));
            let turns = body.values("messages").filter(|_| self.source.dialect == MESSAGES);
            turns.for_each(|turn| names_under(&turn["content"], "tool_name", &mut needed));
        }
        let (hidden, offered) = (&self.kept.edits.hidden, &self.conversation.tools);
        let needs_any = body.values("tool_choice").any(|choice| choice == "required" || choice["type"] == "any");
        if needs_any && offered.iter().all(|(name, _)| hidden.contains(name)) {
            return BTreeSet::new();
        }
        hidden.iter().map(String::as_str).filter(|name| !needed.contains(name)).collect()
    }

    fn tool_fields(&self, hidden: &BTreeSet<&str>) -> Vec<Field> {
        let mut tools = Vec::from_iter(self.source.body.values("tools").filter(|_| !hidden.is_empty()).cloned());
        match hide_tools(&mut tools, "", hidden) {
            false => Vec::new(),
            true if !tools.is_empty() => vec![("tools", tools.into())],
            true => {
                ["tools", "tool_choice", "parallel_tool_calls", "one_tool_call"].map(|name| (name, Value::Null)).into()
            }
        }
    }

    /// Each goes at the end of its item's entry, as far as the provider has room for it.
    fn add_marks(&self, (system, system_spots): (&mut Option<Value>, &[Spot]), written: &mut [Written]) {
        if self.marks.is_empty() || !self.takes_marks() {
            return;
        }
        let body = &self.source.body;
        let beside = ["tools", "system"].into_iter().flat_map(|name| body.values(name)).map(|part| &part[MARK]);
        let own =
            Vec::from_iter(beside.chain(body.marks().values()).chain(body.values(MARK)).filter(|it| !it.is_null()));
        // A mark that lasts long may not follow one that does not.
        let lasts_long = own.iter().any(|mark| mark["ttl"] == "1h");
        if lasts_long && own.iter().any(|mark| mark["ttl"] != "1h") {
            return;
        }
        let mark = if lasts_long { own[0].clone() } else { json!({ "type": "ephemeral" }) };
        for spot in self.marks.iter().take(MAX_MARKS.saturating_sub(own.len())) {
            if system_spots.contains(spot) {
                put_mark(system.get_or_insert_with(|| body.value("system")), &mark);
            } else if let Some(entry) = written.iter_mut().find(|entry| entry.spots.contains(spot)) {
                let mut value = self.value_of(&entry.piece);
                if put_mark(&mut value["content"], &mark) {
                    entry.piece = Piece::New(value);
                }
            }
        }
    }

    fn forgotten_replies(&self) -> BTreeSet<String> {
        let is_forgotten = |entries: &&[Entry]| self.kept.edits.forgotten.contains(&entries[0].step);
        let entries = self.conversation.steps().filter(is_forgotten).flatten();
        let said =
            entries.flat_map(|entry| &entry.items).map(|(_, item)| item).filter(|item| item.role == Role::Assistant);
        let name = |item: &Item| if item.kind == Kind::Call { item.call_id.clone() } else { digest(&*item.text) };
        said.filter(|item| item.kind != Kind::Reasoning).map(name).collect()
    }
}
