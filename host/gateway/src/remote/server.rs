//! One server over HTTP. This file sends, reads within limits, and words what went wrong, never showing the key.

use super::fault::{Fault, retry_after};
use crate::caller::Caller;
use crate::chat::ModelError;
use crate::config::ModelConfig;
use crate::lenient_json;
use crate::protocol::Protocol;
use crate::rejection::{Rejection, message};
use harnest_base::error::{Error, Result};
use harnest_base::text::{clip, printable};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, Response, Url, redirect};
use serde_json::Value;
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Of one reply. A stream takes some hundred bytes for each token.
const MAX_REPLY_BYTES: usize = 64 << 20;
const HIDDEN: &str = "[API key]";
/// The headers of an error that an agent acts on or reports, by how their names begin.
const ERROR_HEADERS: [&str; 7] = [
    "content-type",
    "retry-after",
    "x-should-retry",
    "request-id",
    "x-request-id",
    "x-ratelimit-",
    "anthropic-ratelimit-",
];

pub struct Server {
    pub config: ModelConfig,
    base: Url,
    key: Option<String>,
    http: reqwest::Client,
}

/// One request that failed. All of it is safe to show.
pub struct Failed {
    pub fault: Fault,
    pub cause: String,
    pub status: u16,
    /// The whole of a refusal, which may name a setting.
    pub text: String,
    pub retry_after: Option<Duration>,
    pub headers: Box<HeaderMap>,
}

impl Failed {
    pub fn passing(cause: String) -> Self {
        Self {
            fault: Fault::Passing,
            cause,
            status: 0,
            text: String::new(),
            retry_after: None,
            headers: Box::default(),
        }
    }

    /// `None` if the server gave no answer that a client could take for an error of its own call.
    fn rejection(&self, protocol: Protocol) -> Option<Rejection> {
        let wrapped = || format!("{{\"error\":{}}}", self.text);
        let (status, body) = match (self.status, self.fault) {
            // That one is from our own proxy.
            (407, _) => return None,
            (400.., _) => (self.status, self.text.clone()),
            (200, Fault::Key) => (401, wrapped()),
            (200, Fault::Quota) => (429, wrapped()),
            (200, Fault::Address) => (404, wrapped()),
            _ => return None,
        };
        Some(Rejection {
            status,
            headers: (*self.headers).clone(),
            body,
            protocol,
            is_quota: self.fault == Fault::Quota,
        })
    }
}

impl Server {
    pub fn new(config: &ModelConfig, key: Option<String>) -> Result<Self> {
        let base = config.url().map_err(Error::Input)?;
        let origin = base.origin();
        // The key is for this server alone.
        let redirects = redirect::Policy::custom(move |step| match step.url().origin() == origin {
            true => redirect::Policy::default().redirect(step),
            false => step.stop(),
        });
        let mut http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(config.timeout())
            .redirect(redirects);
        if is_loopback(&base) {
            // A proxy's loopback is not ours.
            http = http.no_proxy();
        }
        let no_client = |cause| Error::Failed(format!("cannot set up an HTTP client: {}", root_cause(&cause)));
        Ok(Self { config: config.clone(), base, key, http: http.build().map_err(no_client)? })
    }

    /// Not every server has the path that is asked for, so any answer will do but a refusal of the key.
    pub async fn check_reachable(&self) -> Result<(), String> {
        let request = self.http.get(self.url(self.config.provider().probe_path())).headers(self.headers());
        match self.send(request.timeout(self.config.timeout().min(2 * CONNECT_TIMEOUT))).await {
            Err(Failed { fault: Fault::Key, cause, .. }) => {
                Err(format!("{} refuses access: {cause}; {}", self.address(), self.key_fix()))
            }
            Err(Failed { status: 0, cause, .. }) => {
                Err(format!("cannot reach {}: {cause}; start the server, or correct `base_url`", self.address()))
            }
            _ => Ok(()),
        }
    }

