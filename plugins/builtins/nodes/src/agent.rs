//! `agent`: the model gives a block of shell, or calls the tool `bash`, reads what it printed, and goes on.
//!
//! This file has the settings, and `work` has the loop.

mod asked;
mod effects;
mod ending;
mod history;
mod steps;
mod words;
mod work;

use harnest_plugin::{About, Host, Input, Need, Node, Output, Reasoning, Result, Traits, settings};
use serde::{Deserialize, Serialize};

use crate::command;
use crate::prompt::{self, Prompt};

settings! {
    pub struct Agent {
        /// A name under `[models]` in the config.
        model: String = "default".into();
        /// The system message, if any. It takes the placeholders of `prompt`, and `{shell}` for how the shell behaves.
        system: String = words::SYSTEM.into();
        /// The first user message, with `{instruction}`, `{input}` and `{feedback}` filled in.
        prompt: String = prompt::DEFAULT.into();
        /// The sampling temperature, in place of the model's own.
        temperature: Option<f64> = None, tune [Some(0.0), Some(0.7)];
        /// The most tokens in a reply, in place of the model's own limit.
        max_tokens: Option<u32> = None;
        /// Texts that end a reply.
        stop: Vec<String> = Vec::new();
        /// How much the model reasons first: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
        reasoning: Option<Reasoning> = None;
        /// Offers the tool `bash`. Where the provider has no tools, blocks work as before.
        tools: bool = false;
        /// The most commands to run.
        max_steps: u32 = 500, tune [1, 2, 8, 150, 80];
        /// The most model calls. Without one: twice `max_steps`.
        max_calls: Option<u32> = None;
        /// `done` goes on until a reply asks for nothing; `success` also ends once a command exits with 0.
        finish: Finish = Finish::Done, tune [Finish::Success, Finish::Done];
        /// Each command's time limit, in place of the sandbox's own.
        timeout_sec: Option<f64> = None;
        /// How many characters of a command's output the model sees, half from each end.
        max_output: usize = 10_000;
        /// Asks for a change after this many commands in a row that only read. The third time, it ends the work.
        nudge_after: Option<u32> = None;
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finish {
    Done,
    Success,
}

impl Node for Agent {
    const ABOUT: About = About::new("agent", "Lets a model run commands, step by step")
        .needs(&[Need::Model, Need::Shell, Need::State])
        .accepts_overrides();

    fn configure(&self) -> Result<Traits> {
        let counts =
            [("max_steps", Some(self.max_steps)), ("max_calls", self.max_calls), ("nudge_after", self.nudge_after)];
        if let Some((name, _)) = counts.iter().find(|(_, count)| *count == Some(0)) {
            return Err(format!("`{name}` must be at least 1"));
        }
        command::validate(None, self.timeout_sec)?;
        self.opening().traits()
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        work::run(self, host, input)
    }
}

impl Agent {
    fn opening(&self) -> Prompt<'_> {
        let Self { model, system, prompt, temperature, max_tokens, stop, reasoning, .. } = self;
        Prompt {
            model,
            system,
            prompt,
            temperature: *temperature,
            max_tokens: *max_tokens,
            stop,
            reasoning: *reasoning,
        }
    }
}
