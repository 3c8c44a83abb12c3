//! One trial in Harbor's Agent Trajectory Interchange Format, which its viewer and trainers read.
//!
//! ATIF is one conversation, so a graph is laid out in running order, and each step names its attempt and node.

use crate::flow::{CommandTrace, Run, Step};
use crate::trial::Trial;
use harnest_gateway::{Call, Exchange, Message, Role, ToolCall, exchanges};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// `calls` are the trial's model calls, by key. Without `trial`, it was cut off before its end.
pub fn atif(id: &str, trial: Option<&Trial>, runs: &[Run], calls: &BTreeMap<String, Call>) -> Value {
    let traced: Vec<&str> = runs.iter().flat_map(Run::call_keys).collect();
    // A run that was cut off left no trace, but its calls were paid for.
    let known = BTreeSet::from_iter(traced.iter().copied());
    let is_unfinished = |key: &&str| trial.is_none_or(|trial| trial.reward.is_none()) && !known.contains(key);
    let unfinished: Vec<&str> = calls.keys().map(String::as_str).filter(is_unfinished).collect();
    let exchanges = exchanges(calls, traced.iter().chain(&unfinished).copied());
    let mut log = Log::default();
    for run in runs {
        let first = log.steps.len();
        run.trace.iter().chain(&run.policy).for_each(|node| log.node(run.attempt, node, &exchanges));
        if let Some(step) = trial.and_then(|trial| trial.step_of(run.attempt)) {
            log.steps[first..].iter_mut().for_each(|made| made["extra"]["task_step"] = step.name.as_str().into());
        }
    }
    unfinished.iter().for_each(|key| log.call(&exchanges[*key], &[], &json!({ "unfinished": true })));
    if log.steps.is_empty() {
        let note = trial.and_then(|trial| trial.note.as_deref()).unwrap_or("The trial ended before any node did.");
        log.push(json!({ "source": "system", "message": note }));
    }

    let total = |key: &str| log.steps.iter().filter_map(|step| step["metrics"][key].as_u64()).sum::<u64>();
    let mut totals = json!({
        "total_prompt_tokens": total("prompt_tokens"),
        "total_completion_tokens": total("completion_tokens"),
        "total_cached_tokens": total("cached_tokens"),
        "total_steps": log.steps.len(),
    });
    // A model without a price is not a free one.
    if let Some(usd) = trial.map(|trial| trial.cost.usd).filter(|usd| *usd > 0.0) {
        totals["total_cost_usd"] = usd.into();
    }
    let attempt = |run: &Run| json!({ "path": run.path, "accepted": run.accepted, "signals": run.signals });
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": id,
        "agent": { "name": "harnest", "version": env!("CARGO_PKG_VERSION") },
        "steps": log.steps,
        "final_metrics": totals,
        "extra": { "trial": trial, "attempts": runs.iter().map(attempt).collect::<Vec<_>>() },
    })
}

#[derive(Default)]
struct Log {
    steps: Vec<Value>,
    /// For each tool call that has no result yet: the index of its step, by its id.
    pending: HashMap<String, usize>,
}

impl Log {
    fn push(&mut self, mut step: Value) {
        step["step_id"] = (self.steps.len() + 1).into();
        self.steps.push(step);
    }

