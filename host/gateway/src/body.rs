//! A request's JSON in parts, so that a call is stored as what it adds to an earlier one.
//!
//! In a packed request, `{"$kept": true}` stands for the earlier request's field of that name, and
//! `{"$kept": [from, to]}` in a list for that stretch of the earlier list.

use crate::chat::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

const KEPT: &str = "$kept";
const CACHE_MARK: &str = "cache_control";
/// The fields in which the APIs hold a conversation.
const CONVERSATION: [&str; 2] = ["messages", "input"];
/// A smaller value takes less room than a reference to it.
const SMALLEST_SHARED: usize = 24;

/// A request as it is stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Packed {
    /// The key of the call that `request` refers to. Without one, `request` is whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    pub request: Map<String, Value>,
    /// The conversation's cache marks, by JSON pointer. Agents move them on at each step, and a message would
    /// otherwise be stored once with its mark and once without.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cache_marks: BTreeMap<String, Value>,
}

struct Part {
    value: Value,
    digest: [u8; 32],
    bytes: usize,
}

impl Part {
    fn new(value: Value) -> Arc<Self> {
        let json = serde_json::to_vec(&value).expect("a value is JSON");
        Arc::new(Self { digest: Sha256::digest(&json).into(), bytes: json.len(), value })
    }
}

#[derive(Clone)]
/// The value under one of a request's keys. A list is kept item by item, so that a later request can share them.
enum Parts {
    One(Arc<Part>),
    List(Vec<Arc<Part>>),
}

impl Parts {
    fn parts(&self) -> &[Arc<Part>] {
        match self {
            Self::One(part) => std::slice::from_ref(part),
            Self::List(parts) => parts,
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::One(part) => part.value.clone(),
            Self::List(parts) => parts.iter().map(|part| part.value.clone()).collect(),
        }
    }
}

/// An entry of an edited conversation.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    /// The one with this index, as it was.
    Same(usize),
    New(Value),
}

impl Piece {
    pub fn into_new(self) -> Option<Value> {
        if let Self::New(value) = self { Some(value) } else { None }
    }
}

/// Clones share their parts.
#[derive(Clone, Default)]
pub struct Body {
    fields: Vec<(String, Parts)>,
    cache_marks: BTreeMap<String, Value>,
}

impl Body {
    pub fn new(request: Map<String, Value>) -> Self {
        let mut body = Self::default();
        request.into_iter().for_each(|(name, value)| body.push(name, value));
        body
    }

    fn push(&mut self, name: String, value: Value) {
        let parts = match value {
            Value::Array(mut items) => {
                if CONVERSATION.contains(&name.as_str()) {
                    let marks = items.iter_mut().enumerate().flat_map(|(at, item)| take_cache_marks(&name, at, item));
                    self.cache_marks.extend(marks);
                }
                Parts::List(items.into_iter().map(Part::new).collect())
            }
            value => Parts::One(Part::new(value)),
        };
        self.fields.push((name, parts));
    }

    /// With other `fields`, of which a null is removed, and with other `entries` in the field that has its conversation.
    pub fn rewritten(&self, fields: &[(&str, Value)], entries: Option<(&str, &[Piece])>) -> Self {
        let mut body = self.clone();
        for (name, value) in fields {
            body.fields.retain(|(own, _)| own != name);
            if !value.is_null() {
                body.push(name.to_string(), value.clone());
            }
        }
        let Some((name, pieces)) = entries else { return body };
        body.cache_marks.clear();
        let part = |(at, piece): (usize, &Piece)| {
            let mut entry = match (piece, self.field(name)) {
                (Piece::Same(index), Some(Parts::List(parts))) if self.marks_of(name, *index).next().is_none() => {
                    return parts[*index].clone();
                }
                (Piece::Same(index), _) => self.entry(name, *index),
                (Piece::New(entry), _) => entry.clone(),
            };
            body.cache_marks.extend(take_cache_marks(name, at, &mut entry));
            Part::new(entry)
        };
        let parts = Parts::List(pieces.iter().enumerate().map(part).collect());
        body.fields.retain(|(own, _)| own != name);
        body.fields.push((name.into(), parts));
        body
    }

