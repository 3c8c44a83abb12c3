//! From a model's settings to the thing that answers.

use crate::agent::{AgentRequest, Outlet};
use crate::caller::Caller;
use crate::chat::{ModelError, Reply, Request};
use crate::config::ModelConfig;
use crate::embedded::Embedded;
use crate::omit::Omit;
use crate::provider::Provider;
use crate::remote::Remote;
use harnest_base::error::Result;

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

    pub async fn complete(
        &self,
        config: &ModelConfig,
        request: &Request,
        (seed, omit): (u64, Omit),
        caller: &impl Caller,
    ) -> Result<Reply, ModelError> {
        let model = match self {
            Self::Embedded(model) => model,
            Self::Remote(server) => return server.complete(request, seed, omit, caller).await,
        };
        let unknown = [
            ("reasoning", request.reasoning.is_some()),
            ("tools", !request.tools.is_empty()),
            ("top_p", request.top_p.is_some()),
            ("response_format", request.schema.is_some()),
            ("verbosity", request.verbosity.is_some()),
            ("image", request.messages.iter().any(|message| !message.images.is_empty())),
        ];
        let ignored: Vec<String> =
            unknown.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_string()).collect();
        omit.allows(config, &ignored, "the embedded model takes only text")?;
        Ok(Reply { ignored, ..model.complete(request, seed).await? })
    }

    /// Passes an agent's call through to `outlet` if the server speaks its API, and else translates it.
    pub async fn serve(
        &self,
        config: &ModelConfig,
        (request, outlet): (&AgentRequest, &Outlet),
        seed: u64,
        caller: &impl Caller,
    ) -> Result<Reply, ModelError> {
        if let Self::Remote(server) = self
            && server.speaks(request.api)
            && let Some(reply) = server.forward(request, outlet, seed, caller).await?
        {
            return Ok(reply);
        }
        let reading = request.read(&config.ignore);
        Omit::Listed.allows(
            config,
            &reading.lost,
            &format!("its server does not speak the agent's API, {}", request.api),
        )?;
        let mut reply = self.complete(config, &reading.request, (seed, Omit::Listed), caller).await?;
        reply.ignored.extend(reading.lost);
        Ok(reply)
    }

    /// Fails if the server refuses even a plain request.
    pub async fn check_set_up(&self, seed: u64, caller: &impl Caller) -> Result<Reply, ModelError> {
        match self {
            Self::Embedded(_) => Ok(Reply::default()),
            Self::Remote(server) => server.check_set_up(&[], seed, caller).await,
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
