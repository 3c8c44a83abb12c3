//! A critical finding blocks, however it is put.

use super::{opinion, program, repository, review, saying};
use crate::common::Project;
use serde_json::{Value, json};

/// Two reviewers approve, and a third runs `command`.
fn panel(command: &str) -> Project {
    let others = saying("a", &opinion("approve")) + &saying("b", &opinion("approve"));
    repository(&format!("[review]\ntimeout_sec = 5\n{others}{}", program("third", command)))
}

fn finding(severity: impl Into<Value>) -> Value {
    json!({ "code": "bug", "severity": severity.into(), "file": "a.py", "line": 2, "message": "It divides by zero." })
}

fn approving(findings: impl Into<Value>) -> String {
    json!({ "verdict": "approve", "findings": findings.into() }).to_string()
}

#[track_caller]
fn assert_blocks(project: &Project, reply: &str) {
    let (code, result) = review(project.write("reply", reply), "");
    assert_eq!((code, &result["findings"][0]["severity"]), (1, &json!("critical")), "{reply}");
}

#[test]
fn in_any_spelling_and_any_place() {
    let project = panel("cat reply");
    for severity in ["critical", " CRITICAL!", "**Critcal**", "blocker", "P0", "high/critical", "kritisch"] {
        assert_blocks(&project, &approving([finding(severity)]));
    }
    let plain = approving([finding("critical")]);
    for reply in [
        approving([vec![finding("minor"); 300], vec![finding("critical")]].concat()),
        approving(finding("critical")),
        approving(["CRITICAL: it divides by zero"]),
        approving(json!({ "critical": ["It divides by zero."] })),
        approving([json!({ "message": "[Critical] It divides by zero." })]),
        plain.replace("severity", "severity_level"),
        plain.replace("approve", "unsure"),
        plain.replace("findings", "issues").replace("severity", "Severity"),
        plain.replace("]}", r#"], "findings": []}"#),
        plain[..plain.len() - 10].into(),
        format!("I say {plain}\n{}", opinion("approve")),
        format!("- **Critical**: it divides by zero\n{}", opinion("approve")),
        json!({ "result": plain }).to_string(),
    ] {
        assert_blocks(&project, &reply);
    }
}

#[test]
fn from_a_reviewer_that_then_crashes_or_hangs() {
    for command in ["cat reply; exit 3", "cat reply; sleep 600"] {
        assert_blocks(&panel(command), &approving([finding("critical")]));
    }
}

#[test]
fn but_not_a_lesser_finding_or_a_quotation() {
    let project = panel("cat - reply");
    project.write("a.py", r#"alarm = {"severity": "critical"}"#);
    let quoting = json!({ "severity": "minor", "message": r#"Critical: {"severity": "critical"} is unused."# });
    let lesser = ["major", "Medium", "nit", "non-critical", ""].map(finding);
    for reply in [approving(lesser), approving([quoting]), format!("Critical issues: none\n{}", opinion("approve"))] {
        let (code, result) = review(project.write("reply", format!("\n{reply}")), "");
        assert_eq!((code, result["votes"].as_array().unwrap().len()), (0, 3), "{result}");
    }
}