    /// The items of a list, or the one value of any other field. Those of the conversation lack their cache marks.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.field(name).map_or(&[][..], Parts::parts).iter().map(|part| &part.value)
    }

    /// A field beside the conversation, or null.
    pub fn value(&self, name: &str) -> Value {
        self.field(name).map(Parts::to_value).unwrap_or_default()
    }

    /// The conversation's cache marks, by JSON pointer.
    pub fn marks(&self) -> &BTreeMap<String, Value> {
        &self.cache_marks
    }

    /// Those of one entry, each with its pointer within that.
    fn marks_of(&self, name: &str, index: usize) -> impl Iterator<Item = (&str, &Value)> {
        self.cache_marks.iter().filter_map(move |(place, mark)| {
            let rest = place.strip_prefix('/')?.strip_prefix(name)?.strip_prefix('/')?;
            let (own, within) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (own.parse() == Ok(index)).then_some((within, mark))
        })
    }

    /// One entry of the conversation, with its cache marks. A conversation that is one string is the user's message.
    pub fn entry(&self, name: &str, index: usize) -> Value {
        let mut entry =
            self.field(name).and_then(|field| field.parts().get(index)).map_or(json!({}), |it| it.value.clone());
        for (within, mark) in self.marks_of(name, index) {
            if let Some(Value::Object(marked)) = entry.pointer_mut(within) {
                marked.insert(CACHE_MARK.into(), mark.clone());
            }
        }
        if entry.is_object() { entry } else { json!({ "role": "user", "content": entry }) }
    }

    pub fn of(request: &Request) -> Self {
        let Value::Object(fields) = json!(request) else { unreachable!("a request is an object") };
        Self::new(fields)
    }

    fn field(&self, name: &str) -> Option<&Parts> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, field)| field)
    }

    fn conversation(&self) -> &[Arc<Part>] {
        CONVERSATION.iter().find_map(|name| self.field(name)).map_or(&[], Parts::parts)
    }

    fn parts(&self) -> impl Iterator<Item = &Arc<Part>> {
        self.fields.iter().flat_map(|(_, field)| field.parts())
    }

    /// Its position in its conversation: how many items of the assistant's it holds.
    pub fn turn(&self) -> u32 {
        let is_assistants = |item: &&Value| {
            item["role"] == "assistant" || item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"))
        };
        self.conversation().iter().map(|part| &part.value).filter(is_assistants).count() as u32
    }

    /// The whole request.
    pub fn to_value(&self) -> Value {
        let mut request: Value = self.fields.iter().map(|(name, field)| (name.clone(), field.to_value())).collect();
        for (place, mark) in &self.cache_marks {
            if let Some(Value::Object(marked)) = request.pointer_mut(place) {
                marked.insert(CACHE_MARK.into(), mark.clone());
            }
        }
        request
    }

    /// Of `candidates`, the index of the one that has most of these bytes, and of equals the last.
    pub fn nearest<'a>(&self, candidates: impl Iterator<Item = &'a Self>) -> Option<usize> {
        let own: HashSet<_> = self.parts().map(|part| &part.digest).collect();
        let shared = |other: &Self| -> usize {
            other.parts().filter(|part| own.contains(&part.digest)).map(|part| part.bytes).sum()
        };
        let best = candidates.map(shared).enumerate().max_by_key(|(_, bytes)| *bytes);
        best.filter(|(_, bytes)| *bytes >= SMALLEST_SHARED).map(|(index, _)| index)
    }

    /// Whether this goes on from `earlier`: it has most of that conversation, which an agent may have edited.
    pub fn continues(&self, earlier: &Self) -> bool {
        let own: HashSet<_> = self.conversation().iter().map(|part| &part.digest).collect();
        let kept = earlier.conversation().iter().filter(|part| own.contains(&part.digest)).count();
        2 * kept >= earlier.conversation().len()
    }

    /// A request with nothing but the items of the conversation that `earlier` did not have yet.
    pub fn since(&self, earlier: &Self) -> Value {
        let (own, before) = (self.conversation(), earlier.conversation());
        let known: HashSet<_> = before.iter().map(|part| &part.digest).collect();
        let grew = own.len() > before.len() && self.continues(earlier);
        let is_new = |(index, part): &(usize, &Arc<Part>)| match grew {
            true => *index >= before.len(),
            false => !known.contains(&part.digest),
        };
        self.with_only(own.iter().enumerate().filter(is_new).map(|(_, part)| part))
    }

    /// A request with nothing but the last `count` items of the conversation.
    pub fn latest(&self, count: usize) -> Value {
        self.with_only(self.conversation().iter().skip(self.conversation().len().saturating_sub(count)))
    }

    fn with_only<'a>(&self, items: impl Iterator<Item = &'a Arc<Part>>) -> Value {
        let name = CONVERSATION.into_iter().find(|name| self.field(name).is_some()).unwrap_or_default();
        json!({ name: Vec::from_iter(items.map(|part| &part.value)) })
    }

    /// A digest of all but the fields in `except`.
    pub fn digest(&self, except: &[&str]) -> String {
        let mut hasher = Sha256::new();
        for (name, field) in self.fields.iter().filter(|(name, _)| !except.contains(&name.as_str())) {
            hasher.update(json!([name, field.parts().len()]).to_string());
            field.parts().iter().for_each(|part| hasher.update(part.digest));
        }
        hasher.update(json!(self.cache_marks).to_string());
        hex::encode(hasher.finalize())
    }

    /// As what it adds to `base`, which is the request of the call with that key.
    pub fn pack(&self, base: Option<(&str, &Self)>) -> Packed {
        let pack = |(name, field): &(String, Parts)| {
            let value = match (field, base.and_then(|(_, base)| base.field(name))) {
                (Parts::One(part), Some(Parts::One(old)))
                    if part.digest == old.digest && part.bytes >= SMALLEST_SHARED =>
                {
                    json!({ KEPT: true })
                }
                (Parts::List(parts), Some(Parts::List(old))) => pack_list(parts, old),
                _ => field.to_value(),
            };
            (name.clone(), value)
        };
        Packed {
            after: base.map(|(key, _)| key.to_owned()),
            request: self.fields.iter().map(pack).collect(),
            cache_marks: self.cache_marks.clone(),
        }
    }

    /// `base` is the request that `packed.after` names. What it lacks stays a reference.
    pub fn unpack(packed: &Packed, base: &Self) -> Self {
        let unpack = |(name, value): (&String, &Value)| {
            let field = match (value, base.field(name)) {
                (_, Some(old)) if value[KEPT] == true => old.clone(),
                (Value::Array(items), old) => Parts::List(unpack_list(items, old.map_or(&[], Parts::parts))),
                _ => Parts::One(Part::new(value.clone())),
            };
            (name.clone(), field)
        };
        Self { fields: packed.request.iter().map(unpack).collect(), cache_marks: packed.cache_marks.clone() }
    }
}

