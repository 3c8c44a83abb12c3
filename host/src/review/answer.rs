//! Finds a reviewer's JSON among whatever else it wrote.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// What a reviewer must give for its reply to count.
pub trait Answer: Sized {
    fn from_json(json: &Value) -> Option<Self>;

    /// The last object that is an answer, among those that begin a line or a fenced block.
    fn find(reply: &str) -> Option<Self> {
        let reply = harnest_base::text::decode_lossy(reply.as_bytes());
        let opens = |&(at, _): &(usize, &str)| {
            let before = reply[..at].trim_end_matches([' ', '\t']);
            before.is_empty() || before.ends_with(['\n', '`']) || before.ends_with("```json")
        };
        reply.rmatch_indices('{').filter(opens).find_map(|(at, _)| {
            Self::from_json(&serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok()?)
        })
    }
}

/// One of a fixed list of words, in any letter case, with spaces or underscores for its hyphens.
pub fn label<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_value(value.as_str()?.trim().to_lowercase().replace([' ', '_'], "-").into()).ok()
}
