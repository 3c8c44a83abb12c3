//! Which folder a project's study is in, and which built-ins it goes on with.

use super::loaded::LoadedProject;
use super::resume;
use crate::events::Listener;
use crate::study::{Config, DB_FILE, Db, Identity, facts};
use harnest_base::error::Result;
use harnest_base::text::digest;
use serde_json::json;
use std::path::{Path, PathBuf};

const STUDIES: &str = "studies";

/// For an experiment: the number of seeds, and the move that is ablated.
pub type Seeds<'a> = Option<(u32, Option<&'a str>)>;

/// The project, with the built-ins and defaults of its study if an earlier release began that.
pub async fn load(
    config: Config,
    out: Option<&Path>,
    experiment: Seeds<'_>,
    listener: &Listener,
) -> Result<LoadedProject> {
    let project = LoadedProject::load(config, out, listener).await?;
    let (dir, depth) = match out {
        Some(out) => (out.to_owned(), 0),
        None if default_folder(&project, experiment).exists() => return Ok(project),
        None => (project.config.dir().join(STUDIES), 1),
    };
    for config in resume::earlier_configs(&project.config, &dir, depth + usize::from(experiment.is_some())).await {
        // Built-ins that cannot run today's spec did not run it then.
        let Ok(earlier) = LoadedProject::load(config, out, listener).await else { continue };
        let dir = out.map_or_else(|| default_folder(&earlier, experiment), Path::to_owned);
        if dir.exists() {
            resume::announce(&dir, &earlier.config, listener);
            return Ok(earlier);
        }
    }
    Ok(project)
}

/// Each identity has a folder of its own, so a change starts a new study and overwrites nothing.
pub fn default_folder(LoadedProject { config, identity, .. }: &LoadedProject, experiment: Seeds) -> PathBuf {
    config.dir().join(STUDIES).join(match experiment {
        Some((seeds, ablate)) => format!("seeds-{}", &digest(json!([identity, seeds, ablate]).to_string())[..8]),
        None => identity.hash(),
    })
}

/// Where `dir` is a new study's, says why the latest one does not go on.
pub async fn say_what_changed(dir: &Path, identity: &Identity, listener: &Listener) {
    if !dir.exists()
        && let Some(latest) = dir.parent().and_then(latest_study)
        && let Ok(db) = Db::open(&latest)
        && let Ok(Some(earlier)) = db.fact(facts::IDENTITY).await
    {
        listener.note(&format!(
            "Starting a new study, since {}. The last one stays in {}.",
            identity.changes_from(&earlier),
            latest.display()
        ));
    }
}

fn latest_study(studies: &Path) -> Option<PathBuf> {
    let dated = |dir: PathBuf| Some((dir.join(DB_FILE).metadata().ok()?.modified().ok()?, dir));
    studies.read_dir().ok()?.flatten().filter_map(|entry| dated(entry.path())).max().map(|(_, dir)| dir)
}
