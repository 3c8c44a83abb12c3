//! What `check` and `try` have in common: a plugin is called outside any study, with a model only on request.

use super::labelled;
use crate::cli::options::live_models;
use crate::error::{Error, Result};
use crate::model::{ModelConfig, Models};
use crate::search::{Novelty, Proposed};
use crate::spec::{Settings, Spec};
use crate::study::Config;
use serde_json::Value;
use std::sync::Arc;

pub const NO_MODEL: &str = "it was stopped at its first model call, so nothing after that was tried; to go on, \
    name a model with --model and --base-url";

#[derive(Debug, clap::Args)]
pub struct Rehearsal {
    /// A setting of the plugin; VALUE is JSON, or else text
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    with: Vec<(String, Value)>,
    /// The model that answers the plugin's calls; with none, it is stopped at its first
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// That model's OpenAI-compatible server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

fn setting(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as temperature=0.7")?;
    Ok((key.trim().into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl Rehearsal {
    pub fn settings(&self) -> Settings {
        self.with.iter().cloned().collect()
    }

    fn has_model(&self) -> bool {
        self.model.is_some() || self.base_url.is_some()
    }

    /// Applies the flags to `config`, and gives the models that go with it: one, under all of the config's names.
    pub fn prepare(&self, config: &mut Config) -> Result<Arc<Models>> {
        config.set_default_model(self.model.clone(), self.base_url.clone())?;
        config.check()?;
        let model = if self.has_model() {
            config.models["default"].clone()
        } else {
            config.plugins.limits.model_calls = 0;
            // It is never called, and unlike the config's it needs no key.
            ModelConfig::default()
        };
        let models = live_models(config.models.keys().map(|name| (name.clone(), model.clone())).collect(), config);
        models.map(Arc::new).map_err(|error| Error::Input(format!("--model: {error}")))
    }

    /// Whether `error` only says that the plugin wanted a model, and was given none.
    pub fn lacked_model(&self, config: &Config, error: &str) -> bool {
        !self.has_model() && config.plugins.limits.stopped_model_call(error)
    }
}

/// Each proposed spec, as the lines in which it differs from `parent`.
pub fn describe_proposal(parent: &Spec, proposed: &[Proposed]) -> Vec<String> {
    let before = parent.to_toml().unwrap_or_default();
    let mut lines = Vec::new();
    for (number, candidate) in (1..).zip(proposed) {
        let id = candidate.id.as_deref().unwrap_or_default();
        let status = match candidate.status {
            Novelty::New => format!("new, {id}"),
            Novelty::Duplicate => format!("duplicate of {id}"),
            Novelty::Invalid => "invalid".into(),
        };
        lines.push(labelled(&format!("{number} ({status})"), &candidate.reason));
        lines.extend(candidate.problem.iter().map(|problem| format!("      {}", problem.replace('\n', " "))));
        if let Some(after) = candidate.spec.as_ref().and_then(|spec| spec.to_toml().ok()) {
            let diff = similar::TextDiff::from_lines(&before, &after);
            let changes = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
            let written = changes.filter(|change| !change.value().trim().is_empty());
            lines.extend(written.map(|change| format!("      {} {}", change.tag(), change.value().trim_end())));
        }
    }
    lines
}
