//! An agent's tool calls and their results, as the commands of a trace.

use crate::flow::scope::TRACED_BYTES;
use crate::flow::trace::CommandTrace;
use harnest_base::text::clip;
use harnest_gateway::agent::AgentRequest;
use harnest_gateway::middleware::exit_code;
use harnest_gateway::{Reply, ToolCall};
use serde_json::Value;
use std::collections::HashMap;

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
                command.exit_code = exit_code(&message.content, message.failed);
                command.output = clip(&message.content, TRACED_BYTES);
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
