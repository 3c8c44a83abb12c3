//! Tells the requests that Claude Code and Codex make beside their main conversation.

use crate::api::json::{items, word};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// By default, nothing else marks Claude Code's request for a summary of its conversation.
const COMPACTING: &str = "CRITICAL: Respond with TEXT ONLY";
const SUBAGENT_HEADERS: [&str; 2] = ["x-claude-code-agent-id", "x-openai-subagent"];

pub fn is_side(headers: &HeaderMap, body: &Value) -> bool {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let codex: Value =
        text("x-codex-turn-metadata").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let asked = items(&body["messages"]).filter(|message| message["role"] == "user").last();
    let asked =
        asked.map(|message| items(&message["content"]).last().map_or(&message["content"], |block| &block["text"]));
    SUBAGENT_HEADERS.iter().any(|name| headers.contains_key(*name))
        || text("x-claude-code-request-class").is_some_and(|class| class != "main")
        || codex["request_kind"].as_str().is_some_and(|kind| kind != "turn")
        || asked.is_some_and(|text| word(text).starts_with(COMPACTING))
}
