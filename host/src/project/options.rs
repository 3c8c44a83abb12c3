//! What a caller may set over a project's config: the library's side of the flags that commands share.

use crate::events::Listener;
use crate::study::{CONFIG_FILE, Config};
use crate::task::Selection;
use harnest_base::error::{Error, Result};
use harnest_sandbox::Placement;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// The most trials that run at once.
const MAX_JOBS: usize = 4_096;

/// What the command's flags set. Start from the default, and set the fields that you need.
///
/// A job reads only those that its command has a flag for, and the listener.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The config to read in place of `harnest.toml`.
    pub config: Option<PathBuf>,
    /// In place of the config's tasks: a folder of them, one task, a git URL, or a dataset of Harbor's.
    pub tasks: Option<PathBuf>,
    /// Which of the tasks to use. Each list that is not empty replaces the config's.
    pub select: Selection,
    /// Which of a verifier's rewards is the score, in place of the config's `reward_key`.
    pub reward_key: Option<String>,
    /// Where commands run.
    pub placement: Placement,
    /// The default model: a server's name for it, or a Hugging Face repository to run in this process.
    pub model: Option<String>,
    /// The default model's OpenAI-compatible server.
    pub base_url: Option<String>,
    /// How many trials run at once, from 1 to 4096. The default is 16.
    pub jobs: Option<usize>,
    /// Answer no call from the recording that the config names.
    pub no_reuse: bool,
    /// Where to keep the results.
    pub out: Option<PathBuf>,
    /// Hears how the work goes.
    pub listener: Listener,
}

impl Options {
    pub(crate) fn jobs(&self) -> Result<usize> {
        within("--jobs", self.jobs.unwrap_or(16), 1..=MAX_JOBS)
    }

    /// For work that computes, and does not wait for a model.
    pub(crate) fn jobs_or_cores(&self) -> Result<usize> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        within("--jobs", self.jobs.unwrap_or_else(cores), 1..=MAX_JOBS)
    }

    /// The config that these name, or else the one here, or else the defaults. Nothing is set over it.
    pub(crate) fn find_config(&self) -> Result<Config> {
        Config::find(self.config.as_deref(), CONFIG_FILE)
    }

    /// The config that these name, or else `usual` if that file exists, with these set over it.
    pub(crate) fn config_or(&self, usual: &Path) -> Result<Config> {
        self.apply(Config::find(self.config.as_deref(), usual)?)
    }

    /// `config` with these set over it, checked.
    pub(crate) fn apply(&self, mut config: Config) -> Result<Config> {
        self.jobs()?;
        config.set_default_model(self.model.clone(), self.base_url.clone())?;
        config.tasks = self.tasks.clone().or(config.tasks);
        config.reward_key = self.reward_key.clone().or(config.reward_key);
        config.select = config.select.overridden_by(&self.select);
        config.placement = self.placement.clone();
        if self.no_reuse {
            config.reuse = None;
        }
        config.check()?;
        Ok(config)
    }
}

/// The value of a flag, unless it is out of its range.
pub fn within<T: PartialOrd + Display>(flag: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    match range.contains(&value) {
        true => Ok(value),
        false => {
            Err(Error::Input(format!("{flag} is {value}; give a number from {} to {}", range.start(), range.end())))
        }
    }
}
