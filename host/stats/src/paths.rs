//! Three questions about a set of runs: a path's Φ, which path does best, and which node is the bottleneck.
//!
//! ```
//! # use harnest_stats as harnest;
//! use harnest::paths::{NodeShare, PathRun, bottleneck, compare_paths, path_phi};
//!
//! let run = |id: &str, cost, quality| PathRun::new(vec![id.into()], quality, vec![NodeShare::new(id, cost, quality)]);
//! let runs = [run("cheap", 10.0, 1.0), run("cheap", 30.0, 0.0), run("careful", 100.0, 1.0)];
//!
//! assert_eq!(path_phi(&runs, &["cheap".into()]), Some(1.0 / 40.0));
//! assert_eq!(compare_paths(&runs)[0].path, ["cheap"]);
//! assert_eq!(bottleneck(&runs).unwrap().id, "careful");
//! ```

use serde::Serialize;
use std::collections::BTreeMap;

/// What a node cost, and how much quality it added to its input's.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NodeShare {
    /// The node's id in its spec.
    pub id: String,
    /// What the node cost.
    pub cost: f64,
    /// The quality of its output less that of its input.
    pub quality_added: f64,
}

impl NodeShare {
    /// The share of the node `id`.
    pub fn new(id: &str, cost: f64, quality_added: f64) -> Self {
        Self { id: id.into(), cost, quality_added }
    }
}

/// One run: the way that its result took, its quality, and every node that ran.
#[derive(Debug, Clone, PartialEq)]
pub struct PathRun {
    path: Vec<String>,
    quality: f64,
    nodes: Vec<NodeShare>,
}

impl PathRun {
    /// A run whose result came through the nodes `path`. `nodes` holds all that ran, on that path or not.
    pub fn new(path: Vec<String>, quality: f64, nodes: Vec<NodeShare>) -> Self {
        Self { path, quality, nodes }
    }
}

/// The means over the runs that took one path.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PathScore {
    /// The ids of the nodes that the result came through.
    pub path: Vec<String>,
    /// How many runs took it.
    pub runs: usize,
    /// Their mean quality.
    pub quality: f64,
    /// Their mean cost, with every node that ran.
    pub cost: f64,
    /// Φ: quality over cost. None where the path cost nothing.
    pub phi: Option<f64>,
}

/// Total quality over total cost of the runs that took `path`. None if there are none, or they cost nothing.
pub fn path_phi(runs: &[PathRun], path: &[String]) -> Option<f64> {
    compare_paths(runs).into_iter().find(|score| score.path == path)?.phi
}

/// Every path that was taken, the highest Φ first.
pub fn compare_paths(runs: &[PathRun]) -> Vec<PathScore> {
    let mut totals: BTreeMap<&[String], (usize, f64, f64)> = BTreeMap::new();
    for run in runs {
        let (count, quality, cost) = totals.entry(&run.path).or_default();
        *count += 1;
        *quality += run.quality;
        *cost += run.nodes.iter().map(|node| node.cost).sum::<f64>();
    }
    let score = |(path, (runs, quality, cost)): (&[String], (usize, f64, f64))| PathScore {
        path: path.to_vec(),
        runs,
        quality: quality / runs as f64,
        cost: cost / runs as f64,
        phi: (cost > 0.0).then(|| quality / cost),
    };
    let mut scores: Vec<PathScore> = totals.into_iter().map(score).collect();
    scores.sort_by(|a, b| b.phi.unwrap_or(-1.0).total_cmp(&a.phi.unwrap_or(-1.0)));
    scores
}

/// The node that costs most for the quality it adds, with its means per run. None if no node cost anything.
pub fn bottleneck(runs: &[PathRun]) -> Option<NodeShare> {
    // Without a floor, any node that adds nothing would be the worst, however little it cost.
    const LEAST_QUALITY: f64 = 0.01;
    let mut means: BTreeMap<&str, NodeShare> = BTreeMap::new();
    for node in runs.iter().flat_map(|run| &run.nodes) {
        let mean = means.entry(&node.id).or_insert_with(|| NodeShare::new(&node.id, 0.0, 0.0));
        mean.cost += node.cost / runs.len() as f64;
        mean.quality_added += node.quality_added / runs.len() as f64;
    }
    let price = |node: &NodeShare| node.cost / node.quality_added.max(LEAST_QUALITY);
    means.into_values().filter(|node| node.cost > 0.0).max_by(|a, b| price(a).total_cmp(&price(b)))
}
