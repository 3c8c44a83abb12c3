//! Opens a project, and runs or forecasts its study.

use super::folder::{self, Seeds};
use super::loaded::LoadedProject;
use super::options::{Options, within};
use super::{experiment, out};
use crate::report::{self, Printout};
use crate::search::{Forecast, Outcome};
use crate::study::{CONFIG_FILE, Config, Study};
use harnest_base::error::{Error, Result};
use harnest_base::text::printable;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// On fewer held-out families, the gate confirms a saving of 30% less than half the time.
const FEW_FAMILIES: usize = 30;

/// A folder with a `harnest.toml`, which names a spec and tasks. This is `harnest optimize`.
///
/// The [tutorial](crate::tutorial#a-whole-study) runs a study with a listener.
#[derive(Debug)]
pub struct Project {
    config: Config,
    options: Options,
}

/// A study that has come to its verdict. It prints as the command's summary, and its JSON is that of `optimize --json`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the study found.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The study's folder, which holds `best.toml` and `report.html`.
    #[serde(rename = "study", serialize_with = "as_text")]
    pub dir: PathBuf,
    /// The project's config, which the commands at the summary's end name.
    #[serde(skip)]
    config: PathBuf,
}

impl Project {
    /// Reads and checks the config of the project in `path`, which may also be the config's own file.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let path = path.as_ref();
        let own = || if path.is_file() { path.into() } else { path.join(CONFIG_FILE) };
        let file = options.config.clone().unwrap_or_else(own);
        if !file.exists() {
            let fix = "name a project's folder, or write one with `harnest init`";
            return Err(Error::in_file(&file, format!("does not exist; {fix}")));
        }
        Ok(Self { config: options.apply(Config::read(&file)?)?, options })
    }

    /// Searches for a better spec, tests each finalist on the held-out tasks, and writes the report.
    ///
    /// Each call and trial is stored as it ends, so after any failure this goes on where it stopped. The study is kept
    /// in the options' `out`, or else under the project's `studies`, in a new folder after each change.
    pub async fn optimize(&self) -> Result<Report> {
        let project = self.load(None).await?;
        let (study, dir) = self.open_study(&project).await?;
        let names = project.split.names();
        let families = project.split.held_out_families();
        let (searched, held) = (names.search.len(), names.holdout.len());
        let few =
            if families < FEW_FAMILIES { " So few seldom confirm a saving: --dry-run gives the chances." } else { "" };
        study
            .listener
            .note(&format!("Searching on {searched} tasks. {held} tasks in {families} families are held out.{few}"));
        let outcome = project.search(&study).run(&project.split).await?;
        report::write(&dir, &outcome, &study.db, &study.listener).await?;
        Ok(Report { outcome, dir, config: self.config.file.clone() })
    }

    /// Runs nothing: says what the study would cost at most, and what it could confirm.
    pub async fn forecast(&self) -> Result<Printout> {
        let project = self.load(None).await?;
        project.split.notices().iter().for_each(|notice| self.options.listener.note(notice));
        let forecast = Forecast::new(&project.config, &project.split).await?;
        Ok(Printout::new(report::forecast(&forecast), &forecast))
    }

    /// As [`forecast`](Self::forecast), after measuring the baseline on five search tasks, which the study keeps.
    pub async fn pilot(&self) -> Result<Printout> {
        let project = self.load(None).await?;
        let LoadedProject { config, split, .. } = &project;
        let (study, _) = self.open_study(&project).await?;
        let lost = || Error::Failed("every trial of the pilot was lost; `harnest doctor` may show why".into());
        let pilot = project.search(&study).pilot(split).await?.ok_or_else(lost)?;
        let shortfall = pilot.shortfall(config).map(|problem| config.problem(problem));
        let forecast = Forecast { pilot: Some(pilot), ..Forecast::new(config, split).await? };
        Ok(Printout::new(report::forecast(&forecast), &forecast).failing(shortfall))
    }

    /// Searches with each of 2 to 1000 seeds on one split, sharing the budget; and if `ablate` names a move, once more
    /// for each seed without it.
    pub async fn experiment(&self, seeds: u32, ablate: Option<&str>) -> Result<Printout> {
        within("--seeds", seeds, 2..=1_000)?;
        let Options { out, listener, .. } = &self.options;
        let project = self.load(Some((seeds, ablate))).await?;
        let dir = &out.clone().unwrap_or_else(|| folder::default_folder(&project, Some((seeds, ablate))));
        let (ablate, jobs) = (ablate.map(String::from), self.options.jobs()?);
        experiment::run(project, experiment::Plan { seeds, ablate, dir, jobs, listener }).await
    }

    async fn load(&self, experiment: Seeds<'_>) -> Result<LoadedProject> {
        folder::load(self.config.clone(), self.options.out.as_deref(), experiment, &self.options.listener).await
    }

    async fn open_study(&self, project: &LoadedProject) -> Result<(Study, PathBuf)> {
        let Options { out, listener, .. } = &self.options;
        let dir = out.clone().unwrap_or_else(|| folder::default_folder(project, None));
        if out.is_none() {
            folder::say_what_changed(&dir, &project.identity, listener).await;
        }
        out::check(&dir, &report::FILES)?;
        Ok((project.open_study(Some(&dir), self.options.jobs()?, listener).await?, dir))
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let whereabouts = report::whereabouts(&self.dir, &self.outcome, Some(&self.config));
        f.write_str(&printable(&format!("{}\n\n{whereabouts}", report::summary(&self.outcome))))
    }
}

/// serde refuses a path that is not UTF-8.
fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
