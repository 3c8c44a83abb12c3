//! One `[models.NAME]` table of `harnest.toml`: what it may say, and what it means when it says little.

use crate::price::{Price, is_dollars};
use crate::protocol::{Api, Protocol};
use crate::provider::Provider;
use harnest_base::model_name::{DEFAULT_MODEL, is_repo};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_IN_FLIGHT: usize = 4096;
const MAX_TIMEOUT_SEC: f64 = 86_400.0;
const MAX_RETRIES: u32 = 100;

/// One model's settings: a `[models.NAME]` table of `harnest.toml`. The default is the embedded model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// The model's name at its provider. For the embedded model, a Hugging Face repository or the
    /// absolute path of a folder.
    pub name: String,
    /// Who serves it. If unset, a `name` with a slash and no server is embedded, and any other is OpenAI-compatible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    /// The server's address. If unset, the provider's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// Which of OpenAI's two APIs the server is asked in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// What an agent asks for that may be left out, where its calls are translated and this server lacks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The name of the environment variable that holds the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// The prices of its tokens. Without them, its tokens count as free in dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million: Option<Price>,
    /// Dollars for one use of each tool that the provider runs itself, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub usd_per_use: BTreeMap<String, f64>,
    /// How many calls may be under way at once. The default depends on the provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_flight: Option<usize>,
    /// How long a server may take over one request or, in a stream, stay silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_sec: Option<f64>,
    /// How often a request is sent again after a server's passing fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
}

impl Default for ModelConfig {
    /// Leaves `provider` unset, so that setting a name or a URL afterwards decides it.
    fn default() -> Self {
        Self {
            name: DEFAULT_MODEL.to_owned(),
            provider: None,
            base_url: None,
            api: None,
            ignore: Vec::new(),
            usd_per_use: BTreeMap::new(),
            api_key_env: None,
            usd_per_million: None,
            max_in_flight: None,
            timeout_sec: None,
            retries: None,
        }
    }
}