    /// A request with JSON for `path` and the key, whose reply may take `timeout_sec` in all unless it `streams`.
    pub fn post(&self, path: &str, query: &str, headers: &HeaderMap, streams: bool) -> RequestBuilder {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.set_query(Some(&self.base.query().map_or(query.into(), |own| format!("{own}&{query}"))));
        }
        let request = self.http.post(url).header(CONTENT_TYPE, "application/json");
        let request = request.headers(self.headers()).headers(headers.clone());
        if streams { request } else { request.timeout(self.config.timeout()) }
    }

    /// The answer, if its status is one of success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failed> {
        let started = Instant::now();
        let response = request.send().await;
        // No status if the server did not answer.
        let status = response.as_ref().ok().map(|response| response.status().as_u16());
        let (model, took) = (&self.config.name, started.elapsed());
        tracing::debug!(?model, server = ?self.base.host_str().unwrap_or_default(), status, ?took, "sent a request");
        let response = response.map_err(|error| self.unanswered(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Err(self.rejected(status, &headers, self.text(response).await?))
    }

    /// The next bytes of a reply, of which `read` have come so far.
    pub async fn chunk(&self, response: &mut Response, read: &mut usize) -> Result<Option<bytes::Bytes>, Failed> {
        let chunk = response.chunk().await.map_err(|error| self.unanswered(&error))?;
        *read += chunk.as_ref().map_or(0, |bytes| bytes.len());
        match *read > MAX_REPLY_BYTES {
            true => Err(Failed::passing(format!("the reply is longer than the limit of {MAX_REPLY_BYTES} bytes"))),
            false => Ok(chunk),
        }
    }

    async fn text(&self, mut response: Response) -> Result<String, Failed> {
        let (mut bytes, mut read) = (Vec::new(), 0);
        while let Some(chunk) = self.chunk(&mut response, &mut read).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(self.without_key(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// A whole reply, as its text and as JSON.
    pub async fn json(&self, response: Response) -> Result<(String, Value), Failed> {
        let kind = content_type(&response).to_owned();
        let text = self.text(response).await?;
        let json = lenient_json::parse(text.as_bytes()).map_err(|cause| {
            Failed::passing(match kind.contains("json") {
                true => format!("the reply is broken JSON ({cause})"),
                false => format!("the reply is of type `{}`, not JSON; is `base_url` right?", self.quote(&kind)),
            })
        })?;
        Ok((text, json))
    }

    /// An error that came under the status 200, as gateways and streams report theirs.
    pub fn rejected_within(&self, error: &Value) -> Failed {
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let is_requests_fault = error["type"] == "invalid_request_error"
            || error["code"].as_str().is_some_and(|code| code.starts_with("invalid_"));
        let mut failed = self.rejected(
            status.unwrap_or(if is_requests_fault { 400 } else { 200 }),
            &HeaderMap::new(),
            error.to_string(),
        );
        failed.status = 200;
        failed
    }

    fn rejected(&self, status: u16, headers: &HeaderMap, text: String) -> Failed {
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let cause = match self.quote(message(&json).unwrap_or(&text)) {
            words if words.is_empty() => format!("HTTP {status}"),
            words => format!("HTTP {status}, {words}"),
        };
        let retry_after = retry_after(headers, &json, SystemTime::now());
        let passed = headers.iter().filter(|(name, value)| {
            ERROR_HEADERS.iter().any(|start| name.as_str().starts_with(start))
                && value.to_str().is_ok_and(|value| self.without_key(value.into()) == value)
        });
        let headers = Box::new(passed.map(|(name, value)| (name.clone(), value.clone())).collect());
        Failed { fault: Fault::of(status, &text), cause, status, text, retry_after, headers }
    }

    fn unanswered(&self, error: &reqwest::Error) -> Failed {
        Failed::passing(match (error.is_timeout(), error.is_connect()) {
            (true, true) => "the connection timed out".into(),
            (true, false) => "no reply in time (`timeout_sec`)".into(),
            (false, _) => self.quote(&root_cause(error)),
        })
    }

    /// A server may echo the key anywhere in a reply, as it is or as JSON spells it.
    pub fn without_key(&self, mut text: String) -> String {
        // Some servers take a key in the query. Azure's `api-version` is none, and a reply may hold it by right.
        for pair in self.base.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("api-version=")) {
            if let Some((name, _)) =
                pair.split_once('=').filter(|(_, value)| value.len() >= harnest_base::secrets::SHORTEST)
            {
                text = text.replace(pair, &format!("{name}={HIDDEN}"));
            }
        }
        let Some(key) = self.key.as_ref().filter(|key| key.len() >= harnest_base::secrets::SHORTEST) else {
            return text;
        };
        let escaped = key.escape_default().to_string().replace("\\'", "'");
        let spellings = [escaped.replace('/', "\\/"), escaped, key.clone()];
        spellings.iter().fold(text, |text, key| if text.contains(key) { text.replace(key, HIDDEN) } else { text })
    }

    /// A server's words on one short line. The key goes first, or a cut could leave a part of it.
    fn quote(&self, words: &str) -> String {
        let words = self.without_key(words.to_owned());
        printable(&clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), 400))
    }

    fn headers(&self) -> HeaderMap {
        let headers = self.config.provider().headers(self.key.as_deref()).into_iter();
        headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect()
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }

    /// Without the query, where some servers take a key.
    fn address(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    fn key_fix(&self) -> String {
        match self.config.key_variable() {
            Some(variable) => format!("check the key in the environment variable {variable}"),
            None => {
                "no key was sent: beside `base_url` in the config, set `api_key_env` to the variable that holds one"
                    .into()
            }
        }
    }

    pub fn describe(&self, failed: &Failed) -> String {
        format!("`{}` at {}: {}", self.config.name, self.address(), failed.cause)
    }

    /// Ends a call in `protocol` whose last try has `failed`.
    pub fn give_up(&self, failed: &Failed, tries: u32, protocol: Protocol, caller: &impl Caller) -> ModelError {
        if let Some(rejection) = failed.rejection(protocol) {
            caller.rejected(rejection);
        }
        let what = self.describe(failed);
        match failed.fault {
            Fault::Refused(_) => ModelError::Refused(what),
            Fault::Key => ModelError::Fatal(format!("{what}; {}", self.key_fix())),
            Fault::Quota => ModelError::Fatal(format!("{what}; the account's quota is spent: add to it and run again")),
            Fault::Address => {
                let usual = self.config.provider().url();
                ModelError::Fatal(format!("{what}; check `name`, `provider` and `base_url`, which looks like {usual}"))
            }
            Fault::Passing => {
                let asked = failed.retry_after.map(|wait| format!(", when asked to wait {} s", wait.as_secs()));
                ModelError::Unavailable(format!("{what}; gave up at try {tries}{}", asked.unwrap_or_default()))
            }
        }
    }
}

pub fn content_type(response: &Response) -> &str {
    response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default()
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The innermost error says what happened; the outer ones say that a request failed, with its whole URL.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
