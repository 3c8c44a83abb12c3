//! A finished call, the key that it is known by, and the place where a study keeps it.

use super::chat::{Reply, Request};
use super::spend::Spent;
use crate::error::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub key: String,
    /// The model's identity (provider and name), not the alias that a config gives it.
    pub model: String,
    pub seed: u64,
    pub request: Request,
    pub reply: Reply,
}

impl Call {
    /// This call as a line of a recording, without the line end.
    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("a call is plain data")
    }
}

/// Calls with equal keys are the same call. Changing this outdates every recording.
pub(super) fn key_of(identity: &str, seed: u64, request: &Request) -> String {
    crate::text::digest(key_text(identity, seed, request))
}

/// All that tells one call from another.
pub(super) fn key_text(identity: &str, seed: u64, request: &Request) -> String {
    serde_json::to_string(&(identity, seed, request)).expect("a request is plain data")
}

#[async_trait]
pub trait CallStore: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Reply>>;

    /// `paid` is `None` for a call that came from a recording.
    async fn put(&self, call: &Call, paid: Option<Spent>) -> Result<()>;
}
