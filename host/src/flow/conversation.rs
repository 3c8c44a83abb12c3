//! What a trace keeps of a node's conversation. Its JSON is stored and read by plugins, so fields are only ever added.

use harnest_gateway::Api;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A node's main conversation as its provider last got it, with middleware's edits. Sizes are in characters.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ConversationTrace {
    /// How many replies its last request held.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: u32,
    /// Of its longest request.
    pub tokens: u64,
    /// The size of the tools and of all before the first reply, and then that of the rest.
    pub opening: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub history: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub longest_result: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub failed_results: u32,
    /// The most times in a row that the same few steps gave the same results.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: u32,
    /// What the model asked for in its last few steps, clipped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub last_steps: Vec<String>,
    /// For an agent without tools, whose steps are no commands of the trace: the last few that failed, with results.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_steps: Vec<String>,
    /// Its last reply was one that middleware takes for "done".
    #[serde(skip_serializing_if = "is_default")]
    pub done: bool,
    /// Those that it offered.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, ToolTrace>,
    /// The provider caches only up to a mark, and got none.
    #[serde(skip_serializing_if = "is_default")]
    pub unmarked: bool,
    /// The refusals of a request as too long that no middleware mended.
    #[serde(skip_serializing_if = "is_default")]
    pub overflows: u32,
    /// The model reasoned.
    #[serde(skip_serializing_if = "is_default")]
    pub reasons: bool,
    /// For an agent that makes its own calls, as are the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// It went on from a history that the provider keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub stored_history: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ToolTrace {
    /// Of its declaration.
    pub size: usize,
    pub calls: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
