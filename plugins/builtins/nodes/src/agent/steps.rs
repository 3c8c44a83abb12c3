//! The commands that the agent has run, in little memory, and what they show of its going in circles.

use std::hash::{DefaultHasher, Hash, Hasher};

use harnest_plugin::{Executed, text};

use super::effects;
use crate::command;

/// Characters of each command, of each result and of all steps in the transcript, which later prompts may quote.
const QUOTED_COMMAND: usize = 2000;
const QUOTED_RESULT: usize = 300;
const TRANSCRIPT: usize = 20_000;

/// A step repeats if it is the same as one of this many before it, which also finds short cycles.
const CYCLE: usize = 3;
/// Repeats in a row that end the work. In 445 recorded runs of a real agent, a command came at most 4 times in a row.
const REPEATS: usize = 10;
/// The same, where one of the commands sleeps: a build can take many polls.
const POLLS: usize = 60;

pub struct Step {
    /// Clipped.
    pub command: String,
    pub succeeded: bool,
    pub timed_out: bool,
    only_reads: bool,
    sleeps: bool,
    /// Of the command and its whole result.
    digest: u64,
    result: String,
}

#[derive(Default)]
pub struct Steps {
    all: Vec<Step>,
    repeats: usize,
}

impl Steps {
    /// Adds a step, and gives the number of the first one that had the same command and result, if any had.
    pub fn push(&mut self, command: &str, executed: &Executed) -> Option<usize> {
        let mut hasher = DefaultHasher::new();
        (command, executed.exit_code, executed.stdout.trim_end(), executed.stderr.trim_end()).hash(&mut hasher);
        let digest = hasher.finish();
        let repeats = self.latest(CYCLE).any(|step| step.digest == digest);
        self.repeats = if repeats { self.repeats + 1 } else { 0 };
        let same = self.all.iter().position(|step| step.digest == digest);
        self.all.push(Step {
            command: text::clip(command, QUOTED_COMMAND),
            succeeded: executed.succeeded(),
            timed_out: executed.timed_out,
            only_reads: effects::only_reads(command),
            sleeps: effects::runs_any(command, &["sleep"]),
            digest,
            result: text::clip(&command::report(executed), QUOTED_RESULT),
        });
        same.map(|index| index + 1)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn last(&self) -> Option<&Step> {
        self.all.last()
    }

    /// How many of the last steps repeated one just before them.
    pub fn repeats(&self) -> usize {
        self.repeats
    }

    /// How many such steps end the work.
    pub fn most_repeats(&self) -> usize {
        if self.latest(CYCLE).any(|step| step.sleeps) { POLLS } else { REPEATS }
    }

    /// How many of the last steps changed nothing.
    pub fn reads(&self) -> usize {
        self.all.iter().rev().take_while(|step| step.only_reads).count()
    }

    pub fn transcript(&self) -> String {
        let steps: Vec<_> = self.all.iter().map(|step| format!("$ {}\n{}", step.command, step.result)).collect();
        text::clip(&steps.iter().map(|step| step.trim_end()).collect::<Vec<_>>().join("\n"), TRANSCRIPT)
    }

    fn latest(&self, count: usize) -> impl Iterator<Item = &Step> {
        self.all.iter().rev().take(count)
    }
}
