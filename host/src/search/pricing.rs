//! Prices an edit of middleware on the search's recorded calls, so that one which cannot save is never tried.

use super::facts;
use super::inputs::Search;
use crate::events::Phase;
use crate::flow::{Chain, Estimate, Recorded};
use crate::plugin::Configured;
use crate::spec::Spec;
use crate::study::Db;
use crate::trial::ReadySpec;
use harnest_base::error::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An edit saves if it leaves no more than this share of the bill.
const SAVES: f64 = 0.995;
/// Trials are priced until they have this many calls, which bounds the time that each edit takes.
const MAX_CALLS: usize = 600;

/// What an edit that aims at cost would leave of its parent's bill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Priced {
    /// The names of the middleware in which they differ.
    pub middleware: String,
    /// In the study's unit.
    pub share: f64,
    /// In dollars or, where the config has no prices, at the usual ones.
    pub bill_share: f64,
}

impl Priced {
    /// Fewer tokens are no saving where they break the cache, and so cost more.
    pub fn saves(&self) -> bool {
        self.share <= SAVES && self.bill_share <= 1.0
    }

    pub fn sentence(&self) -> String {
        format!("On recorded calls, its cost is estimated at {:.2} of its parent's.", self.share)
    }

    /// For one that is not tried.
    pub fn note(&self) -> String {
        let name = &self.middleware;
        match self.bill_share <= SAVES {
            true => format!(
                "`{name}` would save dollars but no tokens, by an estimate on recorded calls, so it was not tried. To \
                 search for it, give the models prices, so that cost is counted in usd."
            ),
            false => {
                format!("Settings of `{name}` that cannot save, by an estimate on recorded calls, were not tried.")
            }
        }
    }
}

/// The calls of the node `id` in some of the search trials of the spec `spec`, with at most about `most` in all.
pub async fn recorded(db: &Db, spec: &str, id: &str, most: usize) -> Result<Vec<Recorded>> {
    let mut keys = db.trial_keys().await?;
    keys.retain(|key| key.candidate == spec && key.phase == Phase::Search.to_string());
    keys.dedup_by(|later, first| later.task == first.task);
    // Names that sort together are often tasks of one kind.
    keys.sort_by_cached_key(|key| harnest_base::text::seed_of(&key.task));
    let (mut all, mut count) = (Vec::new(), 0);
    for key in keys {
        let (runs, calls) = db.trace(&key).await?;
        let trial = Recorded::of(id, &runs, &calls);
        count += trial.len();
        all.extend((trial.len() > 0).then_some(trial));
        if count >= most {
            break;
        }
    }
    Ok(all)
}

/// It holds the calls of the spec that it last read, and what it has priced on them.
#[derive(Default)]
pub struct Pricer {
    /// The spec's id and the node's.
    source: (String, String),
    recorded: Vec<Recorded>,
    estimates: BTreeMap<String, Estimate>,
}

impl Pricer {
    /// None if `edited` may do more than change the bill, or if nothing that was recorded can tell.
    pub async fn price(
        &mut self,
        search: &Search<'_>,
        parent: &Arc<ReadySpec>,
        edited: &ReadySpec,
    ) -> Result<Option<Priced>> {
        let Some(node) = only_difference(parent, edited) else { return Ok(None) };
        let (db, fact) = (&search.study.db, facts::priced(&parent.id, &edited.id));
        // A resume has more trials to price on, and a replay has no traces.
        match db.fact(fact).await? {
            Some(stored) => return Ok(stored),
            None if search.config.replay.is_some() => return Ok(None),
            None => {}
        }
        let priced = self.estimate(search, parent, edited, node).await?;
        db.set_fact(facts::priced(&parent.id, &edited.id), &priced).await?;
        Ok(priced)
    }

    async fn estimate(
        &mut self,
        search: &Search<'_>,
        parent: &ReadySpec,
        edited: &ReadySpec,
        node: usize,
    ) -> Result<Option<Priced>> {
        let (id, old, new) = (&parent.spec.nodes[node].id, &parent.nodes[node], &edited.nodes[node]);
        // Calls are recorded as their middleware left them, so they serve only for lists that have all of that.
        let fits = |source: &ReadySpec| {
            let own = &source.nodes[source.spec.nodes.iter().position(|node| node.id == *id)?];
            let has_all = without(own, old).is_empty() && without(own, new).is_empty();
            (has_all && own.settings == old.settings).then(|| (source.id.clone(), without(old, own), without(new, own)))
        };
        let Some((source, before, after)) = fits(parent).or_else(|| fits(&search.baseline)) else { return Ok(None) };
        if self.source != (source.clone(), id.clone()) {
            let recorded = recorded(&search.study.db, &source, id, MAX_CALLS).await?;
            *self = Self { source: (source, id.clone()), recorded, estimates: BTreeMap::new() };
        }
        // To end an overflow is worth more than its bill shows.
        if self.recorded.iter().any(Recorded::has_overflow) {
            return Ok(None);
        }
        let (before, after) = (self.total(search, &before).await, self.total(search, &after).await);
        let priced = |share| Priced {
            middleware: changed(old, new).first().map(|it| it.plugin.name().to_owned()).unwrap_or_default(),
            bill_share: after.bill_share_of(&before),
            share,
        };
        Ok(after.share_of(&before, search.config.unit()).filter(|_| after.notices.is_empty()).map(priced))
    }

    async fn total(&mut self, search: &Search<'_>, middleware: &[Configured]) -> Estimate {
        let name =
            serde_json::json!(Vec::from_iter(middleware.iter().map(|it| (&it.plugin.uses, &it.settings)))).to_string();
        if !self.estimates.contains_key(&name) {
            let (chain, mut estimate) = (Chain::of(middleware), Estimate::default());
            for trial in &self.recorded {
                estimate.add(&chain, trial, search.study.models()).await;
            }
            self.estimates.insert(name.clone(), estimate);
        }
        self.estimates[&name].clone()
    }
}

/// The middleware of `node` that `other` lacks.
fn without(node: &Configured, other: &Configured) -> Vec<Configured> {
    let is_same = |a: &Configured, b: &Configured| a.plugin.uses == b.plugin.uses && a.settings == b.settings;
    node.middleware.iter().filter(|own| !other.middleware.iter().any(|it| is_same(own, it))).cloned().collect()
}

/// What `new` has that `old` lacks, and then the reverse.
fn changed(old: &Configured, new: &Configured) -> Vec<Configured> {
    [without(new, old), without(old, new)].concat()
}

/// The node to which `edited` adds middleware that aims at cost, or on which it tunes such, if that is all that differs.
fn only_difference(parent: &ReadySpec, edited: &ReadySpec) -> Option<usize> {
    let bare = |harness: &ReadySpec| -> Spec {
        let mut spec = harness.spec.clone();
        spec.nodes.iter_mut().for_each(|node| node.middleware.clear());
        spec
    };
    let pairs = parent.nodes.iter().zip(&edited.nodes).enumerate();
    let differing = Vec::from_iter(pairs.filter(|(_, (old, new))| !changed(old, new).is_empty()));
    let [(node, (old, new))] = differing[..] else { return None };
    let aims_at_cost =
        |it: &Configured| it.plugin.description.rest.get("aims_at_cost").is_some_and(|aims| aims == true);
    let is_for_cost = !without(new, old).is_empty() && changed(old, new).iter().all(aims_at_cost);
    (is_for_cost && bare(parent) == bare(edited)).then_some(node)
}
