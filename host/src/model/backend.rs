//! From a model's settings to the thing that answers.

use super::chat::{ModelError, Reply, Request};
use super::config::ModelConfig;
use super::embedded::Embedded;
use super::provider::Provider;
use super::remote::Remote;
use crate::error::Result;
use std::time::Duration;

pub enum Backend {
    Embedded(Box<Embedded>),
    Remote(Box<Remote>),
}

impl Backend {
    pub fn new(config: &ModelConfig, key: Option<String>) -> Result<Self> {
        Ok(match config.provider() {
            Provider::Embedded => Self::Embedded(Box::new(Embedded::new(&config.name))),
            _ => Self::Remote(Box::new(Remote::new(config, key)?)),
        })
    }

    /// `pause` waits before a request is sent again, or fails if it should not be.
    pub async fn complete<F: Future<Output = Result<(), ModelError>>>(
        &self,
        request: &Request,
        seed: u64,
        pause: impl Fn(Duration) -> F,
    ) -> Result<Reply, ModelError> {
        match self {
            Self::Embedded(model) => {
                let unknown = [("reasoning", request.reasoning.is_some()), ("tools", !request.tools.is_empty())];
                let ignored = unknown.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_string()).collect();
                Ok(Reply { ignored, ..model.complete(request, seed).await? })
            }
            Self::Remote(server) => server.complete(request, seed, pause).await,
        }
    }

    pub fn needs_download(&self) -> bool {
        matches!(self, Self::Embedded(model) if model.needs_download())
    }

    /// Whether a call could get through, found out without spending a token.
    pub async fn check_reachable(&self) -> Result<(), String> {
        match self {
            Self::Embedded(_) => Ok(()),
            Self::Remote(server) => server.check_reachable().await,
        }
    }
}

/// The key that `config` asks for, given a way to read the environment; or why there is none to use.
pub fn api_key(config: &ModelConfig, env: impl Fn(&str) -> Option<String>) -> Result<Option<String>, String> {
    let Some(variable) = config.key_variable() else { return Ok(None) };
    let value = env(variable).unwrap_or_default();
    match value.trim() {
        "" => Err(format!(
            "`{}` needs a key, but the environment variable {variable} is not set or is empty; set it{}",
            config.name,
            if config.api_key_env.is_none() { ", or give `base_url` if another server has this model" } else { "" }
        )),
        key if key.chars().all(|c| c.is_ascii_graphic()) => Ok(Some(key.to_owned())),
        _ => Err(format!("the environment variable {variable} holds spaces or other characters that no key has")),
    }
}
