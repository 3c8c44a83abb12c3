//! A finished call, the key that it is known by, and the place where a study keeps it.

use crate::body::Packed;
use crate::chat::{Message, Reply, Request};
use crate::protocol::Api;
use crate::spend::Spent;
use async_trait::async_trait;
use harnest_base::error::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub key: String,
    /// Its key is a random one, so that no later call is answered by it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unique: bool,
    /// The model's identity (provider and name), not the alias that a config gives it.
    pub model: String,
    pub seed: u64,
    /// The API of the agent that made it, in which its request is written. A plugin's is a [`Request`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    #[serde(flatten)]
    pub packed: Packed,
    pub reply: Reply,
}

impl Call {
    /// This call as a line of a recording, without the line end.
    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("a call is plain data")
    }

    /// The messages of a whole request of this call's kind.
    pub(crate) fn messages(&self, request: Value) -> Vec<Message> {
        match self.api {
            Some(api) => api.read_request(&request).request.messages,
            None => Vec::deserialize(&request["messages"]).unwrap_or_default(),
        }
    }
}

/// Calls with equal keys are the same call. Changing this outdates every recording.
pub(crate) fn key_of(identity: &str, seed: u64, request: &Request) -> String {
    harnest_base::text::digest(key_text(identity, seed, request))
}

/// All that tells one call from another.
pub(crate) fn key_text(identity: &str, seed: u64, request: &Request) -> String {
    serde_json::to_string(&(identity, seed, request)).expect("a request is plain data")
}

#[async_trait]
pub trait CallStore: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Reply>>;

    /// `paid` is `None` for a call that came from a recording.
    async fn put(&self, call: &Call, paid: Option<Spent>) -> Result<()>;
}

/// Keeps no call.
pub(crate) struct NoStore;

#[async_trait]
impl CallStore for NoStore {
    async fn get(&self, _: &str) -> Result<Option<Reply>> {
        Ok(None)
    }

    async fn put(&self, _: &Call, _: Option<Spent>) -> Result<()> {
        Ok(())
    }
}
