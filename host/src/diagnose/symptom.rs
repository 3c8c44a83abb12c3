//! What a failed trial's own trace says of its cause, without asking any model.

use super::category::Category;
use crate::flow::{NodeVerdict, Run, Step};
use crate::slice::{ends, error_lines};
use crate::trial::{Status, Trial};
use serde::Serialize;

const EXAMPLE: usize = 200;

/// In lower case. How tools report a fault that may be gone on the next try.
const PASSING_FAULTS: [&str; 10] = [
    "temporar",
    "try again",
    "connection refused",
    "connection reset",
    "connection timed out",
    "service unavailable",
    "too many requests",
    "could not resolve",
    "could not get lock",
    "resource busy",
];
/// In lower case. How tools report a name that was guessed wrong.
const WRONG_NAMES: [&str; 7] =
    ["no such", "not found", "no module named", "does not exist", "keyerror", "cannot find", "unrecognized option"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    BrokenSandbox,
    OutOfTime,
    OverBudget,
    NodeError,
    NothingRan,
    PassingFault,
    WrongName,
    NotRetried,
    RetriesFailed,
    Unchecked,
    WeakCheck,
}

impl Cause {
    /// The category that it suggests, and the words that follow "failed:".
    pub fn meaning(self) -> (Category, &'static str) {
        match self {
            Self::BrokenSandbox => (Category::Environment, "the sandbox broke"),
            Self::OutOfTime => (Category::HarnessStructure, "the task's time ran out"),
            Self::OverBudget => (Category::HarnessStructure, "the trial's budget ran out"),
            Self::NodeError => (Category::HarnessStructure, "a node ended in an error"),
            Self::NothingRan => (Category::Prompt, "the model gave no command to run"),
            Self::PassingFault => (Category::Environment, "a command met a fault that may pass"),
            Self::WrongName => (Category::MissingContext, "a command named something that is not there"),
            Self::NotRetried => (Category::HarnessStructure, "the check failed, and nothing tried again"),
            Self::RetriesFailed => (Category::ModelLimit, "the check failed on every attempt"),
            Self::Unchecked => (Category::CheckOrVerifier, "nothing checked the work"),
            Self::WeakCheck => (Category::CheckOrVerifier, "the check passed work that the verifier failed"),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Symptom {
    pub cause: Cause,
    /// The line of the trace that shows it.
    pub example: String,
}

impl Symptom {
    /// None for a trial that was solved, or not graded.
    pub fn of(trial: &Trial, runs: &[Run]) -> Option<Self> {
        trial.reward.filter(|&reward| reward < 1.0)?;
        let note = trial.note.as_deref().unwrap_or_default();
        let (cause, example) = match trial.status {
            Status::Broken => (Cause::BrokenSandbox, note),
            Status::Timeout => (Cause::OutOfTime, note),
            Status::OverBudget => (Cause::OverBudget, note),
            Status::Error => (Cause::NodeError, note),
            _ => in_trace(trial, runs.last().map_or(&[], |run| &run.trace)),
        };
        Some(Self { cause, example: ends(example, EXAMPLE) })
    }
}

fn in_trace<'a>(trial: &Trial, steps: &'a [Step]) -> (Cause, &'a str) {
    let (checks, work): (Vec<&Step>, Vec<&Step>) = steps.iter().partition(|step| step.is_check());
    if let Some(refusal) = work.iter().rev().find_map(|step| step.agent.as_ref()?.refusal.as_deref()) {
        return (Cause::NodeError, refusal);
    }
    let last_words = work.last().map_or("", |step| step.output.text.as_str());
    // What ran before the first model call, such as a look around, is not the model's doing.
    let acting = work.iter().position(|step| !step.calls.is_empty()).unwrap_or(0);
    let Some(last) = work[acting..].iter().flat_map(|step| step.work()).next_back() else {
        return (Cause::NothingRan, last_words);
    };
    // An earlier command's error is one that the model saw, and got past.
    let complaint = if last.exit_code == 0 { error_lines(&last.output).unwrap_or_default() } else { &last.output };
    let line_with = |phrases: &[&str]| {
        complaint.lines().rfind(|line| phrases.iter().any(|phrase| line.to_lowercase().contains(phrase)))
    };
    let failed_check =
        checks.iter().rfind(|step| step.output.verdict == Some(NodeVerdict::Failed)).filter(|_| !trial.accepted);
    match (line_with(&PASSING_FAULTS), line_with(&WRONG_NAMES), failed_check) {
        (Some(line), ..) => (Cause::PassingFault, line),
        (_, Some(line), _) => (Cause::WrongName, line),
        (.., Some(check)) if trial.attempts > 1 => (Cause::RetriesFailed, &check.output.text),
        (.., Some(check)) => (Cause::NotRetried, &check.output.text),
        _ if checks.is_empty() => (Cause::Unchecked, &last.command),
        _ => (Cause::WeakCheck, &last.command),
    }
}
