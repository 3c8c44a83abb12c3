//! The events in one record of another agent's transcript: a step of ATIF, or an entry of an event log.
//!
//! Logs share no schema, but mostly a vocabulary. So each fact is looked for under its usual names, in the
//! record's payload first.

use super::event::{Event, Status};
use super::slicer::Slicer;
use serde_json::{Map, Value};
use std::collections::VecDeque;

const PAYLOADS: [&str; 6] = ["payload", "data", "message", "item", "msg", "event"];
/// Objects that may say how a command ended.
const ANNEXES: [&str; 5] = ["extra", "extras", "metadata", "details", "tool_result_metadata"];
const KINDS: [&str; 6] = ["role", "type", "kind", "event", "event_type", "source"];
const MESSAGES: [&str; 9] = ["message", "msg", "text", "command", "cmd", "reason", "summary", "detail", "action"];
const OUTPUTS: [&str; 8] =
    ["output", "aggregated_output", "stdout", "stderr", "diagnostics", "result", "errors", "traceback"];
const ERRORS: [&str; 3] = ["error", "errorMessage", "error_message"];
const EXIT_CODES: [&str; 4] = ["exit_code", "exitCode", "returncode", "return_code"];
const ERROR_FLAGS: [&str; 4] = ["is_error", "isError", "tool_result_is_error", "timed_out"];
const PASS_FLAGS: [&str; 3] = ["success", "passed", "ok"];
const STATES: [&str; 5] = ["status", "level", "severity", "outcome", "subtype"];
/// The id by which a result names its call.
const CALL_IDS: [&str; 5] = ["source_call_id", "tool_call_id", "tool_use_id", "toolCallId", "call_id"];

const STALL_WORDS: [&str; 8] =
    ["stall", "stalled", "stuck", "escalate", "escalated", "escalation", "handoff", "parked"];
const FAILURE_WORDS: [&str; 9] =
    ["error", "exception", "fail", "failed", "failure", "fatal", "panic", "timeout", "aborted"];
/// How tools that give plain text state an exit code.
const EXIT_PHRASES: [&str; 5] = ["<returncode>", "[exit_code] ", "Exit code: ", "Exit code ", "exited with code "];
/// How many calls may wait for their results.
const MAX_WAITING: usize = 64;

/// A record's objects, the innermost payload first.
struct Fields<'a>(Vec<&'a Map<String, Value>>);

impl<'a> Fields<'a> {
    fn of(record: &'a Map<String, Value>) -> Self {
        let inner = |outer: &&'a Map<String, Value>| PAYLOADS.iter().find_map(|key| outer.get(*key)?.as_object());
        let mut layers: Vec<_> = std::iter::successors(Some(record), inner).collect();
        layers.reverse();
        Self(layers)
    }

    fn all(&self, keys: &[&str]) -> impl Iterator<Item = &'a Value> {
        self.0.iter().flat_map(move |layer| keys.iter().filter_map(|key| layer.get(*key))).filter(|it| !it.is_null())
    }

    fn word(&self, keys: &[&str]) -> Option<&'a str> {
        self.all(keys).filter_map(Value::as_str).find(|text| !text.is_empty())
    }

    fn list(&self, key: &str) -> &'a [Value] {
        self.all(&[key]).find_map(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn with_annexes(&self) -> Self {
        let mut layers = self.0.clone();
        for _depth in 0..2 {
            let annexes: Vec<_> = Self(layers.clone()).all(&ANNEXES).filter_map(Value::as_object).collect();
            layers.extend(annexes);
        }
        Self(layers)
    }
}

/// Feeds records to a slicer. A call and its result become one event.
pub struct Log {
    pub slicer: Slicer,
    /// Calls by id, until their results come.
    waiting: VecDeque<(String, Event)>,
}

impl Log {
    pub fn new(slicer: Slicer) -> Self {
        Self { slicer, waiting: VecDeque::new() }
    }

    pub fn finish(mut self) -> Slicer {
        self.give_up_waiting(0);
        self.slicer
    }

