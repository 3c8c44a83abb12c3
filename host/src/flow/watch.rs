//! Observes a node's conversation as its provider got it, for the trace.
//!
//! A request holds its whole conversation, so only the latest is kept, and it is read once, when the node ends.

use super::context::Context;
use super::conversation::{ConversationTrace, ToolTrace};
use harnest_base::text::{clip, seed_of};
use harnest_gateway::agent::AgentRequest;
use harnest_gateway::middleware::{Cache, Draft, Kind, Source, Target, View};
use harnest_gateway::{Failure, Key, Recent, Reply, Request, Role};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How many of the last steps the trace quotes, and how many bytes of each.
const LAST_STEPS: usize = 3;
const QUOTED_BYTES: usize = 300;
const MAX_TOOLS: usize = 1_000;
/// The most steps in one round of a loop.
const LONGEST_CYCLE: usize = 3;
/// Lines of a result that differ each time, as Codex writes them.
const VARYING: [&str; 2] = ["Chunk ID", "Wall time"];
/// Where each API has its effort.
const EFFORTS: [(&str, &str); 3] = [("reasoning_effort", ""), ("reasoning", "/effort"), ("output_config", "/effort")];

/// A request as it was sent, with middleware's edits.
pub enum Sent<'a> {
    Agent(&'a Arc<AgentRequest>),
    Plugin(&'a Request),
}

#[derive(Default)]
pub struct Watch {
    trace: Option<ConversationTrace>,
    /// How often the model called each tool, in any of the node's conversations.
    calls: BTreeMap<String, u32>,
    latest: Option<Exchange>,
}

struct Exchange {
    request: Kept,
    alias: String,
    reply: Reply,
    has_tools: bool,
    turn: usize,
}

enum Kept {
    Agent(Arc<AgentRequest>),
    Plugin(Box<Request>),
}

impl Watch {
    /// Takes in a call with the reply that its caller got. `is_side` is for one that is known not to be the main work.
    pub fn see(&mut self, sent: Sent, alias: &str, reply: &Reply, is_side: bool) {
        let trace = self.trace.get_or_insert_default();
        trace.overflows += u32::from(reply.failure == Some(Failure::Overflow));
        let used = reply.tool_calls.iter().map(|call| &call.name).chain(reply.tool_uses.keys());
        used.for_each(|name| *self.calls.entry(name.clone()).or_default() += 1);
        if let Sent::Agent(request) = sent {
            trace.stored_history |= request.stored_history.is_some();
        }
        if is_side || reply.refused {
            return;
        }
        trace.tokens = trace.tokens.max(reply.usage.input);
        trace.reasons |= reply.usage.reasoning > 0 || reply.thoughts.is_some();
        let (has_tools, turn) = match sent {
            Sent::Agent(request) => (request.has_tools, request.turn as usize),
            Sent::Plugin(request) => {
                (!request.tools.is_empty(), request.messages.iter().filter(|it| it.role == Role::Assistant).count())
            }
        };
        // A short question without tools, as for a title, may come after the work.
        if has_tools || self.latest.as_ref().is_none_or(|latest| !latest.has_tools && turn >= latest.turn) {
            let request = match sent {
                Sent::Agent(request) => Kept::Agent(request.clone()),
                Sent::Plugin(request) => Kept::Plugin(Box::new(request.clone())),
            };
            self.latest = Some(Exchange { request, alias: alias.into(), reply: reply.clone(), has_tools, turn });
        }
    }

    /// None if the node made no call. `finish` is the text by which its agent ends its work, if it has one.
    pub fn finish(self, context: &Context, finish: Option<&str>) -> Option<ConversationTrace> {
        let mut trace = self.trace?;
        let Some(Exchange { request, alias, reply, .. }) = self.latest else { return Some(trace) };
        let source = match &request {
            Kept::Agent(request) => {
                let effort = |(field, at)| Some(clip(request.body.value(field).pointer(at)?.as_str()?, 20));
                trace.effort = EFFORTS.into_iter().find_map(effort);
                trace.api = Some(request.api);
                Source::of_agent(request)
            }
            Kept::Plugin(request) => Source::of_plugin(request),
        };
        // The edits are in the request already, so it is read with no memory of them.
        let target = Target { models: Arc::new(context.models.configs().clone()), alias, is_pinned: false };
        let draft = Draft::open(source, target, Arc::new(Recent::default()), Key::of(""));
        let view = draft.view();
        trace.done = draft.reply_view(&reply, finish).done;
        let calls = |name: &String| self.calls.get(name).copied().unwrap_or(0);
        let tools = view.tools.iter().take(MAX_TOOLS);
        trace.tools = tools.map(|it| (it.name.clone(), ToolTrace { size: it.size, calls: calls(&it.name) })).collect();
        Some(with_history(trace, &view))
    }
}

fn with_history(trace: ConversationTrace, view: &View) -> ConversationTrace {
    let results = || view.items.iter().filter(|item| item.kind == Kind::Result);
    let size = |is_history: bool| -> usize {
        view.items.iter().filter(|item| (item.step > 0) == is_history).map(|item| item.size).sum()
    };
    let steps = steps(view);
    let last = &steps[steps.len().saturating_sub(LAST_STEPS)..];
    let quote = |&(step, result): &(u32, &str)| {
        let asked = steps.get((step as usize).wrapping_sub(1)).map_or("", |step| &step.asked);
        format!("{}\n-> {}", clip(asked, QUOTED_BYTES), clip(result, QUOTED_BYTES))
    };
    let is_untraced = trace.api.is_some() && view.tools.is_empty();
    let failed = Vec::from_iter(results().filter(|item| item.failed).map(|item| (item.step, &*item.text)));
    let last_failed = &failed[failed.len().saturating_sub(if is_untraced { LAST_STEPS } else { 0 })..];
    ConversationTrace {
        failed_steps: last_failed.iter().map(quote).collect(),
        steps: view.step,
        opening: size(false) + view.tools.iter().map(|tool| tool.size).sum::<usize>(),
        history: size(true),
        longest_result: results().map(|item| item.size).max().unwrap_or(0),
        failed_results: failed.len() as u32,
        repeats: repeats(&steps),
        last_steps: last.iter().map(|step| clip(&step.asked, QUOTED_BYTES)).collect(),
        unmarked: view.cache == Cache::Unmarked,
        reasons: trace.reasons || view.items.iter().any(|item| item.kind == Kind::Reasoning),
        ..trace
    }
}

#[derive(Clone, Default, PartialEq)]
struct Action {
    /// Its calls or, where the agent has no tools, what the model wrote.
    asked: String,
    /// A digest.
    results: u64,
}

fn steps(view: &View) -> Vec<Action> {
    let mut steps = vec![Action::default(); view.step as usize];
    for item in &view.items {
        let Some(step) = (item.step as usize).checked_sub(1).and_then(|index| steps.get_mut(index)) else { continue };
        match item.kind {
            Kind::Call => step.asked += &item.text,
            Kind::Message if item.role == Role::Assistant && view.tools.is_empty() => step.asked += &item.text,
            Kind::Result => {
                let lines = item.text.lines().filter(|line| !VARYING.iter().any(|start| line.starts_with(start)));
                step.results = seed_of(&(step.results, Vec::from_iter(lines)));
            }
            _ => {}
        }
    }
    steps
}

/// The most times in a row that the same few steps gave the same results, or 0 if none did so twice.
/// To wait for something is no loop.
fn repeats(steps: &[Action]) -> u32 {
    let rounds = |cycle: usize| {
        let (mut run, mut longest) = (0, 0);
        for (earlier, later) in steps.iter().zip(steps.iter().skip(cycle)) {
            let is_repeat = earlier == later && !later.asked.is_empty() && !later.asked.contains("sleep ");
            run = if is_repeat { run + 1 } else { 0 };
            longest = longest.max(run);
        }
        if longest < cycle { 0 } else { 1 + longest / cycle }
    };
    (1..=LONGEST_CYCLE).map(rounds).max().unwrap_or(0) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_up_to_three_steps_that_give_the_same_results() {
        let of = |letters: &str| {
            let action = |c: char| Action { asked: c.to_ascii_lowercase().into(), results: c as u64 };
            repeats(&Vec::from_iter(letters.chars().map(action)))
        };
        let cases = ["", "abca", "aab", "xaaaay", "ababab", "abcabcab", "abcdabcd", "aAa"];
        assert_eq!(cases.map(of), [0, 0, 2, 4, 3, 2, 0, 0]);
        assert_eq!(repeats(&vec![Action { asked: "sleep 5; cat log".into(), results: 0 }; 9]), 0);
    }
}
