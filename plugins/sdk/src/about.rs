//! What a plugin says about itself before it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A plugin's name and nature. `accepts_overrides`, `merge` and `place` apply to nodes only.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct About {
    pub(crate) name: &'static str,
    summary: &'static str,
    needs: &'static [Need],
    accepts_overrides: bool,
    merge: bool,
    place: &'static [Place],
    cures: &'static [&'static str],
    #[serde(skip_serializing_if = "Option::is_none")]
    max_attempts: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    aims_at_cost: bool,
    #[serde(skip)]
    #[cfg_attr(not(target_family = "wasm"), expect(dead_code))]
    pub(crate) requires: &'static [&'static str],
}

impl About {
    /// A plugin that needs no grant. The summary is one line.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            needs: &[],
            accepts_overrides: false,
            merge: false,
            place: &[],
            cures: &[],
            max_attempts: None,
            aims_at_cost: false,
            requires: &[],
        }
    }

    /// The capabilities that it uses. The host refuses any other.
    pub const fn needs(self, needs: &'static [Need]) -> Self {
        Self { needs, ..self }
    }

    /// The settings that a spec must give.
    pub const fn requires(self, requires: &'static [&'static str]) -> Self {
        Self { requires, ..self }
    }

    /// Lets a retry policy change its settings between attempts.
    pub const fn accepts_overrides(self) -> Self {
        Self { accepts_overrides: true, ..self }
    }

    /// Marks it as meant to join several feeders.
    pub const fn merge(self) -> Self {
        Self { merge: true, ..self }
    }

    /// The categories of failure, and the signals, that it helps with. Where trials show them, its edits come first.
    pub const fn cures(self, cures: &'static [&'static str]) -> Self {
        Self { cures, ..self }
    }

    /// For a policy that knows when to stop: the bound on attempts where a spec gives none.
    pub const fn max_attempts(self, attempts: u32) -> Self {
        Self { max_attempts: Some(attempts), ..self }
    }

    /// For middleware that is there to save. The search prices it on recorded calls, and tries it only if it can.
    pub const fn aims_at_cost(self) -> Self {
        Self { aims_at_cost: true, ..self }
    }

    /// Where the search may insert it, with its default settings.
    pub const fn place(self, place: &'static [Place]) -> Self {
        Self { place, ..self }
    }
}

/// A capability that the host grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Need {
    /// Model calls.
    Model,
    /// Commands in the task's sandbox.
    Shell,
    /// Files in the task's sandbox.
    Files,
    /// Values kept across the attempts of a trial.
    State,
    /// One that is newer than this crate.
    #[serde(other)]
    Unknown,
}

/// A position in a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Place {
    /// Before every other node.
    Start,
    /// Just before a node that calls a model.
    BeforeModel,
    /// After the final node.
    End,
    /// One that is newer than this crate.
    #[serde(other)]
    Unknown,
}

/// What follows from a plugin's settings. The host checks a spec against it before anything runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Traits {
    /// The models that it will call.
    pub models: Vec<String>,
    /// Models that it calls only if the config defines them.
    pub optional_models: Vec<String>,
    /// Its output passes or fails.
    pub gives_verdict: bool,
    /// Its output depends on the retry policy's feedback.
    pub reads_feedback: bool,
    /// For [`Host::exec_with_model`](crate::Host::exec_with_model): from a glob of the model names that the program
    /// asks for, to models of the config. The first of them that the config defines answers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub model_map: BTreeMap<String, Vec<String>>,
    /// For a node that runs an agent: the text by which that ends its work, if it does not simply stop calling tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish: Option<String>,
    /// For middleware, as are the next: each reply is held back for [`after_reply`](crate::Middleware::after_reply).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reads_replies: bool,
    /// It takes a question to a person for the end of the work, so `harnest serve` runs it only with `--unattended`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unattended: bool,
    /// It works on a request that holds only the news of a conversation which the provider keeps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub works_without_history: bool,
}
