//! The agent's conversation: how it opens, how it is sent, and what is kept of it for the next attempt.

use harnest_plugin::{Chat, Conversation, Host, Input, Message, Reply, Result, text};

use super::{Agent, words};
use crate::prompt::Prompt;

/// The key of the node's state, and of the retry policy's override. Handoffs hold both.
const CONVERSATION: &str = "conversation";

/// A longer conversation is not kept for the next attempt: no model could read it.
const KEPT_BYTES: usize = 4 << 20;
/// A request may be 16 MiB by default. Output in a wide script, or with control characters, can get there.
const SENT_BYTES: usize = 12 << 20;

pub struct History {
    /// The settings of each request, and the turns since the last one.
    pub chat: Chat,
    sent: Conversation,
}

impl History {
    /// A new one; or, if the retry policy asks for it, the last attempt's with the feedback as its next turn.
    pub fn open(agent: &Agent, host: &Host, input: &Input) -> Self {
        let mut chat = opening(agent, input, agent.tools);
        chat.tools.extend(agent.tools.then(words::tool));
        let goes_on = input.trial.overrides.get(CONVERSATION).is_some_and(|wanted| wanted == "continue");
        let kept = goes_on.then(|| serde_json::from_str::<Vec<Message>>(&host.recall(CONVERSATION)?).ok()).flatten();
        if let Some(messages) = kept {
            chat.messages = messages;
            // Some chat templates refuse two turns of the user in a row.
            match chat.messages.last_mut().filter(|last| last.role == "user") {
                Some(last) => last.content = text::join([&*last.content, &input.trial.feedback]),
                None => chat.push("user", &input.trial.feedback),
            }
        }
        Self { chat, sent: Conversation::default() }
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.sent.messages().iter().chain(&self.chat.messages)
    }

    /// Sends all turns, with the settings of `once` if that is given.
    pub fn send(&mut self, host: &Host, once: Option<&Chat>) -> Result<Reply> {
        self.sent.extend(self.chat.messages.drain(..));
        if self.sent.bytes() > SENT_BYTES {
            self.drop_older_half();
        }
        host.chat_after(&mut self.sent, once.unwrap_or(&self.chat))
    }

    /// Adds a paragraph to the result that was just added.
    pub fn add_note(&mut self, note: &str) {
        if let Some(last) = self.chat.messages.last_mut().filter(|_| !note.is_empty()) {
            last.content = text::join([&*last.content, note]);
        }
    }

    /// For a provider that has no tools: the model is to write blocks.
    pub fn drop_tools(&mut self, agent: &Agent, input: &Input) {
        self.chat.tools.clear();
        let [with_tool, without] = [true, false].map(|tools| opening(agent, input, tools).messages.remove(0));
        self.edit(|messages| {
            if let Some(first) = messages.first_mut().filter(|first| **first == with_tool) {
                *first = without;
            }
        });
    }

    /// Stores it for the next attempt, and says whether it was short enough for that.
    pub fn keep(mut self, host: &Host) -> bool {
        self.sent.extend(self.chat.messages);
        let kept =
            (self.sent.bytes() <= KEPT_BYTES).then(|| serde_json::to_string(self.sent.messages()).ok()).flatten();
        host.remember(CONVERSATION, kept.as_deref().unwrap_or_default());
        kept.is_some()
    }

    /// Whole turns go, so that each tool call that stays has its result.
    fn drop_older_half(&mut self) {
        self.edit(|messages| {
            let turns: Vec<usize> = (1..messages.len()).filter(|&at| messages[at].role == "assistant").collect();
            let [first, _, ..] = turns[..] else { return };
            messages.drain(first..turns[turns.len() / 2]);
            let task = &mut messages[first - 1].content;
            if !task.ends_with(words::LEFT_OUT) {
                *task = text::join([task, words::LEFT_OUT]);
            }
        });
    }

    /// This writes every turn again, so it is for rare events.
    fn edit(&mut self, change: impl FnOnce(&mut Vec<Message>)) {
        let mut messages = std::mem::take(&mut self.sent).messages().to_vec();
        change(&mut messages);
        self.sent.extend(messages);
    }
}

fn opening(agent: &Agent, input: &Input, tools: bool) -> Chat {
    Prompt { system: &words::system(agent, tools), ..agent.opening() }.chat(input)
}
