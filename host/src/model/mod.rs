//! Models: their settings, the backends that answer, and the one door through which every call is
//! reused or paid for.

mod backend;
mod call;
pub mod chat;
mod clock;
mod config;
mod dialect;
pub mod embedded;
mod flight;
mod models;
pub mod openai;
mod provider;
mod recording;
mod remote;
mod spend;
#[cfg(test)]
mod tests;

pub use call::{Call, CallStore};
pub use chat::*;
pub use config::{ModelConfig, key_variables};
pub use dialect::Dialect;
pub use models::{CallCounts, LiveNotice, Models, Setup};
pub use provider::Provider;
pub use recording::Recording;
pub use spend::{Budget, Spent};
