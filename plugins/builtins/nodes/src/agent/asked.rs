//! Decides what a reply asks for: commands, an end, or nothing that can be done, and what the model is then told.

use harnest_plugin::{Reply, ToolCall, Value, text};
use harnest_replies::{Answer, Block, Kind};

use super::words;
use crate::reply;

/// Characters of a cut-off reply that stay in the conversation. It is often a loop, which a model would take up again.
const KEPT_OF_CUT_OFF: usize = 2000;

/// How servers that did not understand a tool call leave it in the text.
const CALL_MARKS: [&str; 8] = [
    "<tool_call>",
    "<function=",
    "<function_calls>",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_calls_section_begin|>",
    "<｜tool▁calls▁begin｜>",
];

/// Why a reply, or one of its calls, gave nothing to run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Truncated,
    /// It was one line over and over, until it was cut off.
    Looping,
    /// It had no text, or only reasoning.
    Empty,
    Malformed,
}

/// A command to run, or a fault to answer.
pub struct Request {
    pub command: Result<String, Fault>,
    /// What the model is told, after the command's result if there is one.
    pub note: String,
}

pub struct Asked {
    /// The text of the model's turn, as the conversation keeps it.
    pub said: String,
    /// One for each tool call, or one for the text. None if the model is done.
    pub requests: Vec<Request>,
    /// Says which blocks are not run, or is empty.
    pub skipped: String,
}

/// What the conversation so far says of how to take a reply.
#[derive(Default)]
pub struct Habits {
    pub has_tool: bool,
    /// With success. One that cannot get its calls right may still write blocks.
    pub called_tool: bool,
    /// Small models often leave out the fence, and before the first step nothing can be finished.
    pub may_be_bare: bool,
    /// The chat template opens the model's reasoning, so a reply that is cut off in it has no tag at all.
    pub begins_in_reasoning: bool,
    /// A stop sequence swallows the word DONE.
    pub stops_at_done: bool,
}

impl Habits {
    /// Such a model writes blocks to show things, as in a summary of its work, and not to run them.
    fn uses_tool(&self) -> bool {
        self.has_tool && self.called_tool
    }
}

impl Request {
    fn fault(fault: Fault, note: impl Into<String>) -> Self {
        Self { command: Err(fault), note: note.into() }
    }
}

impl Asked {
    pub fn of(reply: &Reply, answer: &Answer, habits: &Habits) -> Self {
        if !reply.tool_calls.is_empty() {
            return calls(reply, answer);
        }
        let may_be_reasoning = reply.truncated && habits.begins_in_reasoning && !answer.began_in_reasoning;
        let takes_blocks = !habits.uses_tool() && !may_be_reasoning;
        let run = |command| vec![Request { command: Ok(command), note: String::new() }];
        if let Some(block) = answer.commands().next().filter(|block| block.whole && takes_blocks) {
            let skipped = skipped(answer.others(), words::ONE_BLOCK);
            return Self { said: block.said(&reply.text), requests: run(block.body.clone()), skipped };
        }
        let fault = fault_in(reply, answer, habits);
        if let Some(command) = answer.bare().filter(|_| habits.may_be_bare && fault.is_none() && !says_done(answer)) {
            return Self { said: format!("```bash\n{command}\n```"), requests: run(command), skipped: String::new() };
        }
        let said = match reply.text.trim() {
            "" => words::NO_REPLY.into(),
            _ if reply.truncated => text::clip(&reply.text, KEPT_OF_CUT_OFF),
            _ => reply.text.clone(),
        };
        let form = if habits.has_tool { words::CALL_FORM } else { words::BLOCK_FORM };
        let answered = |(fault, what)| Request::fault(fault, format!("{what} {form} {}", words::OR_DONE));
        Self { said, requests: fault.into_iter().map(answered).collect(), skipped: String::new() }
    }
}

fn skipped<'a>(blocks: impl Iterator<Item = &'a Block>, rule: &str) -> String {
    Some(reply::not_run(blocks))
        .filter(|note| !note.is_empty())
        .map(|note| format!("{note} {rule}"))
        .unwrap_or_default()
}

