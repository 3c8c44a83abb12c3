//! `harnest optimize`: loads and checks a project, runs its study, and reports.

mod ablate;

use super::options::Options;
use super::progress::{Console, note};
use super::project::Project;
use super::{print, print_json, resume};
use crate::error::{Error, Result};
use crate::report;
use crate::score::detectable_gain;
use crate::search::{Forecast, Outcome};
use crate::study::{CONFIG_FILE, Config, DB_FILE, Db, Identity};
use crate::text::digest;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const STUDIES: &str = "studies";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The project: a folder with a harnest.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The study's folder [default: DIR/studies/HASH, a new one after each change]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run nothing: say what the study would cost at most, and what it could confirm
    #[arg(long)]
    dry_run: bool,
    /// As --dry-run, after measuring the baseline on five search tasks
    #[arg(long)]
    pilot: bool,
    /// Search with this many seeds on one split, sharing the budget, and report each one's held-out result
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=1000), conflicts_with_all = ["dry_run", "pilot"])]
    seeds: Option<u16>,
    /// With --seeds, also search without this move
    #[arg(long, value_name = "MOVE", requires = "seeds")]
    ablate: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(serde::Serialize)]
struct Finished<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    study: String,
}

pub async fn run(Args { dir, out, dry_run, pilot, seeds, ablate, options }: Args) -> Result<()> {
    let file = options.config.clone().unwrap_or_else(|| if dir.is_file() { dir } else { dir.join(CONFIG_FILE) });
    if !file.exists() {
        return Err(Error::in_file(&file, "does not exist; name a project's folder, or write one with `harnest init`"));
    }
    let experiment = seeds.map(|seeds| (seeds, ablate.as_deref()));
    let project = load(options.apply(Config::read(&file)?)?, out.as_deref(), experiment).await?;
    let Project { config, split, identity, .. } = &project;
    let (jobs, json) = (options.jobs.into(), options.json);
    if let Some(seeds) = seeds {
        let dir = &out.unwrap_or_else(|| default_folder(&project, experiment));
        return ablate::run(project, ablate::Plan { seeds, ablate, dir, jobs, json }).await;
    }
    if dry_run && !pilot {
        return print_forecast(&Forecast::new(config, split).await?, json);
    }
    let dir = match out {
        Some(out) => out,
        None => {
            let dir = default_folder(&project, None);
            say_what_changed(&dir, identity).await;
            dir
        }
    };
    super::out::check(&dir, &report::FILES)?;
    let lab = project.lab(Some(&dir), jobs, Arc::new(Console)).await?;
    if pilot {
        let lost = || Error::Failed("every trial of the pilot was lost; `harnest doctor` may show why".into());
        let pilot = project.search(&lab).pilot(split).await?.ok_or_else(lost)?;
        let shortfall = pilot.shortfall(config);
        print_forecast(&Forecast { pilot: Some(pilot), ..Forecast::new(config, split).await? }, json)?;
        return shortfall.map_or(Ok(()), |problem| Err(config.problem(problem)));
    }

    let names = split.names();
    let families = split.held_out_families();
    let trials = names.holdout.len() as f64 * f64::from(config.holdout.repeats);
    note(&format!(
        "Searching on {} tasks. {} tasks in {families} families are held out, enough to confirm a gain of about {:.0} points of quality.",
        names.search.len(),
        names.holdout.len(),
        100.0 * detectable_gain(families, trials / families as f64)
    ));

    let outcome = project.search(&lab).run(split).await?;
    report::write(&dir, &outcome, &lab.db).await?;
    if json {
        return print_json(&Finished { outcome: &outcome, study: dir.to_string_lossy().into() });
    }
    print(&format!("{}\n\n{}", report::summary(&outcome), report::whereabouts(&dir)))
}

fn print_forecast(forecast: &Forecast, json: bool) -> Result<()> {
    if json { print_json(forecast) } else { print(&report::forecast(forecast)) }
}

/// The number of seeds, and the move that is ablated.
type Experiment<'a> = Option<(u16, Option<&'a str>)>;

/// The project, with the built-ins of its study if an earlier release began that.
async fn load(config: Config, out: Option<&Path>, experiment: Experiment<'_>) -> Result<Project> {
    let project = Project::load(config).await?;
    let (dir, depth) = match out {
        Some(out) => (out.to_owned(), 0),
        None if default_folder(&project, experiment).exists() => return Ok(project),
        None => (project.config.dir().join(STUDIES), 1),
    };
    for config in resume::earlier_configs(&project.config, &dir, depth + usize::from(experiment.is_some())).await {
        // Built-ins that cannot run today's spec did not run it then.
        let Ok(earlier) = Project::load(config).await else { continue };
        let dir = out.map_or_else(|| default_folder(&earlier, experiment), Path::to_owned);
        if dir.exists() {
            resume::announce(&dir);
            return Ok(earlier);
        }
    }
    Ok(project)
}

/// Each identity has a folder of its own, so a change starts a new study and overwrites nothing.
fn default_folder(Project { config, identity, .. }: &Project, experiment: Experiment) -> PathBuf {
    config.dir().join(STUDIES).join(match experiment {
        Some((seeds, ablate)) => format!("seeds-{}", &digest(json!([identity, seeds, ablate]).to_string())[..8]),
        None => identity.hash(),
    })
}

async fn say_what_changed(dir: &Path, identity: &Identity) {
    if !dir.exists()
        && let Some(latest) = dir.parent().and_then(latest_study)
        && let Ok(db) = Db::open(&latest)
        && let Ok(Some(earlier)) = db.fact::<Identity>("identity").await
    {
        note(&format!(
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
