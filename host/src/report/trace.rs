//! One trial as text: each attempt, what each node read, called, ran and gave.

use super::words::quality_text;
use crate::flow::{CommandTrace, EditTrace, NodeVerdict, Run, Step};
use crate::trial::Trial;
use harnest_base::text::four_figures;
use harnest_gateway::{Call, Exchange, Role, exchanges};
use std::collections::BTreeMap;

/// `calls` are the trial's model calls, by key.
pub fn trace(trial: &Trial, runs: &[Run], calls: &BTreeMap<String, Call>) -> String {
    let mut lines =
        vec![format!("reward {}, status {}, {}", quality_text(trial.reward), trial.status, cost(&trial.cost))];
    lines.extend(trial.note.iter().map(|note| block("note", note)));
    for step in &trial.steps {
        let rewards = step.rewards.iter().map(|(name, reward)| format!("{name} {}", quality_text(Some(*reward))));
        let rewards = Some(Vec::from_iter(rewards).join(", ")).filter(|rewards| !rewards.is_empty());
        lines.push(format!("step `{}`: {}", step.name, rewards.as_deref().unwrap_or("no reward")));
    }
    let calls = &exchanges(calls, runs.iter().flat_map(Run::call_keys));
    for run in runs {
        let step = trial.step_of(run.attempt).map_or(String::new(), |step| format!(", in step `{}`", step.name));
        let accepted = if run.accepted { "accepted" } else { "not accepted" };
        lines.push(format!("\nattempt {}{step}: {}; {accepted}", run.attempt, run.path.join(", ")));
        if !run.feedback.is_empty() {
            lines.push(block("feedback", &run.feedback));
        }
        for step in run.trace.iter().chain(&run.policy) {
            lines.extend(step_lines(step, calls));
        }
        if !run.signals.is_empty() {
            let signals: Vec<String> = run.signals.iter().map(|(name, value)| format!("{name} {value}")).collect();
            lines.push(format!("  signals: {}", signals.join(", ")));
        }
        lines.extend(run.notes.iter().map(|note| block("extractor", note)));
    }
    lines.extend(super::timeline::timeline(runs));
    lines.extend(trial.handoff.iter().map(|handoff| format!("\nhandoff: {handoff}")));
    lines.join("\n")
}

fn step_lines(step: &Step, calls: &BTreeMap<String, Exchange>) -> Vec<String> {
    let output = &step.output;
    let mut facts = vec![cost(&step.cost)];
    facts.extend((!step.feeders.is_empty()).then(|| format!("input from {}", step.feeders.join(" and "))));
    facts.extend(step.cached.then(|| "cached".into()));
    facts.extend(output.picked.and_then(|picked| step.feeders.get(picked)).map(|id| format!("picked {id}")));
    facts.extend(output.verdict.filter(|_| output.own_verdict).map(|verdict| match verdict {
        NodeVerdict::Passed => "passed".into(),
        NodeVerdict::Failed => "failed".into(),
    }));
    let mut lines = vec![format!("  {} ({}): {}", step.id, step.uses, facts.join(", "))];
    let mut commands = step.commands.iter();
    let mut edits = step.edits.iter().peekable();
    let edit_line = |edit: &EditTrace| block(&format!("{} at step {}", edit.middleware, edit.step), &edit.what);
    for (index, traced) in step.calls.iter().enumerate() {
        lines.extend(std::iter::from_fn(|| edits.next_if(|edit| edit.call <= index)).map(edit_line));
        let Some(call) = calls.get(&traced.key) else { continue };
        if let Some(aside) = &traced.aside {
            lines.push(block(&format!("reply to {}", aside.middleware), &call.reply.text));
            continue;
        }
        // A tool's result stands with its command.
        let said = call.sent.iter().rfind(|message| matches!(message.role, Role::User | Role::Tool));
        let said = said.filter(|message| message.role == Role::User);
        lines.extend(said.map(|message| block(&format!("to {}", traced.model), &message.content)));
        let (reply, unheard) = (&call.reply, traced.agent.is_some_and(|call| call.unheard));
        let label = match &reply.stop {
            _ if unheard => "reply that the agent did not wait for".into(),
            _ if traced.held => "reply that the agent did not get".into(),
            _ if reply.refused => "no reply".into(),
            Some(stop) if reply.truncated || reply.malformed || reply.failure.is_some() => {
                format!("reply, ended by {stop}")
            }
            _ => "reply".into(),
        };
        if label != "reply" || !reply.text.is_empty() || reply.tool_calls.is_empty() {
            lines.push(block(&label, &reply.text));
        }
        let asked = match step.agent {
            _ if unheard || traced.held => 0,
            Some(_) => reply.tool_calls.len(),
            None => call.count_asked(commands.clone().map(|ran| ran.command.as_str())),
        };
        lines.extend(commands.by_ref().take(asked).flat_map(command_lines));
    }
    lines.extend(edits.map(edit_line));
    lines.extend(commands.flat_map(command_lines));
    lines.extend(step.notices.iter().map(|notice| block("notice", notice)));
    lines.extend(step.log.iter().map(|line| block("log", line)));
    if !output.text.is_empty() {
        lines.push(block(if output.errored { "error" } else { "output" }, &output.text));
    }
    lines
}

fn command_lines(command: &CommandTrace) -> [String; 2] {
    let end = match (command.timed_out, command.reused) {
        (true, _) => "timed out".into(),
        (_, true) => format!("exit {}, from the memo", command.exit_code),
        _ => format!("exit {}", command.exit_code),
    };
    [block("ran", &command.command), block(&end, &command.output)]
}

fn cost(cost: &harnest_stats::Cost) -> String {
    let usd = if cost.usd > 0.0 { format!(", ${}", four_figures(cost.usd)) } else { String::new() };
    format!("{} tokens{usd}, {:.2} s", cost.tokens, cost.seconds)
}

fn block(label: &str, text: &str) -> String {
    format!("    {label}: {}", text.trim_end().replace('\n', "\n      | ")).trim_end().to_owned()
}
