//! Which workspace each node works in.
//!
//! Workspaces are numbered. 0 is the trial's own, and each branch that needs the shell or files gets a
//! fork of the one around it. That works only where such branches nest.

use super::graph::Graph;
use petgraph::unionfind::UnionFind;
use std::collections::BTreeMap;

#[derive(Debug, Clone)]
pub struct Forks {
    of_node: Vec<usize>,
    parents: Vec<Option<usize>>,
}

impl Forks {
    pub fn new(graph: &Graph, needs_workspace: &[bool]) -> Result<Self, String> {
        let mut forks = Self { of_node: vec![0; needs_workspace.len()], parents: vec![None] };
        forks.divide(graph, needs_workspace, graph.order(), 0)?;
        Ok(forks)
    }

    pub fn count(&self) -> usize {
        self.parents.len()
    }

    pub fn of(&self, node: usize) -> usize {
        self.of_node[node]
    }

    /// `workspace`, then each workspace around it, out to the trial's own.
    pub fn outward(&self, workspace: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(workspace), |&workspace| self.parents[workspace])
    }

    /// Keeps in `workspace` the nodes that every way through `part` passes, and forks for the branches between them.
    fn divide(&mut self, graph: &Graph, needs: &[bool], part: &[usize], workspace: usize) -> Result<(), String> {
        for &node in part {
            self.of_node[node] = workspace;
        }
        let trunk = trunk(graph, part);
        for between in part.split(|node| trunk.contains(node)) {
            for branch in branches(graph, between) {
                if !branch.iter().any(|&node| needs[node]) {
                    continue;
                }
                if branch.len() == part.len() {
                    let ids: Vec<&str> = part.iter().map(|&node| graph.id(node)).collect();
                    return Err(format!(
                        "the branches through {} cross, and they need the shell or files; such branches each get \
                         a fork of the workspace, so they must nest and rejoin at one merge",
                        ids.join(", ")
                    ));
                }
                self.parents.push(Some(workspace));
                self.divide(graph, needs, &branch, self.parents.len() - 1)?;
            }
        }
        Ok(())
    }
}

/// The nodes of `part`, which is in running order, that no edge jumps over.
fn trunk(graph: &Graph, part: &[usize]) -> Vec<usize> {
    let place: BTreeMap<usize, usize> = part.iter().zip(1..).map(|(&node, place)| (node, place)).collect();
    // reach[p] is the furthest place that an edge from place p leads to; place 0 is all that comes before.
    let mut reach = vec![0; part.len() + 1];
    for &(from, to) in graph.edges() {
        let (from, to) = (place.get(&from).copied(), place.get(&to).copied());
        if from.is_some() || to.is_some() {
            let from = from.unwrap_or(0);
            reach[from] = reach[from].max(to.unwrap_or(usize::MAX));
        }
    }
    let last_root = part.iter().rposition(|&node| graph.feeders(node).is_empty()).map_or(0, |index| index + 1);
    let mut furthest = reach[0].max(last_root);
    let mut trunk = Vec::new();
    for (&node, place) in part.iter().zip(1..) {
        if furthest <= place {
            trunk.push(node);
        }
        furthest = furthest.max(reach[place]);
    }
    trunk
}

/// The connected pieces of `nodes`, each in running order.
fn branches(graph: &Graph, nodes: &[usize]) -> Vec<Vec<usize>> {
    let mut sets = UnionFind::new(graph.order().len());
    for &node in nodes {
        for &feeder in graph.feeders(node).iter().filter(|feeder| nodes.contains(feeder)) {
            sets.union(node, feeder);
        }
    }
    let mut pieces: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for &node in nodes {
        pieces.entry(sets.find(node)).or_default().push(node);
    }
    pieces.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::super::graph::tests::spec;
    use super::*;

    /// How many forks deep each node works. Upper-case ids need the workspace.
    fn depths(ids: &str, edges: &[&str]) -> Result<Vec<usize>, String> {
        let needs: Vec<bool> = ids.split(' ').map(|id| id.starts_with(char::is_uppercase)).collect();
        let forks = Forks::new(&Graph::new(&spec(ids, edges)).unwrap(), &needs)?;
        Ok((0..needs.len()).map(|node| forks.outward(forks.of(node)).count() - 1).collect())
    }

    #[test]
    fn only_branches_that_need_the_workspace_fork() {
        assert_eq!(depths("A B C", &[]).unwrap(), [0, 0, 0]);
        assert_eq!(depths("S a B m", &["S -> a -> m", "S -> B -> m"]).unwrap(), [0, 0, 1, 0]);
        assert_eq!(depths("A B m", &["A -> m", "B -> m"]).unwrap(), [1, 1, 0]);
    }

    #[test]
    fn a_branch_that_can_be_bypassed_forks() {
        assert_eq!(depths("S A m", &["S -> A -> m", "S -> m"]).unwrap(), [0, 1, 0]);
    }

    #[test]
    fn branches_nest() {
        let edges = ["s -> A -> B -> i -> m", "A -> C -> i", "s -> D -> m"];
        assert_eq!(depths("s A B C i D m", &edges).unwrap(), [0, 1, 2, 2, 1, 1, 0]);
    }

    #[test]
    fn crossing_branches_are_refused_only_if_they_need_the_workspace() {
        let edges = |a: &str| [format!("s -> {a} -> c -> m"), format!("{a} -> d -> m"), "s -> b -> d".into()];
        let depths_with = |a| depths(&format!("s {a} b c d m"), &edges(a).each_ref().map(String::as_str));
        assert!(depths_with("a").is_ok());
        assert!(depths_with("A").unwrap_err().contains("A, b, c, d cross"));
    }
}