fn says_done(answer: &Answer) -> bool {
    answer.text.contains("DONE")
}

/// What is wrong with a reply that has no call and no block to run. With nothing wrong, the model is done.
fn fault_in(reply: &Reply, answer: &Answer, habits: &Habits) -> Option<(Fault, &'static str)> {
    let is_empty = answer.text.trim().is_empty();
    let uses_tool = habits.uses_tool();
    let done = says_done(answer) || (habits.stops_at_done && is_empty);
    Some(match answer.commands().next() {
        _ if reply.malformed => (Fault::Malformed, words::GARBLED),
        _ if reply.truncated => (if loops(&reply.text) { Fault::Looping } else { Fault::Truncated }, words::CUT_OFF),
        Some(block) if uses_tool && (block.kind == Kind::Shell || !done) => (Fault::Malformed, words::BLOCK_FOR_CALL),
        Some(_) if !uses_tool => (Fault::Malformed, words::UNENDED),
        _ if holds_call(answer) => (Fault::Malformed, words::GARBLED),
        _ if answer.ended_in_reasoning && !says_done(answer) => (Fault::Empty, words::ONLY_REASONING),
        _ if done => return None,
        _ if is_empty && reply.text.trim().is_empty() => (Fault::Empty, words::EMPTY),
        _ if is_empty => (Fault::Empty, words::ONLY_REASONING),
        _ if answer.has_fence && !uses_tool => (Fault::Malformed, words::NOT_SHELL),
        _ => return None,
    })
}

fn loops(reply: &str) -> bool {
    let last: Vec<&str> = reply.lines().rev().skip(1).filter(|line| !line.trim().is_empty()).take(5).collect();
    last.len() == 5 && last.iter().all(|line| *line == last[0])
}

fn holds_call(answer: &Answer) -> bool {
    let is_call = |json: &Value| (json["name"] == words::TOOL).then_some(());
    answer.text.lines().any(|line| CALL_MARKS.iter().any(|mark| line.trim_start().starts_with(mark)))
        || text::answer(&answer.text, is_call).is_some()
}

fn calls(reply: &Reply, answer: &Answer) -> Asked {
    let mut requests: Vec<Request> = reply.tool_calls.iter().map(call).collect();
    // Some providers close the JSON of a call that was cut off, so its arguments prove nothing.
    if let Some(last) = requests.last_mut().filter(|_| reply.truncated) {
        *last = Request::fault(Fault::Truncated, words::CALL_CUT_OFF);
    }
    let is_called =
        |block: &Block| requests.iter().any(|it| it.command.as_deref().is_ok_and(|it| it.contains(&block.body)));
    let uncalled = answer.blocks.iter().filter(|block| block.kind == Kind::Shell && !is_called(block));
    let skipped = skipped(uncalled, words::ONLY_CALLS);
    Asked { said: reply.text.clone(), requests, skipped }
}

fn call(call: &ToolCall) -> Request {
    let wrong = |what: &str| Request::fault(Fault::Malformed, format!("Not run: {what}. {}", words::CALL_FORM));
    if call.name != words::TOOL {
        return wrong(&format!("there is no tool `{}`", text::clip(&call.name, 100)));
    }
    let Some(arguments) = call.arguments.as_object() else {
        return wrong("the arguments are not a valid JSON object");
    };
    let unknown: Vec<_> = arguments.keys().filter(|key| *key != "command").map(|key| format!("`{key}`")).collect();
    let unknown = text::clip(&unknown.join(", "), 200);
    match arguments.get("command") {
        Some(Value::String(command)) if command.trim().is_empty() => wrong("`command` is empty"),
        Some(Value::String(command)) => Request {
            command: Ok(command.clone()),
            note: if unknown.is_empty() {
                unknown
            } else {
                format!("The tool takes only `command`, and ignored {unknown}.")
            },
        },
        Some(_) => wrong("`command` must be one string"),
        None if unknown.is_empty() => wrong("the call has no `command`"),
        None => wrong(&format!("the call has {unknown} and no `command`")),
    }
}
