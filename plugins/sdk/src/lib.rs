//! Write plugins for harnest in Rust.
//!
//! A plugin is a struct of [`settings!`] that implements [`Node`], [`Extractor`], [`Move`], [`Policy`] or
//! [`Middleware`]. Export it from a `cdylib` crate with [`export_nodes!`], [`export_extractors!`], [`export_moves!`],
//! [`export_policies!`] or [`export_middleware!`], and build for `wasm32-wasip2`. A component holds any number of
//! plugins of one kind.
//!
//! On other targets [`Host`] is a fake that a test scripts, so plain `cargo test` runs a plugin:
//!
//! ```
//! use harnest_plugin::{About, Executed, Host, Input, Need, Node, Output, Result};
//!
//! harnest_plugin::settings! {
//!     pub struct History {
//!         /// How many commits to show.
//!         commits: u32 = 5, tune [1, 20];
//!     }
//! }
//!
//! impl Node for History {
//!     const ABOUT: About = About::new("history", "Shows the latest commits").needs(&[Need::Shell]);
//!
//!     fn run(&self, host: &Host, _: &Input) -> Result<Output> {
//!         Ok(Output::new(host.exec(&format!("git log --oneline -{}", self.commits), None).output()))
//!     }
//! }
//!
//! harnest_plugin::export_nodes!(History);
//!
//! let host = Host::default().on_exec(|_| Executed::new(0, "1a2b3c4 Fix the parser\n"));
//! assert_eq!(History::default().run(&host, &Input::default())?.text, "1a2b3c4 Fix the parser");
//! assert_eq!(host.commands(), ["git log --oneline -5"]);
//! # Ok::<(), String>(())
//! ```

mod about;
mod catalog;
mod chat;
mod conversation;
mod edit;
mod evidence;
mod export;
#[cfg(not(target_family = "wasm"))]
mod fake;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod guest;
mod host;
mod kinds;
mod node;
mod run;
mod settings;
mod spec;
mod subject;
pub mod text;
mod view;

pub use about::{About, Need, Place, Traits};
pub use catalog::{Catalog, Entry, Kind};
pub use chat::{Chat, Message, Reasoning, Reply, Tool, ToolCall, Usage};
pub use conversation::Conversation;
pub use edit::Edit;
pub use evidence::{ConversationEvidence, Evidence, Failure, NodeEvidence, Objective};
pub use host::{Executed, Host};
pub use kinds::{Candidate, Decision, Extractor, Middleware, Move, Next, Node, Policy, Signal};
pub use node::{Feeder, Input, Output, Task, Trial, Verdict};
pub use run::{Call, Command, Cost, Run, Step, StepConversation, StepOutput, ToolUse};
pub use serde_json::{Value, json};
pub use settings::{Setting, Settings};
pub use spec::{Edge, Retry, Spec, SpecMiddleware, SpecNode, Workspace};
pub use subject::Subject;
pub use view::{Cache, HeldCall, HeldReply, Item, ItemKind, OfferedTool, Prices, Spent, View};

#[doc(hidden)]
pub use settings::{declare as __declare, read as __read};

/// A JSON object. Its keys are sorted, so that equal objects give equal text.
pub type Object = std::collections::BTreeMap<String, Value>;

/// An error is a message for the user. The host adds the plugin's name.
pub type Result<T> = std::result::Result<T, String>;
