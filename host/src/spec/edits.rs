//! How a spec differs from the baseline: as hashes for the search's model, and as a name for people.

use super::data::{MiddlewareSpec, NodeSpec, Retry, Settings, Spec, Workspace};
use super::graph::Graph;
use harnest_base::text::{beginning, printable, seed_of};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// In characters. A longer value is only said to differ, and a longer name is cut.
const LONGEST_VALUE: usize = 24;
const LONGEST_NAME: usize = 200;

#[derive(Default)]
pub struct Edits {
    /// Specs that make the same edit share its hash.
    pub hashes: Vec<u64>,
    /// The words for each part that differs: a node, its middleware, an edge or the retry.
    parts: Vec<Vec<String>>,
}

impl Edits {
    pub fn between(baseline: &Spec, spec: &Spec) -> Self {
        let mut edits = Self::default();
        let (old_edges, new_edges) = (edges(baseline), edges(spec));
        let is_new = |id: &str| baseline.nodes.iter().all(|node| node.id != id);
        for node in baseline.nodes.iter().filter(|node| twin(spec, node).is_none()) {
            edits.part(("no node", &node.id), format!("no {}", node.id));
        }
        for node in &spec.nodes {
            let old = twin(baseline, node);
            // A new branch is a copy of some nodes, such as `agent-2` of `agent`, and is told by how it differs from them.
            let original = spec.nodes.iter().find(|other| is_copy(node, other)).filter(|_| old.is_none());
            let around = Vec::from_iter(new_edges.iter().filter(|(from, to)| [from, to].contains(&&node.id)));
            let follows_a_new_node = around.iter().any(|(from, _)| *from != node.id && is_new(from));
            // The check that a new retry or branch needs goes without saying, as does the rest of a copied branch.
            let serves_another = spec.retry.is_some() || around.iter().any(|(from, to)| *from == node.id && is_new(to));
            let is_implied = (node.uses == "check" && serves_another) || (original.is_some() && follows_a_new_node);
            match old {
                None => {
                    let words = if is_implied { String::new() } else { node.id.clone() };
                    edits.part(("node", &node.id, file_name(&node.uses), &around), words);
                }
                Some(_) => edits.parts.push(Vec::new()),
            }
            let (like, has_namesake) =
                (old.or(original), spec.nodes.iter().filter(|it| it.uses == node.uses).count() > 1);
            edits.node(like, node, has_namesake && old.is_some());
            edits.middleware(like.map_or(&[], |like| &like.middleware), node, has_namesake);
        }
        let kept = |id: &str| baseline.nodes.iter().any(|node| node.id == id && twin(spec, node).is_some());
        let (old_links, new_links) = (links(&old_edges, kept), links(&new_edges, kept));
        for link @ (from, to) in old_links.symmetric_difference(&new_links) {
            edits.part(("edge", link), format!("{}{from} → {to}", if old_links.contains(link) { "no " } else { "" }));
        }
        edits.retry(baseline.retry.as_ref(), spec.retry.as_ref());
        edits
    }

    /// Such as `mask, keep 5 + retry × 3`.
    pub fn name(baseline: &Spec, spec: &Spec) -> String {
        Self::between(baseline, &with_first_ids(baseline, spec)).words()
    }

    fn words(&self) -> String {
        let words =
            |part: &Vec<String>| Vec::from_iter(part.iter().filter(|word| !word.is_empty()).cloned()).join(", ");
        let name = printable(&Vec::from_iter(self.parts.iter().map(words).filter(|part| !part.is_empty())).join(" + "));
        if name.is_empty() { "another order".into() } else { beginning(&name, LONGEST_NAME) }
    }

    fn part(&mut self, key: impl Serialize, words: String) {
        self.parts.push(Vec::new());
        self.detail(key, words);
    }

    fn detail(&mut self, key: impl Serialize, words: String) {
        self.hashes.push(seed_of(&key));
        self.parts.last_mut().expect("a part was begun").push(words);
    }

    /// Puts `owner` before the last part's words, if it has any.
    fn say_whose(&mut self, owner: &str) {
        self.parts.last_mut().filter(|part| !part.is_empty()).into_iter().for_each(|part| part.insert(0, owner.into()));
    }

    fn node(&mut self, old: Option<&NodeSpec>, new: &NodeSpec, says_whose: bool) {
        let before = old.map(|old| values(&old.with, &old.tune)).unwrap_or_default();
        self.settings(&[&new.id], &before, &values(&new.with, &new.tune));
        if says_whose {
            self.say_whose(&new.id);
        }
        if new.cache != old.is_some_and(|old| old.cache) {
            self.part((&new.id, "[cache]"), format!("{}cached {}", if new.cache { "" } else { "un" }, new.id));
        }
    }

