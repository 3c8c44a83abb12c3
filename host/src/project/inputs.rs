//! The way from a config to its tasks and models, for every job that needs them.

use crate::events::Listener;
use crate::search::Tasks;
use crate::study::{Config, Db};
use crate::task::{self, Access, Selection, Task, TaskSet};
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use harnest_gateway::{ModelConfig, Models, Setup};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// The tasks in `dir` that can run here. The others are named in notes.
pub fn load_tasks(dir: &Path, config: &Config, listener: &Listener) -> Result<Vec<Arc<Task>>> {
    load_some(dir, &config.select, config, listener)
}

/// As [`load_tasks`], with those of `search.tasks`. `[select]` does not apply to them.
pub fn load_study_tasks(dir: &Path, config: &Config, listener: &Listener) -> Result<Tasks> {
    let mut all = load_tasks(dir, config, listener)?;
    let Some(other) = &config.search.tasks else { return Ok(Tasks { all, for_search: None }) };
    let searched = load_some(other, &Selection::default(), config, listener)?;
    let digests = BTreeMap::from_iter(searched.iter().map(|task| (task.name.clone(), task.digest.clone())));
    if let Some(task) = all.iter().find(|task| digests.get(&task.name).is_some_and(|digest| *digest != task.digest)) {
        let name = &task.name;
        return Err(config.problem(format!("`tasks` and search.tasks hold different tasks named `{name}`; rename one")));
    }
    all.retain(|task| !digests.contains_key(&task.name));
    all.extend(searched);
    Ok(Tasks { all, for_search: Some(digests.into_keys().collect()) })
}

fn load_some(dir: &Path, selection: &Selection, config: &Config, listener: &Listener) -> Result<Vec<Arc<Task>>> {
    let set = task::load(dir, selection, &config.access(), |task| config.placement.obstacle(&task.container))?;
    note_withheld(&set.tasks, listener);
    Ok(announced(set, listener))
}

/// As [`load_tasks`], for a command that runs none, so that it does not matter what they ask of the host.
pub fn read_tasks(dir: &Path, selection: &Selection, listener: &Listener) -> Result<Vec<Arc<Task>>> {
    task::load(dir, selection, &Access::reading(), |_| None).map(|set| announced(set, listener))
}

fn announced(set: TaskSet, listener: &Listener) -> Vec<Arc<Task>> {
    set.notes.iter().for_each(|note| listener.note(note));
    set.set_aside.iter().for_each(|task| listener.note(&format!("Set aside {}: {}", task.name, task.reason)));
    set.tasks
}

/// Harbor would give these variables to the tasks, so a result may differ from Harbor's for want of them.
pub fn note_withheld(tasks: &[Arc<Task>], listener: &Listener) {
    let mut askers = BTreeMap::<&str, Vec<String>>::new();
    for task in tasks {
        for name in &task.container.variables.withheld {
            askers.entry(name).or_default().push(task.name.clone());
        }
    }
    for (name, tasks) in askers {
        let tasks = harnest_base::text::some_of(&tasks, 3);
        listener.note(&format!(
            "The host's {name} is not given to {tasks}. To allow that, add it to `pass_env` in the config."
        ));
    }
}

/// Live models for a command that keeps no study, under the config's budget.
pub fn live_models(configs: BTreeMap<String, ModelConfig>, config: &Config, listener: &Listener) -> Result<Models> {
    Models::new(Setup {
        budget: config.total_budget(),
        on_first_live: listener.on_first_live(),
        ..Setup::new(configs, Arc::new(Db::temporary()?))
    })
}

/// Refuses a spec from `file` whose branches could not have a workspace each.
pub fn check_forks(harness: &ReadySpec, file: &Path, config: &Config) -> Result<()> {
    let problem = "has branches that each need the workspace, and Harbor has no forks; to give each a new \
                   environment with a copy of the workdir, add --copy-forks";
    if harness.forks() && !config.placement.can_fork() { Err(Error::in_file(file, problem)) } else { Ok(()) }
}
