//! What a reviewer says of a diff, and what the panel makes of all that they say.

use super::answer::{Answer, label};
use super::finding::{Finding, field, gravest, text};
use super::panel::Poll;
use super::severity::Severity;
use super::stray::critical_findings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
        let findings = match field(json, &["findings"]) {
            Value::Array(all) => all.iter().map(Finding::from_json).collect(),
            one if !field(one, &["severity"]).is_null() => vec![Finding::from_json(one)],
            _ => Vec::new(),
        };
        let verdict = label(field(json, &["verdict"]))?;
        Some(Self { verdict, summary: text(field(json, &["summary"])), findings: gravest(findings) })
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
        let findings = merged(&poll);
        let critical = findings.iter().filter(|finding| finding.severity == Severity::Critical).count();
        let (passed, reason) = match () {
            _ if rejections > 0 => (false, format!("{rejections} of {all} reviewers rejected the change")),
            _ if critical == 1 => (false, "a finding is critical".into()),
            _ if critical > 1 => (false, format!("{critical} findings are critical")),
            _ if !poll.independent => (false, poll.shortfall()),
            _ if 2 * changes >= all => (false, format!("{changes} of {all} reviewers asked for changes")),
            _ => (true, format!("{} of {all} reviewers approved", all - changes)),
        };
        Self { passed, reason, findings, omitted, poll: Some(poll) }
    }
}

/// Findings are the same if they have one code, file and line.
fn merged(poll: &Poll<Opinion>) -> Vec<Finding> {
    let mut all: Vec<Finding> = Vec::new();
    let voted = poll.votes.iter().flat_map(|vote| vote.answer.findings.iter().map(|it| (&vote.reviewer, it.clone())));
    let stray =
        poll.replies.iter().flat_map(|(who, reply)| critical_findings(reply).into_iter().map(move |it| (who, it)));
    for (reviewer, found) in voted.chain(stray) {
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
