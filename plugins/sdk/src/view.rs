//! What middleware is shown: a conversation, and a reply that is held back.

use serde::Deserialize;

/// A conversation, as the edits so far have left it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// How many replies the model has given. The opening is step 0.
    pub step: u32,
    /// It is the agent's main work, and not a subagent's or a job on the side.
    pub main: bool,
    /// The name in the config of the model that the request goes to.
    pub model: String,
    /// That model's, if the config has them.
    pub prices: Option<Prices>,
    /// How the request gets into the provider's cache.
    pub cache: Cache,
    /// The provider has read some of this conversation from its cache.
    pub was_cached: bool,
    /// The agent rewrites its opening or its earlier replies at each call, so neither edits nor the state stick.
    pub adrift: bool,
    /// About how many tokens the request has.
    pub tokens: u64,
    /// What this conversation has cost so far.
    pub spent: Spent,
    /// How often in a row the provider has just refused this request as too long. A shorter one is sent again.
    pub overflows: u32,
    /// The tools that the model is offered.
    pub tools: Vec<OfferedTool>,
    /// In the order in which the model reads them. An edit names one by its index, as does [`Host::text`](crate::Host::text).
    pub items: Vec<Item>,
}

impl View {
    /// The items of one kind, each with its index.
    pub fn of_kind(&self, kind: ItemKind) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
        self.items.iter().enumerate().filter(move |(_, item)| item.kind == kind)
    }
}

/// One part of a conversation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Item {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// What it is.
    pub kind: ItemKind,
    /// A step is one reply of the model's, with the results and messages that follow it.
    pub step: u32,
    /// Its length in characters.
    pub size: usize,
    /// For a call or a result, the tool's name.
    pub tool: String,
    /// How many images and files it holds.
    pub media: usize,
    /// A result that reports an error, or an exit code other than 0.
    pub failed: bool,
    /// Middleware has replaced its text.
    pub edited: bool,
    /// Middleware has added it, and the agent knows nothing of it.
    pub added: bool,
}

/// What an item is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ItemKind {
    /// Words of the system, the user or the model.
    #[default]
    Message,
    /// The model's reasoning.
    Reasoning,
    /// The model's call of a tool.
    Call,
    /// What a tool gave. Where an agent has no tools, the user's answer to each reply.
    Result,
    /// Anything else, such as a search that the provider ran.
    #[serde(other)]
    Other,
}

/// How a request gets into the provider's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// Only up to a mark, and the conversation has one.
    Marked,
    /// Only up to a mark, and the conversation has none.
    Unmarked,
    /// It needs no mark.
    #[default]
    #[serde(other)]
    Automatic,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// What calls have cost.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Spent {
    /// Of the models that have a price.
    pub usd: f64,
    /// Input and output.
    pub tokens: u64,
}

/// A tool that the model may call.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct OfferedTool {
    /// What a call names it by.
    pub name: String,
    /// The length of its declaration.
    pub size: usize,
}

/// A reply that the agent has not had yet.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HeldReply {
    /// What the model wrote.
    pub text: String,
    /// The tools that it calls.
    pub calls: Vec<HeldCall>,
    /// The agent would end its work on this reply.
    pub done: bool,
}

/// A call of a tool in a held reply.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HeldCall {
    /// The tool.
    pub name: String,
    /// Its arguments, most often as JSON.
    pub text: String,
}
