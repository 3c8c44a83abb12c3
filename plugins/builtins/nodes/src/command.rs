//! Running a command for a node, and saying how it ended.

use harnest_plugin::{Executed, Host, Input, Result};

/// Refuses settings under which a command could do nothing.
pub fn validate(command: Option<&str>, timeout_sec: Option<f64>) -> Result<()> {
    if command.is_some_and(|command| command.trim().is_empty()) {
        return Err("`command` is empty: write one, or leave it out for the default".into());
    }
    if timeout_sec.is_some_and(|seconds| seconds <= 0.0) {
        return Err("`timeout_sec` must be more than 0".into());
    }
    Ok(())
}

/// Runs `command`, with the node's input in `HARNEST_INPUT` if it mentions that variable.
pub fn run(host: &Host, command: &str, input: &Input, timeout_sec: Option<f64>) -> Executed {
    if !command.contains("HARNEST_INPUT") {
        return host.exec(command, timeout_sec);
    }
    host.exec(&(export("HARNEST_INPUT", &input.text()) + command), timeout_sec)
}

/// A line of shell that sets a variable.
pub fn export(name: &str, value: &str) -> String {
    format!("export {}\n", quote(&format!("{name}={value}")))
}

/// `text` as one word of shell.
pub fn quote(text: &str) -> String {
    // Between single quotes only the quote itself is special. No word can hold a NUL.
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

/// One line on how a command ended.
pub fn status(executed: &Executed) -> String {
    let cause = if executed.timed_out { " Timed out." } else { "" };
    format!("Exit code {}.{cause}", executed.exit_code)
}

/// A command's output, followed by its status if it failed.
pub fn report(executed: &Executed) -> String {
    match executed.output() {
        output if executed.succeeded() => output,
        output if output.is_empty() => status(executed),
        output => format!("{output}\n{}", status(executed)),
    }
}
