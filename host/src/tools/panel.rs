//! What a review and a diagnosis have in common: their config, and the way to each reviewer.

use crate::events::Listener;
use crate::project::Options;
use crate::project::inputs::live_models;
use crate::review::{Answer, Panel, Poll};
use crate::study::{CONFIG_FILE, Config};
use harnest_base::error::{Error, Result};
use std::path::{Path, PathBuf};

/// A config's panel, without those who did the work.
pub struct Reviewers {
    pub config: Config,
    panel: Panel,
    listener: Listener,
}

/// The file that `options` name, or the config in the current folder, or else the one in `root`.
pub fn config_file(options: &Options, root: &Path) -> Option<PathBuf> {
    let found = || [PathBuf::from(CONFIG_FILE), root.join(CONFIG_FILE)].into_iter().find(|file| file.exists());
    options.config.clone().or_else(found)
}

/// The config in [`config_file`].
pub fn read_config(options: &Options, root: &Path) -> Result<Config> {
    let file = config_file(options, root).ok_or_else(|| {
        Error::Input(format!("there is no {CONFIG_FILE} to name the reviewers; write one, or name it with --config"))
    })?;
    with_reviewers(Config::read(&file)?)
}

/// `config`, if it is sound and names a reviewer.
pub fn with_reviewers(config: Config) -> Result<Config> {
    config.check()?;
    if config.models.is_empty() && config.review.programs.is_empty() {
        return Err(config.problem("names no reviewer; add tables such as [models.NAME] or [review.programs.NAME]"));
    }
    Ok(config)
}

impl Reviewers {
    /// `builder` is the one that the caller names, and `known` those that the work itself names. Programs run in `dir`.
    pub fn new(
        config: Config,
        builder: Option<&str>,
        known: Vec<String>,
        dir: &Path,
        listener: &Listener,
    ) -> Result<Self> {
        let named = builder.or(config.review.builder.as_deref());
        let builders: Vec<String> = named.map(String::from).into_iter().chain(known).collect();
        if builders.is_empty() {
            listener.note(
                "No builder is named, so no reviewer is left out. If a model did the work, name it with --builder.",
            );
        }
        let panel = Panel::new(&config.review, &config.models, &builders, dir.into());
        Ok(Self { panel: panel.map_err(|problem| config.problem(problem))?, config, listener: listener.clone() })
    }

    /// Each model is reached on its own, so that one's refused key silences no other.
    pub async fn poll<T: Answer>(&self, prompt: &str) -> Poll<T> {
        let Self { config, panel, listener } = self;
        let reach = |name: &str| {
            let model = [(name.to_owned(), config.models[name].clone())];
            live_models(model.into(), config, listener).map_err(|error| error.to_string())
        };
        if !panel.reviewers().is_empty() {
            listener.note(&format!("Asking {}.", panel.reviewers().join(", ")));
        }
        panel.ask(prompt, config.seed, reach).await
    }
}