    /// A trace keeps calls and commands apart, so a command goes with the reply that asks for it.
    fn node(&mut self, attempt: u32, node: &Step, exchanges: &BTreeMap<String, Exchange>) {
        let place = json!({ "attempt": attempt, "node": node.id, "uses": node.uses });
        let own: Vec<&CommandTrace> = node.commands.iter().filter(|ran| ran.tool.is_none()).collect();
        let mut commands = &own[..];
        for (traced, exchange) in node.calls.iter().filter_map(|traced| Some((traced, exchanges.get(&traced.key)?))) {
            let runs_commands = node.agent.is_none() && traced.aside.is_none() && !traced.held;
            let ran = commands.iter().filter(|_| runs_commands).map(|ran| ran.command.as_str());
            let (asked_for, rest) = commands.split_at(exchange.count_asked(ran));
            let mut place = place.clone();
            traced.aside.iter().for_each(|aside| place["middleware"] = json!(aside.middleware));
            let edits =
                node.edits.iter().filter(|edit| node.calls.get(edit.call).is_some_and(|it| it.key == traced.key));
            let edits = Vec::from_iter(edits.map(|edit| json!({ "middleware": edit.middleware, "what": edit.what })));
            // After an edit of history, all of it looks new.
            let known = exchange.sent.iter().rposition(|message| message.role == Role::Assistant && !edits.is_empty());
            self.call(
                &Exchange { sent: exchange.sent[known.map_or(0, |last| last + 1)..].into(), ..exchange.clone() },
                asked_for,
                &place,
            );
            let own = self.steps.iter_mut().rfind(|step| step["llm_call_count"] == 1).map(|step| &mut step["extra"]);
            if let Some(Value::Object(extra)) = own {
                extra.extend((!edits.is_empty()).then(|| ("edits".into(), edits.into())));
                extra.extend(traced.held.then(|| ("kept_from_agent".into(), true.into())));
            }
            commands = rest;
        }
        if node.calls.is_empty() || !commands.is_empty() || node.output.errored {
            self.push(json!({ "source": "agent", "message": node.output.text, "llm_call_count": 0, "extra": place }));
            self.ran(commands);
        }
        if let Some(last) = self.steps.last_mut().filter(|_| node.output.own_verdict) {
            last["extra"]["verdict"] = json!(node.output.verdict);
        }
    }

    /// What the model had not seen, then its reply.
    fn call(&mut self, Exchange { model, sent, reply }: &Exchange, commands: &[&CommandTrace], place: &Value) {
        for Message { role, content, tool_call_id, .. } in sent {
            if let Some((id, index)) = tool_call_id.as_ref().and_then(|id| self.pending.remove_entry(id)) {
                self.observe(index, json!({ "source_call_id": id, "content": content }));
                continue;
            }
            let mut step = json!({ "source": "user", "message": content, "extra": place });
            match role {
                Role::System => step["source"] = "system".into(),
                Role::Assistant => (step["source"], step["is_copied_context"]) = ("agent".into(), true.into()),
                // The step that ran it has its result.
                Role::Tool => continue,
                Role::User => {}
            }
            self.push(step);
        }
        let usage = reply.usage;
        let mut step = json!({
            "source": "agent",
            "model_name": model,
            "message": reply.text,
            "llm_call_count": 1,
            "metrics": { "prompt_tokens": usage.input, "completion_tokens": usage.output, "cached_tokens": usage.cache_read },
            "extra": place,
        });
        if let Some(stop) = &reply.stop {
            step["extra"]["stop"] = stop.as_str().into();
        }
        if commands.is_empty() && !reply.tool_calls.is_empty() {
            step["tool_calls"] = reply.tool_calls.iter().map(describe_call).collect();
            self.pending.extend(reply.tool_calls.iter().map(|call| (call.id.clone(), self.steps.len())));
        }
        self.push(step);
        self.ran(commands);
    }

    /// Gives the last step these commands, with their results.
    fn ran(&mut self, commands: &[&CommandTrace]) {
        let (last, mut calls) = (self.steps.len() - 1, Vec::new());
        for (ran, number) in commands.iter().zip(1..) {
            let id = format!("call-{}-{number}", last + 1);
            calls.push(json!({ "tool_call_id": id, "function_name": "bash", "arguments": { "command": ran.command } }));
            let ending = json!({ "exit_code": ran.exit_code, "timed_out": ran.timed_out, "reused": ran.reused });
            self.observe(last, json!({ "source_call_id": id, "content": ran.output, "extra": ending }));
        }
        if !calls.is_empty() {
            self.steps[last]["tool_calls"] = calls.into();
        }
    }

    fn observe(&mut self, step: usize, result: Value) {
        match &mut self.steps[step]["observation"]["results"] {
            Value::Array(results) => results.push(result),
            none => *none = json!([result]),
        }
    }
}

fn describe_call(call: &ToolCall) -> Value {
    let arguments =
        if call.arguments.is_object() { call.arguments.clone() } else { json!({ "input": call.arguments }) };
    json!({ "tool_call_id": call.id, "function_name": call.name, "arguments": arguments })
}