    fn middleware(&mut self, old: &[MiddlewareSpec], node: &NodeSpec, says_where: bool) {
        let label = |name: &str| if says_where { format!("{name} on {}", node.id) } else { name.into() };
        let names = |list: &[MiddlewareSpec]| Vec::from_iter(list.iter().map(|it| file_name(&it.uses).to_owned()));
        let (old_names, new_names) = (names(old), names(&node.middleware));
        for name in old_names.iter().filter(|name| !new_names.contains(name)) {
            self.part((&node.id, "no middleware", name), format!("no {}", label(name)));
        }
        for (name, new) in new_names.iter().zip(&node.middleware) {
            let old = old_names.iter().position(|old| old == name).map(|place| &old[place]);
            let owner = [&node.id, "[middleware]", name];
            match old {
                Some(_) => self.parts.push(Vec::new()),
                None => self.part(owner, String::new()),
            }
            let before = old.map(|old| values(&old.with, &old.tune)).unwrap_or_default();
            self.settings(&owner, &before, &values(&new.with, &new.tune));
            self.say_whose(&label(name));
        }
    }

    fn retry(&mut self, old: Option<&Retry>, new: Option<&Retry>) {
        let Some(new) = new else { return old.into_iter().for_each(|_| self.part("no retry", "no retry".into())) };
        let policy = file_name(&new.policy);
        let old = old.filter(|old| file_name(&old.policy) == policy);
        match old {
            Some(_) => self.parts.push(Vec::new()),
            None => self.part(("[retry]", policy), String::new()),
        }
        if old.is_none_or(|old| old.max_attempts != new.max_attempts) {
            self.detail(("[retry]", new.max_attempts), String::new());
        }
        if old.map_or(Workspace::Keep, |old| old.workspace) != new.workspace {
            let which = if new.workspace == Workspace::Reset { "fresh" } else { "same" };
            self.detail(("[retry]", new.workspace), format!("{which} workspace"));
        }
        self.settings(&["[retry]"], old.map_or(&Settings::new(), |old| &old.with), &new.with);
        self.say_whose(&match (policy, new.max_attempts) {
            ("feedback", Some(attempts)) => format!("retry × {attempts}"),
            _ => format!("retry by {policy}"),
        });
    }

    fn settings(&mut self, owner: &[&str], old: &Settings, new: &Settings) {
        for key in
            BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter(|key| old.get(*key) != new.get(*key))
        {
            let shown = new.get(key).map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
            let words = match shown {
                None => format!("default {key}"),
                Some(text) if text.is_empty() => format!("empty {key}"),
                Some(text) if text.chars().count() > LONGEST_VALUE || text.contains('\n') => format!("another {key}"),
                Some(text) => format!("{key} {text}"),
            };
            self.detail((owner, key, new.get(key)), words);
        }
    }
}

/// A plugin counts by its file's name, so that a project may move.
fn file_name(uses: &str) -> &str {
    uses.rsplit('/').next().unwrap_or(uses).trim_end_matches(".wasm")
}

/// `spec`, in which a copy such as `agent-2` has the id of the baseline's `agent` once that node is dropped.
fn with_first_ids(baseline: &Spec, spec: &Spec) -> Spec {
    let (mut spec, mut edges) = (spec.clone(), edges(spec));
    for dropped in &baseline.nodes {
        let is_there = spec.nodes.iter().any(|node| node.id == dropped.id);
        let Some(copy) = spec.nodes.iter_mut().find(|node| !is_there && is_copy(node, dropped)) else { continue };
        let ends = edges.iter_mut().flat_map(|(from, to)| [from, to]);
        ends.filter(|id| **id == copy.id).for_each(|id| id.clone_from(&dropped.id));
        copy.id.clone_from(&dropped.id);
    }
    Spec { edges: edges.iter().map(|(from, to)| format!("{from} -> {to}")).collect(), ..spec }
}

fn is_copy(node: &NodeSpec, original: &NodeSpec) -> bool {
    node.uses == original.uses && node.id.rsplit_once('-').is_some_and(|(stem, _)| stem == original.id)
}

/// The node of `spec` that has this one's id and plugin.
fn twin<'a>(spec: &'a Spec, node: &NodeSpec) -> Option<&'a NodeSpec> {
    spec.nodes.iter().find(|other| other.id == node.id && file_name(&other.uses) == file_name(&node.uses))
}

