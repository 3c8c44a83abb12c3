//! Why the agent stopped, and the output that tells later nodes and the retry policy of it.

use harnest_plugin::{Object, Output, json};

use super::asked::Fault;
use super::steps::Steps;

/// Work that is stopped after this many reads in a row has stalled. Dozens are normal in a large repository.
const READS: usize = 100;

#[derive(Clone, Copy)]
pub enum Ended {
    Done,
    Success,
    MaxSteps,
    MaxCalls,
    Repeated,
    Reading,
    Faults(Fault),
}

impl Ended {
    fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Success => "success",
            Self::MaxSteps => "max-steps",
            Self::MaxCalls => "max-calls",
            Self::Repeated => "repeated",
            Self::Reading => "reading",
            Self::Faults(Fault::Truncated) => "truncated",
            Self::Faults(Fault::Looping) => "looping",
            Self::Faults(Fault::Empty) => "empty",
            Self::Faults(Fault::Malformed) => "malformed",
        }
    }
}

/// `fault` is that of the last reply, if it ran nothing.
pub fn output(steps: &Steps, ended: Ended, fault: Option<Fault>) -> Output {
    let (text, quality) = match steps.last() {
        None => ("No command was run.".into(), 0.0),
        Some(last) => (steps.transcript(), if last.succeeded { 0.75 } else { 0.25 }),
    };
    let mut data = Object::from([("steps".into(), json!(steps.count())), ("ended".into(), json!(ended.name()))]);
    if let Some((kind, detail)) = stall(steps, ended, fault) {
        data.insert("stall".into(), json!({ "kind": kind, "detail": detail }));
    }
    Output { text, quality: Some(quality), data, ..Output::default() }
}

/// The kind and the detail of a way of getting nowhere that no check would report.
fn stall(steps: &Steps, ended: Ended, fault: Option<Fault>) -> Option<(&'static str, &str)> {
    match (ended, fault, steps.last()) {
        (.., Some(last)) if last.timed_out => Some(("timeout", &last.command)),
        (Ended::Done | Ended::Success, ..) => None,
        (_, Some(Fault::Looping), _) => Some(("repetition", "one line, to the end of the reply")),
        (_, Some(_), _) => Some(("malformed", "")),
        // Where it changed something before it repeated itself, the check has the word.
        (.., Some(last)) if steps.repeats() > 0 && steps.reads() == steps.count() => {
            Some(("repetition", &last.command))
        }
        (Ended::Reading, ..) => Some(("reading", "")),
        _ => (steps.reads() >= READS).then_some(("reading", "")),
    }
}