    pub fn record(&mut self, record: &Value) {
        let Some(fields) = record.as_object().map(Fields::of) else {
            return self.plain("text", &text_of(record));
        };
        let kind = fields.word(&KINDS).unwrap_or("event");
        if is_result(kind) {
            return self.result(&fields);
        }
        if is_call(kind) && fields.word(&CALL_IDS).is_some() {
            return self.call(&fields);
        }

        let objects = |list: &'_ [Value]| list.iter().filter_map(Value::as_object).cloned().collect::<Vec<_>>();
        let (mut calls, mut results) = (objects(fields.list("tool_calls")), Vec::new());
        for block in fields.list("content").iter().filter_map(Value::as_object) {
            match block.get("type").and_then(Value::as_str) {
                Some(kind) if is_result(kind) => results.push(block),
                Some(kind) if is_call(kind) => calls.push(block.clone()),
                _ => {}
            }
        }
        let observed = fields.all(&["observation"]).filter_map(|observation| observation["results"].as_array());
        results.extend(observed.flatten().filter_map(Value::as_object));

        let event = spoken(kind, &fields);
        let says_something = !event.message.is_empty() || event.signal().is_some();
        if says_something {
            self.give_up_waiting(0);
        }
        if says_something || (calls.is_empty() && results.is_empty()) {
            self.slicer.push(event);
        }
        calls.iter().for_each(|call| self.call(&Fields(vec![call])));
        for result in results {
            // ATIF may note a result's fate on its step.
            let step = fields.all(&["extra"]).filter_map(Value::as_object);
            self.result(&Fields([result].into_iter().chain(step).collect()));
        }
    }

    /// A line that is no JSON object.
    pub fn plain(&mut self, kind: &str, text: &str) {
        self.slicer.push(Event { output: text.into(), ..Event::new(kind, text) });
    }

    fn call(&mut self, fields: &Fields) {
        let function = fields.all(&["function"]).filter_map(Value::as_object);
        let fields = Fields(function.chain(fields.0.iter().copied()).collect());
        let name = fields.word(&["function_name", "name", "tool"]).unwrap_or("tool");
        let arguments = fields.all(&["arguments", "input", "args"]).next().map(command_of).unwrap_or_default();
        let id = fields.word(&CALL_IDS).or(fields.word(&["id"])).unwrap_or_default();
        self.give_up_waiting(MAX_WAITING);
        self.waiting.push_back((id.into(), Event { works: true, ..Event::new(name, arguments) }));
    }

    fn result(&mut self, fields: &Fields) {
        let call = match fields.word(&CALL_IDS) {
            Some(id) => {
                self.waiting.iter().position(|(waiting, _)| waiting == id).and_then(|at| self.waiting.remove(at))
            }
            // One screen of a terminal answers all the keys typed before it.
            None => {
                self.give_up_waiting(1);
                self.waiting.pop_back()
            }
        };
        let unpaired = || {
            let name = fields.word(&["toolName", "name", "tool"]).unwrap_or("result");
            Event::new(name, fields.word(&MESSAGES).unwrap_or_default())
        };
        let output = joined(fields.all(&["content"]).chain(fields.all(&OUTPUTS)).chain(fields.all(&ERRORS)));
        let status = status("", fields, &output);
        self.slicer.push(Event { output, status, works: true, ..call.map_or_else(unpaired, |(_, call)| call) });
    }

    fn give_up_waiting(&mut self, keep: usize) {
        let unanswered = self.waiting.len().saturating_sub(keep);
        self.waiting.drain(..unanswered).for_each(|(_, call)| self.slicer.push(call));
    }
}

fn is_call(kind: &str) -> bool {
    matches!(kind, "tool_use" | "toolCall") || kind.ends_with("_call")
}

fn is_result(kind: &str) -> bool {
    matches!(kind, "tool" | "tool_result" | "toolResult") || kind.ends_with("_call_output")
}

