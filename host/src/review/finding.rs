//! One fault that a reviewer reports, read from JSON that may not be quite as asked for.

use super::answer::label;
use super::severity::Severity;
use crate::slice::ends;
use serde::Serialize;
use serde_json::Value;

const TEXT: usize = 1_000;
/// From one reviewer.
const MAX_FINDINGS: usize = 200;

/// Each code, and what it is for. The last takes any finding whose code is not among them.
pub(super) const CODES: [(&str, &str); 9] = [
    ("bug", "wrong behaviour"),
    ("security", "an opening for an attacker, or a leaked secret"),
    ("data-loss", "data can be lost or corrupted"),
    ("broken-interface", "callers or stored data stop working"),
    ("weakened-check", "a test or guard is removed, loosened or cannot fail"),
    ("missing-test", "new behaviour that no test covers"),
    ("incomplete", "a stub, or a part of the change that is missing"),
    ("performance", "needless time or memory"),
    ("other", "anything else"),
];

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    pub file: String,
    pub line: Option<u64>,
    /// Each distinct way in which it was put.
    pub messages: Vec<String>,
    /// How many reviewers found it.
    pub count: usize,
    pub reviewers: Vec<String>,
}

impl Finding {
    pub(super) fn from_json(json: &Value) -> Self {
        let code = label::<String>(field(json, &["code"])).unwrap_or_default();
        let line = field(json, &["line"]);
        let message = json.as_str().map_or_else(|| field(json, &["message", "description", "summary"]), |_| json);
        Self {
            code: CODES.iter().find(|(known, _)| *known == code).unwrap_or(&CODES[CODES.len() - 1]).0,
            severity: severity(json),
            file: text(field(json, &["file", "path"])).trim_start_matches("./").into(),
            line: line.as_u64().or_else(|| line.as_str()?.parse().ok()),
            messages: vec![if message.is_string() { text(message) } else { ends(&json.to_string(), TEXT) }],
            count: 0,
            reviewers: Vec::new(),
        }
    }
}

/// A severity that cannot be read may mean critical, and so counts as that. With none at all, a finding is major.
fn severity(finding: &Value) -> Severity {
    let given = field(finding, &["severity"]);
    let unread = if given.is_null() || given == "" { Severity::Major } else { Severity::Critical };
    Severity::named_in(&words(given)).unwrap_or(unread)
}

/// A string without its escapes, or any other JSON as it is written.
pub(super) fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The first of `names` that `json` has, in any letter case, or else null.
pub(super) fn field<'a>(json: &'a Value, names: &[&str]) -> &'a Value {
    let named = |name: &&str| json.as_object()?.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    names.iter().find_map(named).map_or(&Value::Null, |(_, value)| value)
}

pub(super) fn text(value: &Value) -> String {
    ends(value.as_str().unwrap_or_default(), TEXT)
}

/// As many as one reviewer may report.
pub(super) fn gravest(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(MAX_FINDINGS);
    findings
}
