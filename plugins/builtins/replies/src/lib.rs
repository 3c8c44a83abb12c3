//! Reads a model's reply for the built-ins: sets its reasoning aside, and finds its fenced blocks.
//!
//! The two cannot be done one after the other. Reasoning holds draft commands, and a command may hold a reasoning tag
//! or a fence. So one pass (`scan`) looks for both, and inside a block asks `bash` what is quoted.

mod bash;
mod block;
mod fence;
mod scan;
mod script;
mod tags;

#[cfg(test)]
mod tests;

pub use block::{Block, Kind};

/// What a reply holds besides reasoning.
#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// Those that are not empty, in order.
    pub blocks: Vec<Block>,
    /// It has a fence, though perhaps none that makes a block.
    pub has_fence: bool,
    /// It closed reasoning that it never opened, as where a chat template writes the opening tag for the model.
    pub began_in_reasoning: bool,
    pub ended_in_reasoning: bool,
}

/// A reply is `truncated` if it ran out of tokens.
pub fn read(reply: &str, truncated: bool) -> Answer {
    scan::scan(reply, truncated)
}

impl Answer {
    /// The blocks to run. Beside one that is marked as shell, an unmarked one is usually quoted output.
    pub fn commands(&self) -> impl Iterator<Item = &Block> {
        let marked = self.blocks.iter().any(|block| block.kind == Kind::Shell);
        let wanted = if marked { Kind::Shell } else { Kind::Unmarked };
        self.blocks.iter().filter(move |block| block.kind == wanted)
    }

    /// The blocks, other than the first command, that the model may expect to have been run.
    pub fn others(&self) -> impl Iterator<Item = &Block> {
        let first = self.commands().next();
        self.blocks.iter().filter(move |&block| block.kind != Kind::Text && Some(block) != first)
    }

    /// All of the text as one command, if it has no fence.
    pub fn bare(&self) -> Option<String> {
        let text = self.text.trim();
        let quoted = text.starts_with('`') && text.ends_with('`');
        let mut script = script::Script::default();
        for line in if quoted { text.trim_matches('`') } else { text }.lines() {
            script.push(line);
        }
        Some(script.text(script.len())).filter(|command| !command.is_empty() && !self.has_fence)
    }
}
