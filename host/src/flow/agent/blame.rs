//! Whose doing it is when an agent ends without an answer to its last call. Only its own is scored.

use harnest_base::text::clip;
use harnest_gateway::agent::AgentRequest;
use harnest_gateway::{Failure, Reply};
use harnest_sandbox::Executed;

/// How an agent's calls have gone.
#[derive(Default)]
pub struct Course {
    /// Calls, whatever came of them.
    pub calls: usize,
    answered: bool,
    answered_with_tools: bool,
    /// Since the last answer.
    trouble: Option<Trouble>,
    /// The last request that the gateway had no answer to.
    pub unanswerable: Option<String>,
}

struct Trouble {
    /// None where the agent left while harnest kept it waiting.
    failure: Option<Failure>,
    words: String,
    /// The name of the model in the config.
    alias: String,
    has_tools: bool,
    translated: bool,
    /// The provider did not take the request at all.
    refused: bool,
}

#[derive(Debug, PartialEq)]
pub enum Blame {
    Agent,
    /// The provider would not have the work. That is scored, and is no success.
    Blocked(String),
    /// The agent's, if the model with this name still takes a plain request.
    AgentUnlessSetUp(String),
    /// The trial is missing.
    Outside(String),
    /// A call was refused in translation. For the user's own spec the trial is missing, and a proposal cannot run.
    Translation(String),
    /// No trial could do better.
    SetUp(String),
}

impl Course {
    pub fn replied(&mut self, alias: &str, request: &AgentRequest, reply: &Reply) {
        let words = reply.objection().unwrap_or_else(|| reply.text.clone());
        let (alias, has_tools, translated) = (alias.into(), request.has_tools, reply.wire.is_none());
        self.trouble = reply.failure.map(|failure| Trouble {
            failure: Some(failure),
            words,
            alias,
            has_tools,
            translated,
            refused: reply.refused,
        });
        self.answered |= reply.failure.is_none();
        self.answered_with_tools |= reply.failure.is_none() && has_tools;
    }

    pub fn left_waiting(&mut self, alias: &str, request: &AgentRequest) {
        let words = "its call waited for its turn, or for the provider to recover".into();
        let (alias, has_tools) = (alias.into(), request.has_tools);
        self.trouble = Some(Trouble { failure: None, words, alias, has_tools, translated: false, refused: false });
    }

    /// The provider's words, if the last call was refused or blocked.
    pub fn refusal(&self) -> Option<String> {
        let refused = self.trouble.as_ref().filter(|last| last.failure.is_some_and(|kind| kind != Failure::Outage));
        refused.map(|last| last.words.clone())
    }

    /// `has_run` is whether an agent has worked in this trial before, and so may have broken what it needs.
    pub fn blame(&self, ended: &Executed, has_run: bool) -> Blame {
        let Some(Trouble { failure, words, alias, has_tools, translated, refused }) = &self.trouble else {
            let failed = ended.exit_code != 0 && !ended.timed_out;
            return match self.calls == 0 && !has_run && (failed || self.unanswerable.is_some()) {
                true => Blame::SetUp(self.never_called(ended)),
                false => Blame::Agent,
            };
        };
        let never_answered = !has_run && !if *has_tools { self.answered_with_tools } else { self.answered };
        let refuses = |fix| Blame::SetUp(format!("the provider refuses the agent's first call: {words}; {fix}"));
        match failure {
            // An agent that has done its work may leave a call for a title or the like behind.
            None if ended.exit_code == 0 && !has_tools && self.answered => Blame::Agent,
            None | Some(Failure::Outage) => Blame::Outside(format!("the agent gave up after {words}")),
            // It has done nothing yet that a score could be about.
            Some(Failure::Policy) if never_answered && *refused => {
                Blame::Outside(format!("the provider refuses the agent's first call: {words}"))
            }
            Some(Failure::Policy) => Blame::Blocked(words.clone()),
            Some(Failure::Overflow) if never_answered && *has_tools => {
                refuses("its prompt and tools alone must fit the model, with the tokens that it asks for")
            }
            Some(Failure::Overflow) => Blame::Agent,
            Some(Failure::Request) if never_answered => {
                refuses("the model must take this agent's API, tools and settings")
            }
            Some(Failure::Request) if *translated => {
                Blame::Translation(format!("a translated call was refused: {words}"))
            }
            Some(Failure::Request) => Blame::AgentUnlessSetUp(alias.clone()),
        }
    }

    fn never_called(&self, ended: &Executed) -> String {
        let asked = self.unanswerable.as_ref().map_or(String::new(), |asked| format!("\nIt asked for {asked}."));
        let asked = match ended.stderr.contains("Argument list too long") {
            true => format!("{asked}\nFor so long a prompt, have it read $HARNEST_PROMPT_FILE."),
            false => asked,
        };
        let output = clip(format!("{}{}", ended.stdout, ended.stderr).trim(), 2_000);
        format!(
            "the agent exits with {} before any model call, so it does not start here; correct its `command` or \
             `install`, or leave out the task.{asked}\n{output}",
            ended.exit_code
        )
    }
}
