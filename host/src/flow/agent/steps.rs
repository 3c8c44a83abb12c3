//! An agent's tool calls and their results, as the commands of a trace.

use crate::flow::scope::TRACED_BYTES;
use crate::flow::trace::CommandTrace;
use harnest_base::text::clip;
use harnest_gateway::agent::AgentRequest;
use harnest_gateway::{Message, Reply, ToolCall};
use regex::Regex;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::LazyLock;

/// How Claude Code, Codex, mini-swe-agent and their like give a command's exit code, near the start of its result.
static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let labels = r#"^[Ee]xit code:? |\nProcess exited with code |"returncode": ?|<returncode>|"exit_code": ?"#;
    Regex::new(&format!("(?:{labels})(-?[0-9]+)")).expect("it is a valid pattern")
});
const HEAD_BYTES: usize = 200;
/// An agent may put reminders after the results.
const ITEMS_AFTER_RESULTS: usize = 8;

#[derive(Default)]
pub struct Steps {
    pub commands: Vec<CommandTrace>,
    /// The index of each command that has no result yet, by its call's id.
    pending: HashMap<String, usize>,
}

impl Steps {
    pub fn add_calls(&mut self, reply: &Reply) {
        for call in &reply.tool_calls {
            self.pending.insert(call.id.clone(), self.commands.len());
            let command = clip(&command_of(call), TRACED_BYTES);
            self.commands.push(CommandTrace { command, tool: Some(call.name.clone()), ..CommandTrace::default() });
        }
    }

    pub fn add_results(&mut self, request: &AgentRequest) {
        if self.pending.is_empty() {
            return;
        }
        for message in request.latest_messages(2 * self.pending.len() + ITEMS_AFTER_RESULTS).iter().rev() {
            if let Some(index) = message.tool_call_id.as_ref().and_then(|id| self.pending.remove(id)) {
                let command = &mut self.commands[index];
                (command.exit_code, command.output) = (exit_code(message), clip(&message.content, TRACED_BYTES));
            }
        }
    }
}

/// For a shell, its command; for any other tool, its name and arguments.
fn command_of(call: &ToolCall) -> String {
    let is_shell =
        ["bash", "shell", "exec", "terminal", "run"].iter().any(|word| call.name.to_lowercase().contains(word));
    match ["command", "cmd", "commands"].into_iter().find_map(|key| call.arguments.get(key)).filter(|_| is_shell) {
        Some(Value::String(command)) => command.clone(),
        Some(Value::Array(words)) => Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" "),
        _ => format!("{} {}", call.name, call.argument_text()),
    }
}

fn exit_code(result: &Message) -> i32 {
    let head = &result.content[..result.content.floor_char_boundary(HEAD_BYTES)];
    EXIT_CODE.captures(head).and_then(|found| found[1].parse().ok()).unwrap_or(result.failed.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use harnest_gateway::Role;

    #[test]
    fn an_exit_code_is_read_as_each_agent_writes_it() {
        for (result, failed, expected) in [
            ("Exit code 3\ncat: nope: No such file or directory", true, 3),
            ("Chunk ID: 3be32a\nWall time: 0.0000 seconds\nProcess exited with code 3\nOutput:\n", false, 3),
            ("{\n  \"returncode\": -1,\n  \"output\": \"\"\n}", false, -1),
            ("File does not exist.", true, 1),
            ("the last run gave\nExit code 2", false, 0),
        ] {
            assert_eq!(exit_code(&Message { failed, ..Message::new(Role::Tool, result) }), expected, "{result}");
        }
    }
}