impl ModelConfig {
    /// What is wrong with these settings, if anything. The message repeats no value that may be a secret.
    pub fn validate(&self) -> Result<(), String> {
        if self.name.is_empty() || self.name.trim() != self.name || self.name.contains(char::is_control) {
            return Err("`name` must be the model's name, on one line and with no spaces around it".into());
        }
        if self.provider() == Provider::Embedded {
            self.validate_embedded()?;
        }
        self.url()?;
        if self.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            return Err("`api_key_env` must be the name of an environment variable, such as \"MY_KEY\", \
                        and not the key itself; put the key in that variable"
                .into());
        }
        if self.max_in_flight.is_some_and(|calls| !(1..=MAX_IN_FLIGHT).contains(&calls)) {
            return Err(format!("`max_in_flight` must be from 1 to {MAX_IN_FLIGHT}"));
        }
        if self.timeout_sec.is_some_and(|seconds| !(seconds > 0.0 && seconds <= MAX_TIMEOUT_SEC)) {
            return Err(format!("`timeout_sec` must be above 0 and at most {MAX_TIMEOUT_SEC}"));
        }
        if self.retries() > MAX_RETRIES {
            return Err(format!("`retries` must be at most {MAX_RETRIES}"));
        }
        if self.api.is_some_and(|api| !self.provider().apis().contains(&api)) {
            return Err(format!(
                "`api` chooses between \"chat\" and \"responses\" on OpenAI's and compatible servers; \
                 for `provider = \"{}\"`, correct or remove it",
                self.provider()
            ));
        }
        if let Some((tool, _)) = self.usd_per_use.iter().find(|(_, usd)| !is_dollars(**usd)) {
            return Err(format!(
                "`usd_per_use.{}` must be a number of dollars, 0 or more",
                harnest_base::text::printable(tool)
            ));
        }
        self.usd_per_million.as_ref().map_or(Ok(()), |price| price.validate("usd_per_million", false))
    }

    fn validate_embedded(&self) -> Result<(), String> {
        if self.names_a_server() {
            return Err("the embedded model runs in this process and takes no `base_url` or `api_key_env`; \
                        remove them, or set `provider = \"openai\"`"
                .into());
        }
        if is_repo(&self.name) || self.name.starts_with('/') {
            return Ok(());
        }
        Err(format!(
            "`{}` is neither a Hugging Face repository such as `{DEFAULT_MODEL}` nor the absolute path of a folder; \
             for a server's model, set `base_url`",
            self.name
        ))
    }

    /// Whether its cost can be counted in dollars.
    pub fn has_price(&self) -> bool {
        self.usd_per_million.is_some()
    }

    /// What a call's key knows of the model. A moved server, a new key or a new price outdates no call.
    pub fn identity(&self) -> String {
        format!("{}:{}", self.provider(), self.name)
    }

    /// The provider that is set, or else the one that the other settings imply.
    pub fn provider(&self) -> Provider {
        let is_repository = self.name.contains('/') && !self.names_a_server();
        self.provider.unwrap_or(if is_repository { Provider::Embedded } else { Provider::OpenAi })
    }

    /// How the server is asked, until a refusal of its says otherwise.
    pub(crate) fn protocol(&self) -> Protocol {
        let is_openai = self.base_url.as_deref().is_none_or(|url| url.starts_with(Provider::OpenAi.url()));
        match (self.provider(), self.api) {
            (_, Some(api)) => Protocol::Api(api),
            (Provider::Anthropic, _) => Protocol::Api(Api::Messages),
            (Provider::Gemini, _) => Protocol::Gemini,
            (Provider::Ollama, _) => Protocol::Ollama,
            (Provider::OpenAi, _) if is_openai => Protocol::Api(Api::Responses),
            _ => Protocol::Api(Api::Chat),
        }
    }

    /// The API in which an agent that has the choice should call it.
    pub fn best_api(&self) -> Api {
        if let Protocol::Api(api) = self.protocol() { api } else { Api::Chat }
    }

    fn names_a_server(&self) -> bool {
        self.base_url.is_some() || self.api_key_env.is_some()
    }

    /// The server's address, its path ending in one slash.
    pub(crate) fn url(&self) -> Result<Url, String> {
        let mut url = Url::parse(self.base_url.as_deref().unwrap_or(self.provider().url()))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("`base_url` must be a URL that starts with http:// or https://, such as http://127.0.0.1:8080/v1")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "`base_url` must hold no user name or password; name the key's variable in `api_key_env`".into()
            );
        }
        let path = format!("{}/", url.path().trim_end_matches('/'));
        let protocols = self.provider().apis().iter().map(|api| Protocol::Api(*api)).chain([self.protocol()]);
        let mut added = protocols.map(|protocol| format!("/{}", protocol.path(&self.name)));
        if let Some(added) = added.find(|added| path.trim_end_matches('/').ends_with(added)) {
            return Err(format!("`base_url` must end before `{added}`, which is added to it"));
        }
        if self.provider() == Provider::Ollama && (path.ends_with("/v1/") || path.ends_with("/api/")) {
            return Err(format!("for Ollama, `base_url` has no /v1 or /api, as in {}", Provider::Ollama.url()));
        }
        url.set_path(&path);
        Ok(url)
    }

    /// Turns it to an OpenAI-compatible server. The key of the server that it had does not go along to another origin.
    pub fn move_to(&mut self, base_url: String) {
        let names_its_server = self.base_url.is_some()
            || self.provider.is_some()
            || self.api_key_env.as_deref() == self.provider().key_variable();
        let had = self.url().ok().filter(|_| names_its_server).map(|url| url.origin());
        (self.base_url, self.provider) = (Some(base_url), None);
        if had.is_some() && had != self.url().ok().map(|url| url.origin()) {
            self.api_key_env = None;
        }
    }

    /// The variable to read the key from. A provider's own is implied only for its own server.
    #[doc(hidden)]
    pub fn key_variable(&self) -> Option<&str> {
        self.api_key_env.as_deref().or(self.provider().key_variable().filter(|_| self.base_url.is_none()))
    }

    pub(crate) fn max_in_flight(&self) -> usize {
        self.max_in_flight.unwrap_or(self.provider().max_in_flight())
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout_sec.unwrap_or(600.0))
    }

    pub(crate) fn retries(&self) -> u32 {
        self.retries.unwrap_or(6)
    }
}

/// The variables that may hold a key: those of these models, and each provider's usual one.
pub fn key_variables<'a>(models: impl IntoIterator<Item = &'a ModelConfig>) -> Vec<String> {
    let usual = Provider::HOSTED.into_iter().filter_map(Provider::key_variable).map(String::from);
    models.into_iter().filter_map(|model| model.api_key_env.clone()).chain(usual).collect()
}

/// Some keys are valid names too, but no name has a word as long as a key's random part.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.split('_').all(|word| word.len() < 24 && word.chars().all(|c| c.is_ascii_alphanumeric()))
}
