//! The baseline's graph and the finalist's, with what differs marked and the cost of each node.

use super::{FinalistView, StudyView, percent};
use crate::events::Phase;
use crate::plugin::plugin_name;
use crate::report::words::figure;
use crate::search::Candidate;
use crate::spec::{Graph, MiddlewareSpec, NodeSpec, Retry, Settings, Spec, middleware_label, retry_label};
use crate::study::TrialKey;
use harnest_base::error::{Error, Result};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A node's box, and the distances between the corners of neighbours. `page.html` draws boxes of this size.
const BOX: (usize, usize) = (176, 58);
const STEP: (usize, usize) = (190, 88);
/// Room at each side for edges that skip a row, and for the retry.
const MARGIN: usize = 34;
/// No node's id holds a bracket.
const POLICY: &str = "[retry]";

/// The baseline beside each finalist, or alone.
pub async fn pairs(study: &StudyView<'_>) -> Result<Vec<Value>> {
    let mut pairs = Vec::new();
    for finalist in &study.finalists {
        let FinalistView { role, candidate, .. } = finalist;
        let changes = changes(&study.baseline.spec, &candidate.spec);
        pairs.push(json!({ "role": role, "changes": changes, "diagrams": diagrams(study, Some(finalist)).await? }));
    }
    if pairs.is_empty() {
        pairs.push(json!({ "diagrams": diagrams(study, None).await? }));
    }
    Ok(pairs)
}

async fn diagrams(study: &StudyView<'_>, finalist: Option<&FinalistView<'_>>) -> Result<Vec<Value>> {
    let (baseline, finalist) = (study.baseline, finalist.map(|finalist| finalist.candidate));
    let mut sides = vec![("baseline", baseline, finalist, "removed", node_costs(study, baseline).await?)];
    if let Some(finalist) = finalist {
        sides.push((finalist.name.as_str(), finalist, Some(baseline), "added", node_costs(study, finalist).await?));
    }
    let most = sides.iter().flat_map(|(.., costs)| costs.values().copied()).fold(0.0, f64::max);
    let mut diagrams = Vec::new();
    for (name, candidate, other, if_alone, costs) in sides {
        let spec = &candidate.spec;
        let graph = Graph::new(spec).map_err(Error::Failed)?;
        let layout = Layout::new(&graph);
        let node = |(node, at): (&NodeSpec, &(usize, usize))| {
            let mark = other.and_then(|other| match node_of(&other.spec, &node.id) {
                None => Some(if_alone),
                Some(twin) => (!node_changes(node, twin).is_empty()).then_some("changed"),
            });
            let cost = costs.get(&node.id).copied().unwrap_or(0.0);
            let (uses, share) = (plugin_name(&node.uses), percent(cost, most));
            json!({ "id": node.id, "uses": uses, "cached": node.cache, "at": at, "mark": mark, "cost": figure(Some(cost)), "share": share })
        };
        let retry = spec.retry.as_ref().map(|retry| {
            let mark = other.and_then(|other| match &other.spec.retry {
                None => Some(if_alone),
                Some(twin) => (twin != retry).then_some("changed"),
            });
            let cost = costs.get(POLICY).copied().filter(|cost| *cost > 0.0).map(|cost| figure(Some(cost)));
            json!({ "path": layout.way_back(&graph), "text": retry_text(retry), "mark": mark, "cost": cost })
        });
        diagrams.push(json!({
            "name": name,
            "id": candidate.id,
            "size": layout.size,
            "nodes": spec.nodes.iter().zip(&layout.corners).map(node).collect::<Vec<_>>(),
            "edges": graph.edges().iter().map(|&edge| layout.way(edge)).collect::<Vec<_>>(),
            "links": spec.edges,
            "retry": retry,
        }));
    }
    Ok(diagrams)
}

/// Means over graded trials: the held-out ones, if there are any.
async fn node_costs(study: &StudyView<'_>, candidate: &Candidate) -> Result<BTreeMap<String, f64>> {
    let phase = study.outcome.first_query().map_or(Phase::Search, Phase::Gate);
    let mut trials = study.db.trials_in(&candidate.id, phase).await?;
    trials.retain(|trial| trial.reward.is_some());
    let mut costs = BTreeMap::new();
    for trial in &trials {
        for run in study.db.runs(&TrialKey::of(&candidate.id, phase, trial)).await? {
            let steps = run.trace.iter().map(|step| (step.id.as_str(), step));
            for (id, step) in steps.chain(run.policy.iter().map(|step| (POLICY, step))) {
                *costs.entry(id.to_owned()).or_default() += step.cost.in_unit(study.outcome.unit) / trials.len() as f64;
            }
        }
    }
    Ok(costs)
}

/// Each node one row below its last feeder, and each row centred.
struct Layout {
    size: (usize, usize),
    corners: Vec<(usize, usize)>,
}

