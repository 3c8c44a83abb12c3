//! Finds the tools in a request, wherever it declares them.

use crate::api::json::{items, word};
use serde_json::Value;

/// The tools of a request, each with its namespace. They may also be added on the way.
pub(super) fn offered<'a>(tools: &'a Value, input: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let added = items(input).filter(|item| item["type"] == "additional_tools").flat_map(|item| items(&item["tools"]));
    all_tools(items(tools).chain(added))
}

/// The tools in a list that may have namespaces, each with its own.
pub fn all_tools<'a>(declared: impl Iterator<Item = &'a Value>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    declared.flat_map(|tool| match tool["type"] == "namespace" {
        true => items(&tool["tools"]).map(|inner| (word(&tool["name"]), inner)).collect(),
        false => vec![("", tool)],
    })
}
