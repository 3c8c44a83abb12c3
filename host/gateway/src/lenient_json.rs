//! Reads JSON that holds half a character.

use regex::bytes::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

/// JSON as agents and servers write it. Programs that cut text by UTF-16 units leave half a character, which JSON
/// allows and a Rust string does not.
pub fn parse(json: &[u8]) -> serde_json::Result<Value> {
    static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
        let half = |digits: &str| format!(r"\\u[dD][{digits}][0-9a-fA-F]{{2}}");
        let pattern = format!(r"\\\\|{}{}|({})", half("89abAB"), half("c-fC-F"), half("89a-fA-F"));
        Regex::new(&pattern).expect("it is a valid pattern")
    });
    let mend = |found: &Captures| if found.get(1).is_some() { br"\ufffd".to_vec() } else { found[0].to_vec() };
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&SURROGATES.replace_all(json, mend)))
}
