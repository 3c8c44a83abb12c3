//! Turns messages into tokens in the ChatML format, and tokens back into text.

use crate::chat::{Message, Role};
use tokenizers::Tokenizer;

const START: &str = "<|im_start|>";
const END: &str = "<|im_end|>";

pub struct Template {
    tokenizer: Tokenizer,
    start: u32,
    end: u32,
    /// What the model's own template says to a conversation that has no system message.
    default_system: Option<String>,
    /// No token spells more bytes than this.
    pub longest_token: usize,
}

impl Template {
    /// From the texts of `tokenizer.json` and the chat template, for a network that knows `vocabulary` tokens.
    pub fn parse(tokenizer: &str, jinja: &str, vocabulary: usize) -> Result<Self, String> {
        let mut tokenizer = tokenizer.parse::<Tokenizer>().map_err(|cause| format!("tokenizer.json: {cause}"))?;
        // Otherwise a file that spells `<|im_end|>` could end its message and speak in another role.
        tokenizer.set_encode_special_tokens(true);
        let marker = |text| tokenizer.token_to_id(text).filter(|_| jinja.contains(text));
        let (Some(start), Some(end)) = (marker(START), marker(END)) else {
            return Err(format!("only a ChatML chat template, with {START}, is supported"));
        };
        let tokens = tokenizer.get_vocab(true);
        if tokens.values().any(|&id| id as usize >= vocabulary) {
            return Err("tokenizer.json: has more tokens than `vocab_size` in config.json".into());
        }
        let longest_token = tokens.keys().map(String::len).max().unwrap_or(1);
        let default_system = jinja
            .split_once(&format!("{START}system\n"))
            .and_then(|(_, rest)| Some(rest.split_once(END)?.0.to_owned()))
            .filter(|text| !text.contains(['{', '+']));
        Ok(Self { tokenizer, start, end, default_system, longest_token })
    }

    /// The conversation, up to where the assistant speaks next.
    pub fn prompt(&self, messages: &[Message]) -> Result<Vec<u32>, String> {
        let has_system = messages.first().is_some_and(|first| first.role == Role::System);
        let default = self.default_system.iter().filter(|_| !has_system).map(|text| (Role::System, text));
        let mut tokens = Vec::new();
        for (role, content) in default.chain(messages.iter().map(|message| (message.role, &message.content))) {
            let role = match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            tokens.push(self.start);
            tokens.extend(self.encode(&format!("{role}\n{content}"))?);
            tokens.push(self.end);
            tokens.extend(self.encode("\n")?);
        }
        tokens.push(self.start);
        tokens.extend(self.encode("assistant\n")?);
        Ok(tokens)
    }

    pub fn ends_turn(&self, token: u32) -> bool {
        token == self.end || token == self.start
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String, String> {
        self.tokenizer.decode(tokens, true).map_err(|cause| cause.to_string())
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>, String> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(|cause| cause.to_string())?.get_ids().to_vec())
    }
}
