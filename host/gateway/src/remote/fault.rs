//! What a server's error means, and how long to wait before asking again. Servers disagree on
//! status codes, so their words count too.

use crate::chat::Failure;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use std::time::{Duration, SystemTime};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more is down, as far as this call goes.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Asking again may help.
    Passing,
    /// This request will not do, though others may.
    Refused(Failure),
    Key,
    Quota,
    /// No such model, or no such path.
    Address,
}

// The bare word "quota" is not here: limits by the minute use it too.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit",
    "credit balance",
    "insufficient balance",
    "api usage limits",
    "perday",
];
const OVERFLOW: &[&str] = &[
    "context_length",
    "context length",
    "context size",
    "context window",
    "maximum context",
    "prompt is too long",
    "context limit",
    "input token count",
    "maximum model length",
];
/// Complaints about a request that come with the status of something else.
const REQUEST: &[&str] = &["support tool use", "tools param requires"];
const POLICY: &[&str] = &[
    "requires moderation",
    "content_filter",
    "content filtering",
    "content management policy",
    "usage policy",
    "policy_violation",
    "cyber_policy",
    "bio_policy",
    "invalid_prompt",
];
const BAD_KEY: &[&str] =
    &["invalid_api_key", "api key not valid", "api key expired", "incorrect api key", "invalid api key"];
const BAD_MODEL: &[&str] =
    &["model_not_found", "invalid model", "unknown model", "not a valid model", "model not exist"];

impl Fault {
    pub fn of(status: u16, body: &str) -> Self {
        let body = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        match status {
            _ if status == 402 || says(QUOTA) => Self::Quota,
            _ if says(REQUEST) => Self::Refused(Failure::Request),
            ..500 if says(POLICY) => Self::Refused(Failure::Policy),
            401 | 403 | 407 => Self::Key,
            300..=399 | 404 | 405 | 410 => Self::Address,
            408 | 409 | 425 | 429 => Self::Passing,
            _ if status == 413 || says(OVERFLOW) => Self::Refused(Failure::Overflow),
            400..=499 if says(BAD_KEY) => Self::Key,
            400..=499 if says(BAD_MODEL) => Self::Address,
            400 | 422 => Self::Refused(Failure::Request),
            _ => Self::Passing,
        }
    }
}

/// The wait that a server asks for, in seconds or as a date. Gemini asks in the body.
pub fn retry_after(headers: &HeaderMap, body: &Value, now: SystemTime) -> Option<Duration> {
    let in_body =
        || body["error"]["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str()?.strip_suffix('s'));
    let value = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).or_else(in_body)?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(now).ok(),
    }
}

/// The wait before retry number `retry`, from 0, or `None` if the server asks for too long a one.
/// `seed` spreads out calls that failed together.
pub fn wait_before(retry: u32, asked: Option<Duration>, seed: u64) -> Option<Duration> {
    let spread = 0.75 + (harnest_base::text::seed_of(&(seed, retry)) % 1000) as f64 / 2000.0;
    let backoff = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retry)).min(LONGEST_BACKOFF).mul_f64(spread);
    Some(backoff.max(asked.unwrap_or_default())).filter(|wait| *wait <= LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_read_by_its_status_and_its_words() {
        for (status, body, fault) in [
            (429, "You exceeded your current quota of requests per minute", Fault::Passing),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, Fault::Quota),
            (400, "Your credit balance is too low", Fault::Quota),
            (402, "", Fault::Quota),
            (408, "", Fault::Passing),
            (529, "overloaded", Fault::Passing),
            (500, "the request exceeds the available context size", Fault::Refused(Failure::Overflow)),
            (400, "This model's maximum context length is 8192 tokens", Fault::Refused(Failure::Overflow)),
            (413, "", Fault::Refused(Failure::Overflow)),
            (498, "capacity exceeded", Fault::Passing),
            (400, "temperature must be at most 2", Fault::Refused(Failure::Request)),
            (400, "API key not valid", Fault::Key),
            (403, "", Fault::Key),
            (400, "x is not a valid model ID", Fault::Address),
            (404, "", Fault::Address),
            (403, "m requires moderation on OpenRouter. Your input was flagged", Fault::Refused(Failure::Policy)),
        ] {
            assert_eq!(Fault::of(status, body), fault, "{status} {body}");
        }
    }

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        let headers = |value: &str| HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
        let read = |value: &str| retry_after(&headers(value), &Value::Null, now);
        assert_eq!(read("1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(read("Sun, 06 Nov 1994 08:49:47 GMT"), Some(Duration::from_secs(10)));
        for useless in ["-1", "NaN", "1e99", "soon", "Sun, 06 Nov 1994 08:49:00 GMT"] {
            assert_eq!(read(useless), None, "{useless}");
        }
    }

    #[test]
    fn waits_double_up_to_a_cap_and_are_never_shorter_than_the_server_asks() {
        for seed in 0..50 {
            let millis = |retry| wait_before(retry, None, seed).unwrap().as_millis();
            assert!((187..=313).contains(&millis(0)));
            assert!((1500..=2500).contains(&millis(3)));
            assert!((22_500..=37_500).contains(&millis(100)));
        }
        assert_ne!(wait_before(0, None, 1), wait_before(0, None, 2));
        assert_eq!(wait_before(0, Some(LONGEST_WAIT), 1), Some(LONGEST_WAIT));
        assert_eq!(wait_before(0, Some(LONGEST_WAIT + FIRST_WAIT), 1), None);
    }
}
