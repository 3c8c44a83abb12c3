//! What `review` and `diagnose` have in common: their flags, their config, and the way to each reviewer.

use super::options::live_models;
use super::progress::note;
use crate::error::{Error, Result};
use crate::review::{Answer, Panel, Poll};
use crate::study::{CONFIG_FILE, Config};
use clap::builder::NonEmptyStringValueParser;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct PanelOptions {
    /// The config to read in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Who did the work, and so may not judge it: a model or program of the config
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub builder: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl PanelOptions {
    /// From `--config`, the current folder, or else `root`.
    pub fn read_config(&self, root: &Path) -> Result<Config> {
        let found = || [PathBuf::from(CONFIG_FILE), root.join(CONFIG_FILE)].into_iter().find(|file| file.exists());
        let file = self.config.clone().or_else(found).ok_or_else(|| {
            Error::Input(format!(
                "there is no {CONFIG_FILE} to name the reviewers; write one, or name it with --config"
            ))
        })?;
        let config = Config::read(&file)?;
        config.check()?;
        if config.models.is_empty() && config.review.programs.is_empty() {
            return Err(config.problem("names no reviewer; add tables such as [models.NAME] or [review.programs.NAME]"));
        }
        Ok(config)
    }

    /// `known` are the builders that the work itself names. Programs run in `dir`.
    pub fn panel(&self, config: &Config, known: Vec<String>, dir: &Path) -> Result<Panel> {
        let named = self.builder.as_ref().or(config.review.builder.as_ref());
        let builders: Vec<String> = named.cloned().into_iter().chain(known).collect();
        let panel = Panel::new(&config.review, &config.models, &builders, dir.into());
        if builders.is_empty() {
            note("No builder is named, so no reviewer is left out. If a model did the work, name it with --builder.");
        }
        panel.map_err(|problem| config.problem(problem))
    }
}

/// Each model is reached on its own, so that one's refused key silences no other.
pub async fn poll<T: Answer>(panel: &Panel, config: &Config, prompt: &str) -> Result<Poll<T>> {
    let reach = |name: &str| {
        live_models([(name.to_owned(), config.models[name].clone())].into(), config).map_err(|error| error.to_string())
    };
    if !panel.reviewers().is_empty() {
        note(&format!("Asking {}.", panel.reviewers().join(", ")));
    }
    Ok(panel.ask(prompt, config.seed, reach).await)
}
