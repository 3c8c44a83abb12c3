//! The result of a job, in the two forms that the command prints.

use harnest_base::error::{Error, Result};
use harnest_base::text::printable;
use serde::Serialize;
use serde_json::Value;

/// What a job found: as text for a person, and as the JSON of its command, which the reference describes.
///
/// A job that ran to its end may still find something wrong, as when a check fails. That is in `failure`.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "it may hold a failure"]
pub struct Printout {
    /// Safe to print on a terminal. It may be empty.
    pub text: String,
    /// One object; or null for a job that has only text.
    pub json: Value,
    /// What `text` says and `json` does not, if a person who reads the JSON should know it.
    pub remark: Option<String>,
    /// Why the command would exit with an error once it has printed this.
    pub failure: Option<Error>,
}

impl Printout {
    pub(crate) fn new(text: impl AsRef<str>, json: impl Serialize) -> Self {
        let json = serde_json::to_value(json).expect("plain data is JSON");
        Self { text: printable(text.as_ref()), json, remark: None, failure: None }
    }

    pub(crate) fn failing(self, failure: Option<Error>) -> Self {
        Self { failure, ..self }
    }

    /// Its failure as an error, if it has one.
    pub fn succeeded(mut self) -> Result<Self> {
        self.failure.take().map_or(Ok(self), Err)
    }
}
