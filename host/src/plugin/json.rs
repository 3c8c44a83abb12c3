//! JSON on its way to a plugin, and back within its limits.

use super::limits::{Limits, size_once_read};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads JSON that a plugin gave.
pub fn parse<T: DeserializeOwned>(what: &str, json: &str, limits: &Limits) -> Result<T, String> {
    if size_once_read(json) > limits.value_bytes() {
        return Err(format!("{what} is too large once read: {}", limits.value_exceeded()));
    }
    serde_json::from_str(json).map_err(|cause| format!("{what} is not valid: {cause}"))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data is JSON")
}