/// The settings, and each placeholder that is left at its first value.
fn values(with: &Settings, tune: &BTreeMap<String, Vec<Value>>) -> Settings {
    let written = json!(with).to_string();
    let placeholders = tune.iter().filter(|(key, _)| written.contains(&format!("{{{key}}}")));
    placeholders.filter_map(|(key, values)| Some((key.clone(), values.first()?.clone()))).chain(with.clone()).collect()
}

type Edge = (String, String);

fn edges(spec: &Spec) -> Vec<Edge> {
    let named =
        |graph: Graph| graph.edges().iter().map(|&(from, to)| (graph.id(from).into(), graph.id(to).into())).collect();
    Graph::new(spec).map(named).unwrap_or_default()
}

/// Which `kept` node feeds which, directly or through others that are not kept. To add or drop a node changes none.
fn links(edges: &[Edge], kept: impl Fn(&str) -> bool) -> BTreeSet<Edge> {
    let (mut links, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut open = Vec::from_iter(edges.iter().filter(|(from, _)| kept(from)).map(|(from, to)| (from, to)));
    while let Some((from, to)) = open.pop() {
        if kept(to) {
            links.insert((from.clone(), to.clone()));
        } else if seen.insert((from, to)) {
            open.extend(edges.iter().filter(|(middle, _)| middle == to).map(|(_, next)| (from, next)));
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASELINE: &str = "nodes = [{ id = 'context', uses = 'context' }, { id = 'agent', uses = 'agent', \
                            with.system = '{tone}', tune = { tone = ['Be kind.', ''], max_steps = [8, 1] } }]";

    /// `BASELINE` with these replacements and this ending, against `BASELINE`.
    fn both<T>(replacements: &[(&str, &str)], ending: &str, read: fn(&Spec, &Spec) -> T) -> T {
        let edited = replacements.iter().fold(BASELINE.to_owned(), |text, (old, new)| text.replace(old, new));
        read(&toml::from_str(BASELINE).unwrap(), &toml::from_str(&format!("{edited}\n{ending}")).unwrap())
    }

    fn name(replacements: &[(&str, &str)], ending: &str) -> String {
        both(replacements, ending, Edits::name)
    }

    fn edits(replacements: &[(&str, &str)], ending: &str) -> Edits {
        both(replacements, ending, Edits::between)
    }

    #[test]
    fn a_spec_is_named_by_its_edits() {
        let mask = ("with.system", "middleware = [{ uses = 'mask', with.keep = 5 }], with.system");
        let check = ("} }]", "} }, { id = 'check', uses = 'check' }]");
        assert_eq!(name(&[mask, check], "[retry]\nmax_attempts = 3"), "mask, keep 5 + retry × 3");
        let cascade = "[retry]\nmax_attempts = 2\nworkspace = 'reset'\nwith.model = 'large'";
        assert_eq!(name(&[check], cascade), "retry × 2, fresh workspace, model large");
        let alone = ("{ id = 'context', uses = 'context' }, ", "");
        let tuned = ("with.system", "with.max_steps = 8, with.tone = '', with.system");
        assert_eq!(name(&[alone, check, tuned], ""), "no context + max_steps 8, empty tone + check");
        let copy = "} }, { id = 'agent-2', uses = 'agent', with = { system = '{tone}', tone = 'Be kind.', temperature = 0.7 } }, \
                    { id = 'select', uses = 'select' }]";
        let branches = "edges = ['context -> agent -> select', 'context -> agent-2 -> select']";
        assert_eq!(name(&[("} }]", copy)], branches), "agent-2, temperature 0.7 + select");
        assert_eq!(name(&[("id = 'agent',", "id = 'agent-2', with.temperature = 0.7,")], ""), "temperature 0.7");
        assert_eq!(name(&[], "edges = ['agent -> context']"), "agent → context + no context → agent");
    }

    #[test]
    fn specs_that_make_the_same_edit_share_its_hash() {
        let masked = edits(&[("with.system", "middleware = [{ uses = 'mask' }], with.system")], "").hashes;
        let more = "middleware = [{ uses = 'clip' }, { uses = 'mask', with.keep = 5 }], with.system";
        let tuned = edits(&[("with.system", more)], "").hashes;
        assert!(tuned.len() == 3 && matches!(masked[..], [only] if tuned.contains(&only)));
        assert!(edits(&[("with.system", "with.tone = 'Be kind.', with.system")], "").hashes.is_empty());
    }
}