/// The record itself, without the calls and results in it.
fn spoken(kind: &str, fields: &Fields) -> Event {
    let said = fields.all(&MESSAGES).filter(|value| !value.is_object()).map(text_of).find(|text| !text.is_empty());
    let content = joined(fields.all(&["content"]));
    let (message, printed) = match said {
        Some(said) if content.is_empty() => (said, fields.word(&["observation"]).unwrap_or_default().to_owned()),
        Some(said) => (said, content),
        None => (content, String::new()),
    };
    let mut output = printed + &joined(fields.all(&OUTPUTS).chain(fields.all(&ERRORS)));
    // Some agents hand a command's result to the model as the user's turn.
    let relayed = message.starts_with(EXIT_PHRASES[0]);
    let status = status(kind, fields, if relayed { &message } else { &output });
    if relayed {
        return Event { output: message, status, works: true, ..Event::new("result", "") };
    }
    if output.is_empty() && matches!(status, Status::Failed(_)) {
        // The cause is often at the end of a long message.
        output.extend(message.chars().nth(super::slicer::MESSAGE).map(|_| message.as_str()));
    }
    let works = is_call(kind) || fields.all(&["command", "cmd"]).chain(fields.all(&EXIT_CODES)).next().is_some();
    Event { kind: kind.into(), message, output, status, works }
}

fn status(kind: &str, fields: &Fields, output: &str) -> Status {
    let labels = || fields.all(&KINDS[1..]).chain(fields.all(&STATES)).filter_map(Value::as_str).chain([kind]);
    let named = |words: &[&str]| labels().find(|label| has_word(label, words)).map(str::to_owned);
    if let Some(label) = named(&STALL_WORDS) {
        return Status::Stalled(label);
    }
    let annexed = fields.with_annexes();
    let code = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let exit = annexed.all(&EXIT_CODES).find_map(code).or_else(|| stated_exit(output));
    let errors = annexed.all(&ERROR_FLAGS).filter_map(Value::as_bool);
    let flags: Vec<bool> = errors.chain(fields.all(&PASS_FLAGS).filter_map(|flag| Some(!flag.as_bool()?))).collect();
    let has_error = fields.all(&ERRORS).any(|error| *error != false && !text_of(error).is_empty());
    match (exit, named(&FAILURE_WORDS)) {
        (Some(code), _) if code != 0 => Status::Failed(format!("exit {code}")),
        (_, Some(label)) => Status::Failed(label),
        _ if has_error || flags.contains(&true) => Status::Failed("error".into()),
        _ if exit.is_some() || !flags.is_empty() => Status::Passed,
        _ => Status::Unknown,
    }
}

/// Whether one of `words` is a part of a label such as `gate_failed`, `turn.failed` or `ToolError`.
fn has_word(label: &str, words: &[&str]) -> bool {
    let mut parts = String::new();
    for (before, c) in [' '].into_iter().chain(label.chars()).zip(label.chars()) {
        parts.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        parts.push(c.to_ascii_lowercase());
    }
    parts.split(|c: char| !c.is_alphabetic()).any(|part| words.contains(&part))
}

/// The exit code that a tool wrote in the first or last lines of its output.
fn stated_exit(output: &str) -> Option<i64> {
    const LINES: usize = 4;
    let code_in = |line: &str| {
        let rest = EXIT_PHRASES.iter().find_map(|phrase| Some(line.split_once(phrase)?.1))?;
        rest.split(|c: char| c != '-' && !c.is_ascii_digit()).next()?.parse().ok()
    };
    if output.starts_with("{\"output\":") {
        return serde_json::from_str::<Value>(output).ok()?["metadata"]["exit_code"].as_i64();
    }
    output.lines().take(LINES).chain(output.lines().rev().take(LINES)).filter(|line| line.len() < 80).find_map(code_in)
}

/// A call's command where it has one, else all its arguments.
fn command_of(arguments: &Value) -> String {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let arguments = parsed.as_ref().unwrap_or(arguments);
    match ["command", "cmd", "keystrokes"].iter().find_map(|key| arguments.get(key)) {
        Some(command) if arguments.get("path").is_none() => text_of(command),
        _ => arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
    }
}

fn joined<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    values.map(text_of).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A string, the text parts of a list, or else JSON.
pub(super) fn text_of(value: &Value) -> String {
    // Leaves out images, hidden reasoning, calls and results.
    let is_text =
        |part: &&Value| part.get("type").is_none() || part.get("text").is_some() || part.get("message").is_some();
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => joined(parts.iter().filter(is_text)),
        Value::Object(part) if part.is_empty() => String::new(),
        _ => value["text"].as_str().map_or_else(|| value.to_string(), str::to_owned),
    }
}
