//! A spec's graph as text, Mermaid or DOT.

use super::data::{MiddlewareSpec, NodeSpec, Retry, Spec, Workspace};
use super::graph::Graph;
use harnest_base::text::{clip, printable};

/// How a graph is drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// Chains of arrows, then a line for each node
    #[default]
    Text,
    /// A Mermaid flowchart
    Mermaid,
    /// Graphviz's language
    Dot,
}

pub fn draw(spec: &Spec, graph: &Graph, format: Format) -> String {
    let lines = match format {
        Format::Text => text(spec, graph),
        Format::Mermaid => mermaid(spec, graph),
        Format::Dot => dot(spec, graph),
    };
    printable(&lines.join("\n"))
}

fn text(spec: &Spec, graph: &Graph) -> Vec<String> {
    let mut lines = chains(graph);
    let width = spec.nodes.iter().map(|node| node.id.len()).max().unwrap_or(0);
    for node in graph.order().iter().map(|&node| &spec.nodes[node]) {
        let settings = node.with.iter().map(|(key, value)| format!("{key} = {}", clip(&value.to_string(), 48)));
        let parts: Vec<String> =
            [node.uses.clone()].into_iter().chain(node.cache.then(|| "cached".into())).chain(settings).collect();
        lines.push(format!("  {:width$}  {}", node.id, parts.join(", ")));
        lines.extend(node.middleware.iter().map(|it| format!("  {:width$}  through {}", "", middleware_label(it))));
    }
    lines.extend(spec.retry.as_ref().map(|retry| format!("  {}", retry_label(retry))));
    lines
}

/// The edges as few lines of `a -> b -> c`. A line ends at a node that an earlier one has passed.
fn chains(graph: &Graph) -> Vec<String> {
    let mut left = graph.edges().to_vec();
    let mut lines = Vec::new();
    let mut drawn = Vec::new();
    for &start in graph.order() {
        while left.iter().any(|edge| edge.0 == start) {
            let mut chain = vec![graph.id(start)];
            let mut at = start;
            while let Some(edge) = left.iter().position(|edge| edge.0 == at) {
                at = left.remove(edge).1;
                chain.push(graph.id(at));
                if drawn.contains(&at) {
                    break;
                }
                drawn.push(at);
            }
            lines.push(chain.join(" -> "));
        }
    }
    if lines.is_empty() {
        lines.push(graph.id(0).into());
    }
    lines
}

fn mermaid(spec: &Spec, graph: &Graph) -> Vec<String> {
    let quote = |label: String| -> String {
        let plain = |c: char| c.is_alphanumeric() || " -_(),.:/".contains(c);
        label.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", c as u32) }).collect()
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    lines.extend(spec.nodes.iter().enumerate().map(|(n, node)| format!("  n{n}[\"{}\"]", quote(label(node)))));
    lines.extend(graph.edges().iter().map(|(from, to)| format!("  n{from} --> n{to}")));
    if let (Some(retry), (first, last)) = (&spec.retry, ends(graph)) {
        lines.push(format!("  n{last} -. \"{}\" .-> n{first}", quote(retry_label(retry))));
    }
    lines
}

fn dot(spec: &Spec, graph: &Graph) -> Vec<String> {
    let mut lines = vec!["digraph harness {".to_owned(), "  rankdir=LR; node [shape=box];".to_owned()];
    lines.extend(spec.nodes.iter().map(|node| format!("  {:?} [label={:?}];", node.id, label(node))));
    lines.extend(graph.edges().iter().map(|&(from, to)| format!("  {:?} -> {:?};", graph.id(from), graph.id(to))));
    if let (Some(retry), (first, last)) = (&spec.retry, ends(graph)) {
        let (first, last) = (graph.id(first), graph.id(last));
        lines
            .push(format!("  {last:?} -> {first:?} [style=dashed, constraint=false, label={:?}];", retry_label(retry)));
    }
    lines.push("}".into());
    lines
}

fn ends(graph: &Graph) -> (usize, usize) {
    let order = graph.order();
    (order[0], order[order.len() - 1])
}

fn label(node: &NodeSpec) -> String {
    let name = if node.id == node.uses { node.id.clone() } else { format!("{}: {}", node.id, node.uses) };
    let name = node
        .middleware
        .iter()
        .fold(name, |name, it| format!("{name} + {}", it.uses.rsplit('/').next().unwrap_or_default()));
    if node.cache { name + " (cached)" } else { name }
}

pub fn middleware_label(middleware: &MiddlewareSpec) -> String {
    let settings = middleware.with.iter().map(|(key, value)| format!("{key} = {}", clip(&value.to_string(), 48)));
    Vec::from_iter(std::iter::once(middleware.uses.clone()).chain(settings)).join(", ")
}

pub fn retry_label(retry: &Retry) -> String {
    let attempts = retry.max_attempts.map_or(String::new(), |max| format!(", up to {max} attempts"));
    let workspace = if retry.workspace == Workspace::Reset { "reset" } else { "kept" };
    format!("retry by {}{attempts}, workspace {workspace}", retry.policy)
}
