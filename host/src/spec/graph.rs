//! A spec's graph, checked: acyclic, connected, and with one final node.

use super::data::{MAX_NODES, Spec};
use harnest_base::text::suggest;
use petgraph::algo::{astar, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::BTreeSet;

/// Nodes are numbered in the order that the spec lists them.
#[derive(Debug, Clone)]
pub struct Graph {
    ids: Vec<String>,
    edges: Vec<(usize, usize)>,
    feeders: Vec<Vec<usize>>,
    order: Vec<usize>,
    /// Each node with all that comes before it.
    lineage: Vec<BTreeSet<usize>>,
}

impl Graph {
    pub fn new(spec: &Spec) -> Result<Self, String> {
        let ids = checked_ids(spec)?;
        let edges = parse_edges(&spec.edges, &ids)?;
        let mut feeders = vec![Vec::new(); ids.len()];
        for &(from, to) in &edges {
            feeders[to].push(from);
        }
        let mut order = topological(&ids, &edges)?;
        check_ends(&ids, &edges)?;

        let mut depth = vec![0; ids.len()];
        let mut lineage = vec![BTreeSet::new(); ids.len()];
        for &node in &order {
            depth[node] = feeders[node].iter().map(|&feeder| depth[feeder] + 1).max().unwrap_or(0);
            lineage[node] = feeders[node].iter().flat_map(|&feeder| &lineage[feeder]).copied().chain([node]).collect();
        }
        order.sort_by_key(|&node| (depth[node], node));
        Ok(Self { ids, edges, feeders, order, lineage })
    }

    pub fn id(&self, node: usize) -> &str {
        &self.ids[node]
    }

    pub fn edges(&self) -> &[(usize, usize)] {
        &self.edges
    }

    /// In the order that the edges were written.
    pub fn feeders(&self, node: usize) -> &[usize] {
        &self.feeders[node]
    }

    /// Every node after its feeders; nodes that can run together, in the spec's order. The final node is last.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Every node that leads to `node`.
    pub fn before(&self, node: usize) -> impl Iterator<Item = usize> {
        self.lineage[node].iter().copied().filter(move |&other| other != node)
    }

    /// The nodes that lead to `merge` through `feeder` and that not all of its feeders share.
    pub fn since_split(&self, merge: usize, feeder: usize) -> impl Iterator<Item = usize> {
        let shared = move |node: &usize| self.feeders[merge].iter().all(|&other| self.lineage[other].contains(node));
        self.lineage[feeder].iter().copied().filter(move |node| !shared(node))
    }
}

impl Spec {
    /// The same spec with every edge written out as one pair, and no null settings, which TOML cannot hold.
    pub(crate) fn normalized(mut self, graph: &Graph) -> Self {
        self.edges =
            graph.edges().iter().map(|&(from, to)| format!("{} -> {}", graph.id(from), graph.id(to))).collect();
        let settings = self.nodes.iter_mut().map(|node| &mut node.with);
        for with in settings.chain(self.retry.as_mut().map(|retry| &mut retry.with)) {
            with.retain(|_, value| !value.is_null());
        }
        self
    }
}

fn checked_ids(spec: &Spec) -> Result<Vec<String>, String> {
    if spec.nodes.is_empty() {
        return Err("the spec has no nodes; add one, in a file as a [[nodes]] table with `id` and `uses`".into());
    }
    if spec.nodes.len() > MAX_NODES {
        return Err(format!("the spec has {} nodes, and the limit is {MAX_NODES}", spec.nodes.len()));
    }
    let mut ids: Vec<String> = Vec::new();
    for id in spec.nodes.iter().map(|node| &node.id) {
        if !harnest_base::text::is_plain_name(id) {
            return Err(format!("the node id `{id}` must be 1 to 64 letters, digits, `-` or `_`"));
        }
        if ids.contains(id) {
            return Err(format!("two nodes have the id `{id}`; rename one"));
        }
        ids.push(id.clone());
    }
    Ok(ids)
}

fn parse_edges(chains: &[String], ids: &[String]) -> Result<Vec<(usize, usize)>, String> {
    if chains.is_empty() {
        return Ok((1..ids.len()).map(|node| (node - 1, node)).collect());
    }
    let mut seen = BTreeSet::new();
    let mut edges = Vec::new();
    for chain in chains {
        let names: Vec<&str> = chain.split("->").map(str::trim).collect();
        if names.len() < 2 || names.contains(&"") {
            return Err(format!("the edge \"{chain}\" must look like \"a -> b\" or \"a -> b -> c\""));
        }
        let find = |name: &&str| {
            ids.iter().position(|id| id == name).ok_or_else(|| {
                let hint = suggest(name, ids.iter().map(String::as_str));
                format!("the edge \"{chain}\" names an unknown node `{name}`{hint}")
            })
        };
        let nodes = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        edges.extend(nodes.windows(2).map(|pair| (pair[0], pair[1])).filter(|&edge| seen.insert(edge)));
    }
    Ok(edges)
}

fn topological(ids: &[String], edges: &[(usize, usize)]) -> Result<Vec<usize>, String> {
    let mut graph = DiGraph::<(), (), usize>::default();
    for _ in ids {
        graph.add_node(());
    }
    graph.extend_with_edges(edges);
    if let Ok(order) = toposort(&graph, None) {
        return Ok(order.into_iter().map(NodeIndex::index).collect());
    }
    let way_back = |&(from, to): &(usize, usize)| {
        let (_, path) = astar(&graph, to.into(), |node| node.index() == from, |_| 1, |_| 0)?;
        Some([from].into_iter().chain(path.into_iter().map(NodeIndex::index)).map(|node| ids[node].as_str()).collect())
    };
    let cycle: Vec<&str> = edges.iter().find_map(way_back).unwrap_or_default();
    Err(format!("the edges form a cycle, {}; remove one of them, and use [retry] to loop", cycle.join(" -> ")))
}

fn check_ends(ids: &[String], edges: &[(usize, usize)]) -> Result<(), String> {
    let finals: Vec<usize> = (0..ids.len()).filter(|&node| edges.iter().all(|edge| edge.0 != node)).collect();
    if finals.len() == 1 {
        return Ok(());
    }
    if let Some(&lone) = finals.iter().find(|&&node| edges.iter().all(|edge| edge.1 != node)) {
        return Err(format!("the node `{}` is not connected; add it to `edges`, or remove it", ids[lone]));
    }
    let names: Vec<String> = finals.iter().map(|&node| format!("`{}`", ids[node])).collect();
    Err(format!("there are several final nodes, {}; join them with a merge such as `select`", names.join(" and ")))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn spec(ids: &str, edges: &[&str]) -> Spec {
        let nodes: Vec<_> = ids.split(' ').map(|id| serde_json::json!({ "id": id, "uses": "shell" })).collect();
        serde_json::from_value(serde_json::json!({ "edges": edges, "nodes": nodes })).unwrap()
    }

    #[test]
    fn nodes_without_edges_form_a_line() {
        assert_eq!(Graph::new(&spec("a b c", &[])).unwrap().edges(), [(0, 1), (1, 2)]);
    }

    #[test]
    fn feeders_follow_the_edges_and_the_path_follows_the_spec() {
        let graph = Graph::new(&spec("m b a s", &["s -> a -> m", "s->b->m", "s -> a"])).unwrap();
        assert_eq!(graph.feeders(0), [2, 1]);
        assert_eq!(graph.order(), [3, 1, 2, 0]);
        assert_eq!(graph.since_split(0, 2).collect::<Vec<_>>(), [2]);
    }

    #[test]
    fn each_fault_in_a_graph_is_named() {
        let cases: [(&str, &[&str], &str); 8] = [
            ("a b c d", &["a -> b -> c -> d", "c -> b"], "a cycle, b -> c -> b;"),
            ("a b", &["a -> a -> b"], "a cycle, a -> a;"),
            ("draft check", &["draft -> chek"], "unknown node `chek`; did you mean `check`?"),
            ("a a", &[], "two nodes have the id `a`"),
            ("a b c", &["a -> b"], "`c` is not connected"),
            ("a b c", &["a -> b", "a -> c"], "several final nodes, `b` and `c`"),
            ("a b", &["a => b"], "must look like"),
            ("a;b", &[], "must be 1 to 64 letters"),
        ];
        for (ids, edges, expected) in cases {
            let message = Graph::new(&spec(ids, edges)).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn the_node_limit_holds_on_both_sides() {
        let line = |count: usize| spec(&(0..count).map(|n| format!("n{n}")).collect::<Vec<_>>().join(" "), &[]);
        assert!(Graph::new(&line(MAX_NODES)).is_ok());
        assert!(Graph::new(&line(MAX_NODES + 1)).unwrap_err().contains("the limit is 256"));
    }
}
