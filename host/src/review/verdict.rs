//! What a reviewer says of a diff, and what the panel makes of all that they say.

use super::answer::{Answer, label};
use super::panel::Poll;
use crate::slice::ends;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const TEXT: usize = 1_000;
/// From one reviewer.
const MAX_FINDINGS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    #[serde(alias = "approved")]
    Approve,
    #[serde(alias = "changes-requested")]
    RequestChanges,
    #[serde(alias = "rejected")]
    Reject,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Critical,
    #[serde(alias = "high")]
    Major,
    #[serde(alias = "low")]
    Minor,
}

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

#[derive(Debug, Clone, Serialize)]
pub struct Opinion {
    pub verdict: Judgement,
    pub summary: String,
    #[serde(skip)]
    findings: Vec<Finding>,
}

impl Answer for Opinion {
    /// Only the verdict must be right: a rejection stands, however badly its findings are written.
    fn from_json(json: &Value) -> Option<Self> {
        let text = |value: &Value| ends(value.as_str().unwrap_or_default(), TEXT);
        let finding = |json: &Value| {
            let code = label::<String>(&json["code"]).unwrap_or_default();
            Finding {
                code: CODES.iter().find(|(known, _)| *known == code).unwrap_or(&CODES[CODES.len() - 1]).0,
                severity: label(&json["severity"]).unwrap_or(Severity::Major),
                file: text(&json["file"]).trim_start_matches("./").into(),
                line: json["line"].as_u64().or_else(|| json["line"].as_str()?.parse().ok()),
                messages: vec![text(json.get("message").unwrap_or(json))],
                count: 0,
                reviewers: Vec::new(),
            }
        };
        let findings = json["findings"].as_array().into_iter().flatten().take(MAX_FINDINGS).map(finding).collect();
        Some(Self { verdict: label(&json["verdict"])?, summary: text(&json["summary"]), findings })
    }
}

/// The JSON of `harnest review`, so fields are only ever added.
#[derive(Debug, Serialize)]
pub struct Review {
    pub passed: bool,
    pub reason: String,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// What the reviewers did not see.
    pub omitted: Vec<String>,
    /// None if no one was asked.
    #[serde(flatten)]
    pub poll: Option<Poll<Opinion>>,
}

impl Review {
    pub fn unasked(passed: bool, reason: impl Into<String>) -> Self {
        Self { passed, reason: reason.into(), findings: Vec::new(), omitted: Vec::new(), poll: None }
    }

    pub fn new(poll: Poll<Opinion>, omitted: Vec<String>) -> Self {
        let count = |verdict| poll.votes.iter().filter(|vote| vote.answer.verdict == verdict).count();
        let (rejections, changes, all) = (count(Judgement::Reject), count(Judgement::RequestChanges), poll.votes.len());
        let (passed, reason) = match () {
            _ if rejections > 0 => (false, format!("{rejections} of {all} reviewers rejected the change")),
            _ if !poll.independent => (false, poll.shortfall()),
            _ if 2 * changes >= all => (false, format!("{changes} of {all} reviewers asked for changes")),
            _ => (true, format!("{} of {all} reviewers approved", all - changes)),
        };
        Self { passed, reason, findings: merged(&poll), omitted, poll: Some(poll) }
    }
}

/// Findings are the same if they have one code, file and line.
fn merged(poll: &Poll<Opinion>) -> Vec<Finding> {
    let mut all: Vec<Finding> = Vec::new();
    for (reviewer, found) in
        poll.votes.iter().flat_map(|vote| vote.answer.findings.iter().map(|it| (&vote.reviewer, it)))
    {
        let same = |other: &Finding| (other.code, &other.file, other.line) == (found.code, &found.file, found.line);
        let index = all.iter().position(same).unwrap_or_else(|| {
            all.push(found.clone());
            all.len() - 1
        });
        let finding = &mut all[index];
        finding.severity = finding.severity.min(found.severity);
        for (list, item) in [(&mut finding.messages, &found.messages[0]), (&mut finding.reviewers, reviewer)] {
            if !list.contains(item) {
                list.push(item.clone());
            }
        }
        finding.count = finding.reviewers.len();
    }
    all.sort_by_key(|finding| (finding.severity, std::cmp::Reverse(finding.count), finding.file.clone(), finding.line));
    all
}

impl std::fmt::Display for Judgement {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Approve => "approves",
            Self::RequestChanges => "asks for changes",
            Self::Reject => "rejects",
        })
    }
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
