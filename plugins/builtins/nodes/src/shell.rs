//! `shell`: runs a fixed command, or the one that its input holds.

use harnest_plugin::{About, Host, Input, Need, Node, Output, Result, Traits, settings, text};

use crate::{command, reply};

settings! {
    pub struct Shell {
        /// What to run; it may read `$HARNEST_INPUT`. Without one: the input's first block of shell, or all of it.
        command: Option<String> = None;
        /// The command's time limit, in place of the sandbox's own.
        timeout_sec: Option<f64> = None;
    }
}

impl Node for Shell {
    const ABOUT: About = About::new("shell", "Runs a command").needs(&[Need::Shell]);

    fn configure(&self) -> Result<Traits> {
        command::validate(self.command.as_deref(), self.timeout_sec).map(|()| Traits::default())
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let found = self.command.clone().map_or_else(|| script_in(input), |command| Ok((command, String::new())));
        let (script, note) = match found {
            Ok(found) => found,
            Err(why) => return Ok(Output { quality: Some(0.0), ..Output::new(why) }),
        };
        let executed = command::run(host, &script, input, self.timeout_sec);
        let report = text::join([&*command::report(&executed), &note]);
        Ok(Output { quality: (!executed.succeeded()).then_some(0.0), ..Output::new(report) })
    }
}

/// The command that the input holds and a note on the blocks that are left; or why nothing can be run.
fn script_in(input: &Input) -> std::result::Result<(String, String), &'static str> {
    let truncated = input.feeders.iter().any(reply::is_truncated);
    let answer = harnest_replies::read(&input.text(), truncated);
    match answer.commands().next() {
        Some(block) if block.whole => Ok((block.body.clone(), reply::not_run(answer.others()))),
        _ if truncated => Err("The reply was cut off, so nothing was run."),
        Some(_) => Err("A heredoc or a quote in the command does not end, so nothing was run."),
        None if answer.has_fence || answer.ended_in_reasoning || answer.text.trim().is_empty() => {
            Err("There was no command to run.")
        }
        None => Ok((answer.text.clone(), String::new())),
    }
}
