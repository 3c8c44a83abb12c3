//! `self-check`: a model writes a test for the task, which then passes or fails the work. For tasks with no visible check.

use harnest_plugin::{About, Chat, Host, Input, Need, Node, Output, Reply, Result, Traits, Verdict, settings, text};

use crate::command;

const PROMPT: &str = "Someone has worked on this task in the current folder:\n{instruction}\n\nWhat they did:\n{input}\n\n\
Write one ```bash block that tests whether the task is done. It must change nothing, print what is wrong, and exit with 0 \
only if all is right.";

/// Characters of the work that the model reads, and of the test's output that feedback quotes.
const QUOTED: usize = 4000;

settings! {
    pub struct SelfCheck {
        /// A name under `[models]` in the config.
        model: String = "default".into();
        /// Asks for the test, with `{instruction}` and `{input}` filled in.
        prompt: String = PROMPT.into();
        /// Keeps the first attempt's test for the later ones, which costs less and holds the goal still.
        keep: bool = true, tune [false];
        /// The most tokens in a reply, in place of the model's own limit.
        max_tokens: Option<u32> = None;
        /// The test's time limit.
        timeout_sec: Option<f64> = Some(120.0);
    }
}

impl Node for SelfCheck {
    const ABOUT: About = About::new("self-check", "Has a model write a test, which passes or fails the work")
        .needs(&[Need::Model, Need::Shell, Need::State])
        .cures(&["check-or-verifier"]);

    fn configure(&self) -> Result<Traits> {
        command::validate(None, self.timeout_sec)?;
        Ok(Traits { models: vec![self.model.clone()], gives_verdict: true, ..Traits::default() })
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let test = match host.recall("test").filter(|_| self.keep) {
            Some(test) => test,
            None => {
                let work = text::clip(&input.text(), QUOTED);
                let prompt = text::fill(&self.prompt, &[("instruction", &input.trial.instruction), ("input", &work)]);
                let reply = host.chat(&Chat { max_tokens: self.max_tokens, ..Chat::new(&self.model, "", &prompt) })?;
                let Some(test) = test_in(&reply) else {
                    // With no verdict, work that nothing has tested would be accepted.
                    let untested = Output::new("The model wrote no whole test.");
                    return Ok(Output { verdict: Some(Verdict::Failed), ..untested });
                };
                host.remember("test", &test);
                test
            }
        };
        let executed = host.exec(&test, self.timeout_sec);
        let verdict = if executed.succeeded() { Verdict::Passed } else { Verdict::Failed };
        Ok(Output { verdict: Some(verdict), ..Output::new(text::clip(&command::report(&executed), QUOTED)) })
    }
}

/// A test in several blocks passes only if each does. None if any part of it is missing.
fn test_in(reply: &Reply) -> Option<String> {
    let answer = harnest_replies::read(&reply.text, reply.truncated);
    let blocks: Vec<&str> =
        answer.commands().map(|block| block.whole.then_some(&*block.body)).collect::<Option<_>>()?;
    match blocks[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(
            blocks.iter().map(|block| format!("bash -c {}", command::quote(block))).collect::<Vec<_>>().join(" &&\n"),
        ),
    }
}