fn take_cache_marks(field: &str, index: usize, item: &mut Value) -> Vec<(String, Value)> {
    let take = |value: &mut Value| value.as_object_mut()?.shift_remove(CACHE_MARK);
    let mut marks = Vec::from_iter(take(item).map(|mark| (format!("/{field}/{index}"), mark)));
    let blocks = item.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
    for (place, block) in blocks.enumerate() {
        marks.extend(take(block).map(|mark| (format!("/{field}/{index}/content/{place}"), mark)));
    }
    marks
}

fn pack_list(parts: &[Arc<Part>], old: &[Arc<Part>]) -> Value {
    let first_at: HashMap<_, _> = old.iter().enumerate().rev().map(|(index, part)| (&part.digest, index)).collect();
    let (mut packed, mut rest) = (Vec::new(), parts);
    while let [next, ..] = rest {
        let from = first_at.get(&next.digest).copied().unwrap_or(old.len());
        let length = rest.iter().zip(&old[from..]).take_while(|(new, old)| new.digest == old.digest).count();
        packed.push(if length > 0 { json!({ KEPT: [from, from + length] }) } else { next.value.clone() });
        rest = &rest[length.max(1)..];
    }
    packed.into()
}

fn unpack_list(items: &[Value], old: &[Arc<Part>]) -> Vec<Arc<Part>> {
    /// More than any conversation has. References to references could otherwise double a list at each call.
    const MAX_ITEMS: usize = 1 << 20;
    let mut parts = Vec::new();
    for item in items {
        let stretch = <(usize, usize)>::deserialize(&item[KEPT]).ok().and_then(|(from, to)| old.get(from..to));
        match stretch.filter(|stretch| parts.len() + stretch.len() <= MAX_ITEMS) {
            Some(stretch) => parts.extend_from_slice(stretch),
            None => parts.push(Part::new(item.clone())),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn body(request: &Value) -> Body {
        Body::new(request.as_object().unwrap().clone())
    }

    fn request() -> impl Strategy<Value = Value> {
        let block = (0..4u8, any::<bool>()).prop_map(|(word, marked)| {
            let mut block = json!({ "type": "text", "text": format!("a text that is long enough to share: {word}") });
            if marked {
                block[CACHE_MARK] = json!({ "type": "ephemeral" });
            }
            json!({ "role": "user", "content": [block] })
        });
        let list = || prop::collection::vec(block.clone(), 0..8);
        (list(), prop_oneof![list().prop_map(Value::from), Just(json!("x".repeat(40))), Just(json!(1))])
            .prop_map(|(messages, system)| json!({ "system": system, "messages": messages }))
    }

    proptest! {
        #![proptest_config(harnest_base::fuzz::settings())]

        #[test]
        fn a_request_unpacks_as_it_was_whatever_came_before(earlier in request(), later in request()) {
            let packed = body(&later).pack(Some(("key", &body(&earlier))));
            prop_assert_eq!(Body::unpack(&packed, &body(&earlier)).to_value(), later);
        }
    }

    #[test]
    fn a_step_stores_only_its_news_though_the_agent_moves_its_cache_mark_and_edits_its_history() {
        let said = |text: &str| json!({ "role": "user", "content": [{ "text": text }] });
        let marked = |text: &str| json!({ "role": "user", "content": [{ "text": text, CACHE_MARK: 1 }] });
        let system = "standing instructions of some length";
        let earlier = body(&json!({ "system": system, "messages": [said("a"), said("b"), marked("c")] }));
        let later = body(&json!({ "system": system, "messages": [said("a"), said("cut"), said("c"), marked("d")] }));
        let expected = json!({
            "system": { KEPT: true },
            "messages": [{ KEPT: [0, 1] }, said("cut"), { KEPT: [2, 3] }, said("d")],
        });
        assert_eq!(json!(later.pack(Some(("key", &earlier))).request), expected);
        assert_eq!(later.since(&earlier), json!({ "messages": [said("d")] }));
    }
}
