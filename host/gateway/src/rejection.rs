//! A provider's last answer to a call that failed for good, kept so that a served agent can get it.

use crate::protocol::{Api, Protocol};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

pub struct Rejection {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// What the provider was asked in.
    pub protocol: Protocol,
    /// The account has run out, which clients tell from a rate limit by the error's code.
    pub is_quota: bool,
}

impl Rejection {
    /// Whether an agent that speaks `api` can read the body as it is. OpenAI's two APIs write errors alike.
    pub fn suits(&self, api: Api) -> bool {
        matches!(self.protocol, Protocol::Api(own) if (own == Api::Messages) == (api == Api::Messages))
    }

    /// The `error` object that says this in `api`.
    pub fn error(&self, api: Api) -> Value {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        if self.suits(api) && json["error"].is_object() {
            return json["error"].clone();
        }
        let kind = match self.status {
            _ if self.is_quota && api != Api::Messages => "insufficient_quota",
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let code = json["error"]["code"].as_str().filter(|_| !self.is_quota).unwrap_or(kind);
        json!({ "type": kind, "code": code, "message": message(&json).unwrap_or(&self.body) })
    }
}

/// The sentence in a provider's error, wherever it puts that.
pub fn message(error: &Value) -> Option<&str> {
    ["/error/message", "/error", "/message", "/detail"].iter().find_map(|at| error.pointer(at)?.as_str())
}
