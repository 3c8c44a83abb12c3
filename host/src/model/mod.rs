//! Models: their settings, the backends that answer, and the one door through which every call is
//! reused or paid for.

pub mod agent;
mod api;
mod backend;
mod body;
mod call;
pub mod chat;
mod clock;
mod config;
mod dispatch;
pub mod embedded;
mod exchange;
mod flight;
mod history;
mod models;
mod provider;
mod recording;
mod remote;
mod spend;
#[cfg(test)]
mod tests;

pub use body::Packed;
pub use call::{Call, CallStore};
pub use chat::*;
pub use config::{ModelConfig, is_variable_name, key_variables};
pub use exchange::{Exchange, exchanges};
pub use history::History;
pub use models::{Answer, CallCounts, LiveNotice, Models, Setup};
pub use provider::Provider;
pub use recording::Recording;
pub use spend::{Budget, Spent};
