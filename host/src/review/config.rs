//! `[review]` in `harnest.toml`: who sits on the panel, and what `harnest review` does around it.

use harnest_base::text::suggest;
use harnest_gateway::ModelConfig;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_TIMEOUT_SEC: f64 = 86_400.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewConfig {
    /// Names under `[models]`. With no models and no programs, the commands ask every model.
    pub models: Vec<String>,
    pub programs: BTreeMap<String, Program>,
    pub builder: Option<String>,
    pub min_reviewers: usize,
    /// For each reviewer.
    pub timeout_sec: f64,
    /// The project's own check, which runs before any reviewer is paid.
    pub validate: Option<String>,
    /// The most characters in the prompt of `harnest review`.
    pub budget: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub command: String,
    /// The model behind it, so that it can be left out where that model is the builder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Default for ReviewConfig {
    fn default() -> Self {
        Self {
            models: Vec::new(),
            programs: BTreeMap::new(),
            builder: None,
            min_reviewers: 2,
            timeout_sec: 300.0,
            validate: None,
            budget: 120_000,
        }
    }
}

impl ReviewConfig {
    pub fn check(&self, models: &BTreeMap<String, ModelConfig>) -> Result<(), String> {
        if let Some(name) = self.models.iter().find(|name| !models.contains_key(*name)) {
            let hint = suggest(name, models.keys().map(String::as_str));
            return Err(format!("review.models names `{name}`, but there is no [models.{name}]{hint}"));
        }
        for (name, program) in &self.programs {
            if models.contains_key(name) {
                return Err(format!("[review.programs.{name}] has the name of a model; give it another"));
            }
            if program.command.trim().is_empty() {
                return Err(format!("[review.programs.{name}]: `command` is empty; write the command that reviews"));
            }
        }
        let rules = [
            (self.min_reviewers >= 1, "review.min_reviewers must be at least 1"),
            (
                self.timeout_sec > 0.0 && self.timeout_sec <= MAX_TIMEOUT_SEC,
                "review.timeout_sec must be above 0 and at most 86400",
            ),
            ((4_000..=10_000_000).contains(&self.budget), "review.budget must be from 4000 to 10000000 characters"),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, problem)| Err((*problem).into()))
    }
}
