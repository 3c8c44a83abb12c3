//! What the agent says to its model.

use harnest_plugin::{Tool, json};

use super::Agent;

pub const SYSTEM: &str = "You work in a Linux shell. In each turn, reply with one ```bash block; you will see its \
                          output. When the task is finished, reply DONE, with no block.\n\n{shell}";

const SYSTEM_WITH_TOOL: &str =
    "You work in a Linux shell, through the tool `bash`. When the task is finished, reply DONE.\n\n{shell}";

/// The start of [`shell`], by which a conversation shows that it holds that.
pub const NEW_SHELL: &str = "Each command runs in a new shell (bash) that starts in the workspace";

/// The host's limit for a command that names none.
const COMMAND_SECONDS: f64 = 600.0;

pub const TOOL: &str = "bash";
pub const CALL_FORM: &str = r#"Call the tool `bash` with {"command": "your command"}."#;
pub const BLOCK_FORM: &str = "Give one ```bash block.";
pub const OR_DONE: &str = "If the task is finished, reply DONE and nothing else.";

/// Providers refuse a turn with no text.
pub const NO_REPLY: &str = "(no reply)";

pub const CUT_OFF: &str = "Your reply was cut off at the limit on its length, so nothing was run. Be brief, and write \
                           a long file in several parts.";
pub const CALL_CUT_OFF: &str = "Not run: the call was cut off at the limit on a reply's length. Write a long file in \
                                several parts.";
pub const UNENDED: &str = "Nothing was run: a heredoc or a quote in your command does not end.";
pub const EMPTY: &str = "Your reply was empty.";
pub const ONLY_REASONING: &str = "Your reply held only reasoning, and nothing in reasoning is run.";
pub const GARBLED: &str = "Your tool call could not be read, so nothing was run.";
pub const NOT_SHELL: &str = "Nothing was run: your reply has no block of shell. Write files with a heredoc.";
pub const BLOCK_FOR_CALL: &str = "Nothing was run: blocks in your text are not commands.";
pub const ONE_BLOCK: &str = "Only the first block of shell in a reply is run.";
pub const ONLY_CALLS: &str = "Only calls of the tool are run.";
pub const NO_STEPS_LEFT: &str = "Not run: no steps are left.";
pub const REPEATING: &str = "You keep running the same commands with the same results. If you are waiting, sleep longer. If not, try another way.";
pub const ONLY_READING: &str = "You have only been reading for a while. Make a change now.";
pub const LEFT_OUT: &str = "(The oldest steps of your work are left out below.)";

/// The spec's own system message; or the default one, for a model that has `tools` or not.
pub fn system(agent: &Agent, tools: bool) -> String {
    let template = if tools && agent.system == SYSTEM { SYSTEM_WITH_TOOL } else { &agent.system };
    template.replace("{shell}", &shell(agent))
}

pub fn shell(agent: &Agent) -> String {
    let seconds = agent.timeout_sec.unwrap_or(COMMAND_SECONDS);
    format!(
        "{NEW_SHELL}, so `cd` and `export` do not last to the next one; files do. There is no terminal and no input, \
         so use no editor, pager or prompt. A command is stopped after {seconds} seconds. Background processes go on: \
         start a long job with `&`, and send its output to a file. You see how a command ended, then stdout, then \
         stderr. Output of over {} characters is cut in the middle.",
        agent.max_output
    )
}

pub fn tool() -> Tool {
    Tool {
        name: TOOL.into(),
        description: "Runs a command in a new shell in the workspace.".into(),
        parameters: json!({
            "type": "object",
            "properties": { "command": { "type": "string" } },
            "required": ["command"],
        }),
    }
}
