//! Models: their settings, the backends that answer, and [`Models`], through which every call is reused or paid for.
//!
//! This crate is a part of `harnest`. Programs should depend on that one, whose interface is stable.

// Each group depends only on itself and on the groups below it.
mod dispatch;
mod live;
mod models;
mod setup;

mod backend;
#[cfg_attr(not(feature = "embedded-model"), path = "no_embedded.rs")]
pub mod embedded;
mod remote;

mod exchange;
pub mod middleware;

pub mod agent;
mod call;
mod clock;
mod history;
mod memory;
mod recording;

mod api;
mod body;
mod caller;
mod config;
mod omit;
mod price;
mod provider;
mod spend;

mod chat;
mod flight;
mod lenient_json;
mod lock;
mod protocol;
mod rejection;

#[cfg(test)]
mod tests;

pub use body::Packed;
pub use call::{Call, CallStore};
pub use chat::{
    Effort, Failure, Message, ModelError, Reply, Request, Role, Thought, Thoughts, Tool, ToolCall, ToolChoice, Usage,
    Wire,
};
pub use config::{ModelConfig, is_variable_name, key_variables};
pub use exchange::{Exchange, exchanges, sources};
pub use history::History;
pub use memory::{Key, Memory, Recent};
pub use models::{Answer, Models};
pub use price::Price;
pub use protocol::Api;
pub use provider::Provider;
pub use recording::Recording;
pub use setup::{LiveNotice, Setup};
pub use spend::{Budget, CallCounts, Spent};
