//! What commands have in common: the flags of `run` and `optimize`, and the way from a config to its tasks and models.

use super::progress::{Console, note};
use crate::error::Result;
use crate::model::{ModelConfig, Models, Setup};
use crate::sandbox::Placement;
use crate::study::{Config, Db, Observer};
use crate::task::{self, Access, Selection, Task, TaskSet};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The config to read in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A folder of tasks, one task, or a git URL[#REVISION[:FOLDER]] [default: the config's]
    #[arg(long, value_name = "DIR")]
    pub tasks: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    placement: Placement,
    /// The default model: a server's name for it, or a Hugging Face repository to run in this process
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The default model's OpenAI-compatible server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// How many trials run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: u16,
    /// Answer no call from the recording that the config names
    #[arg(long)]
    no_reuse: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Options {
    /// From `--config`, or else from `usual` if that file exists, with these flags applied.
    pub fn config_or(&self, usual: &Path) -> Result<Config> {
        self.apply(Config::find(self.config.as_deref(), usual)?)
    }

    /// The config with these flags applied, checked.
    pub fn apply(&self, mut config: Config) -> Result<Config> {
        config.set_default_model(self.model.clone(), self.base_url.clone())?;
        config.tasks = self.tasks.clone().or(config.tasks);
        config.select = config.select.overridden_by(&self.selection);
        config.placement = self.placement.clone();
        if self.no_reuse {
            config.reuse = None;
        }
        config.check()?;
        Ok(config)
    }
}

/// The tasks in `dir` that can run here. The others are named on stderr.
pub fn load_tasks(dir: &Path, config: &Config) -> Result<Vec<Arc<Task>>> {
    let set = task::load(dir, &config.select, &config.access(), |task| config.placement.obstacle(&task.container))?;
    note_withheld(&set.tasks);
    Ok(announced(set))
}

/// As [`load_tasks`], for a command that runs none, so that it does not matter what they ask of the host.
pub fn read_tasks(dir: &Path, selection: &Selection) -> Result<Vec<Arc<Task>>> {
    task::load(dir, selection, &Access::reading(), |_| None).map(announced)
}

fn announced(set: TaskSet) -> Vec<Arc<Task>> {
    set.set_aside.iter().for_each(|task| note(&format!("Set aside {}: {}", task.name, task.reason)));
    set.tasks
}

/// Harbor would give these variables to the tasks, so a result may differ from Harbor's for want of them.
pub fn note_withheld(tasks: &[Arc<Task>]) {
    let mut askers = BTreeMap::<&str, Vec<String>>::new();
    for task in tasks {
        for name in &task.container.variables.withheld {
            askers.entry(name).or_default().push(task.name.clone());
        }
    }
    for (name, tasks) in askers {
        let tasks = crate::text::some_of(&tasks, 3);
        note(&format!("The host's {name} is not given to {tasks}. To allow that, add it to `pass_env` in the config."));
    }
}

/// Live models for a command that keeps no study, under the config's budget.
pub fn live_models(configs: BTreeMap<String, ModelConfig>, config: &Config) -> Result<Models> {
    Models::new(Setup {
        budget: config.total_budget(),
        on_first_live: Box::new(|notice| Console.first_live_call(notice)),
        ..Setup::new(configs, Arc::new(Db::temporary()?))
    })
}

pub fn check_forks(harness: &crate::trial::Harness, file: &Path, config: &Config) -> Result<()> {
    let problem = "has branches that each need the workspace, and Harbor has no forks; to give each a new \
                   environment with a copy of the workdir, add --copy-forks";
    if harness.forks() && !config.placement.can_fork() {
        Err(crate::error::Error::in_file(file, problem))
    } else {
        Ok(())
    }
}