impl Layout {
    fn new(graph: &Graph) -> Self {
        let mut depths = vec![0; graph.order().len()];
        for &node in graph.order() {
            depths[node] = graph.feeders(node).iter().map(|&feeder| depths[feeder] + 1).max().unwrap_or(0);
        }
        let rows: Vec<&[usize]> = graph.order().chunk_by(|&a, &b| depths[a] == depths[b]).collect();
        let widest = rows.iter().map(|row| row.len()).max().unwrap_or(1);
        let mut corners = vec![(0, 0); depths.len()];
        for (down, row) in rows.iter().enumerate() {
            for (across, &node) in row.iter().enumerate() {
                corners[node] = (MARGIN + (widest - row.len() + 2 * across) * STEP.0 / 2, 10 + down * STEP.1);
            }
        }
        Self { size: (2 * MARGIN + (widest - 1) * STEP.0 + BOX.0, 12 + (rows.len() - 1) * STEP.1 + BOX.1), corners }
    }

    /// An SVG path. One that skips a row goes round by the left, so that it crosses no box.
    fn way(&self, (from, to): (usize, usize)) -> String {
        let ((x1, y1), (x2, y2)) = (self.corners[from], self.corners[to]);
        let (x1, y1, x2) = (x1 + BOX.0 / 2, y1 + BOX.1, x2 + BOX.0 / 2);
        let (below, above, side) = (y1 + 10, y2 - 16, MARGIN / 2);
        match y2 - y1 < STEP.1 {
            true => format!("M{x1} {y1}V{}H{x2}V{y2}", y1 + 14),
            false => format!("M{x1} {y1}V{below}H{side}V{above}H{x2}V{y2}"),
        }
    }

    /// From the final node to the first row, by the right.
    fn way_back(&self, graph: &Graph) -> String {
        let last = self.corners[graph.order()[graph.order().len() - 1]];
        let first = self.corners.iter().min_by_key(|(x, y)| (y, std::cmp::Reverse(x))).unwrap_or(&last);
        let side = self.size.0 - MARGIN / 4;
        format!("M{} {}H{side}V{}H{}", last.0 + BOX.0, last.1 + 2 * BOX.1 / 3, first.1 + BOX.1 / 3, first.0 + BOX.0)
    }
}

fn node_of<'a>(spec: &'a Spec, id: &str) -> Option<&'a NodeSpec> {
    spec.nodes.iter().find(|node| node.id == id)
}

fn retry_text(retry: &Retry) -> String {
    retry_label(&Retry { policy: plugin_name(&retry.policy).into(), ..retry.clone() })
}

/// Every difference between two specs, each with a mark, a subject and a text.
fn changes(before: &Spec, after: &Spec) -> Vec<(&'static str, String, String)> {
    let mut changes = Vec::new();
    let gone = before.nodes.iter().filter(|node| node_of(after, &node.id).is_none());
    changes.extend(gone.map(|node| ("removed", node.id.clone(), String::new())));
    for node in &after.nodes {
        match node_of(before, &node.id) {
            None => changes.push(("added", node.id.clone(), format!("uses {}", plugin_name(&node.uses)))),
            Some(old) => {
                changes.extend(node_changes(old, node).into_iter().map(|text| ("changed", node.id.clone(), text)))
            }
        }
    }
    let edges = |spec: &Spec| spec.edges.iter().cloned().collect::<BTreeSet<_>>();
    let kept = |edge: &&String| edge.split(" -> ").all(|id| node_of(before, id).and(node_of(after, id)).is_some());
    for (mark, own, other) in [("removed", before, after), ("added", after, before)] {
        changes
            .extend(edges(own).difference(&edges(other)).filter(kept).map(|edge| (mark, edge.clone(), String::new())));
    }
    let mut retry = |mark, text| changes.push((mark, "retry".into(), text));
    match (&before.retry, &after.retry) {
        (None, Some(new)) => retry("added", retry_text(new)),
        (Some(old), None) => retry("removed", retry_text(old)),
        (Some(old), Some(new)) => {
            let [was, is] = [old, new].map(retry_text);
            let whole = (was != is).then(|| format!("{was} → {is}"));
            whole.into_iter().chain(setting_changes(&old.with, &new.with)).for_each(|text| retry("changed", text));
        }
        (None, None) => {}
    }
    changes
}

fn node_changes(old: &NodeSpec, new: &NodeSpec) -> Vec<String> {
    let own = |node: &NodeSpec| {
        Settings::from([("uses".into(), json!(plugin_name(&node.uses))), ("cache".into(), json!(node.cache))])
    };
    let listed = |node: &NodeSpec| {
        let named =
            node.middleware.iter().map(|it| MiddlewareSpec { uses: plugin_name(&it.uses).into(), ..it.clone() });
        Some(Vec::from_iter(named.map(|it| middleware_label(&it))).join(" + "))
            .filter(|text| !text.is_empty())
            .unwrap_or("none".into())
    };
    let middleware = (listed(old) != listed(new)).then(|| format!("middleware: {} → {}", listed(old), listed(new)));
    [setting_changes(&own(old), &own(new)), setting_changes(&old.with, &new.with), Vec::from_iter(middleware)].concat()
}

fn setting_changes(old: &Settings, new: &Settings) -> Vec<String> {
    let shown = |value: Option<&Value>| value.map_or("its default".into(), Value::to_string);
    let names: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names.into_iter().map(|name| format!("{name}: {} → {}", shown(old.get(name)), shown(new.get(name)))).collect()
}
