//! The commands that read results: `compare`, `show`, `report`, `export` and `replay`.

use crate::flags::{self, Json, Placement};
use crate::output::finish;
use harnest::Result;
use harnest::stats::{Objective, Rules, Unit};
use harnest::tools::{self, ReplayMode};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Compare {
    /// The baseline's trials: a CSV file, an output folder of `run`, or a job folder of Harbor
    #[arg(value_name = "A")]
    baseline: PathBuf,
    /// The candidate's trials
    #[arg(value_name = "B")]
    candidate: PathBuf,
    /// The unit of cost [default: that of the runs; otherwise usd, tokens or the one that they share]
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    cost: Option<Unit>,
    /// Which reward counts, where the verifiers of a Harbor job wrote several [default: reward, or the only one]
    #[arg(long, value_name = "NAME")]
    reward_key: Option<String>,
    /// What the candidate must improve
    #[arg(long, default_value_t, ignore_case = true)]
    objective: Objective,
    /// The loss of quality that the trials must rule out, from 0 to 1
    #[arg(long, default_value_t = Rules::default().margin, value_parser = margin, allow_negative_numbers = true)]
    margin: f64,
    /// The most quality that the trials may show the candidate to lose, from 0 to 1
    #[arg(long, default_value_t = Rules::default().max_loss, value_parser = margin, allow_negative_numbers = true)]
    max_loss: f64,
    /// The seed of the permutation test
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    json: Json,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "give a number from 0 to 1, such as 0.1")
}

impl Compare {
    pub async fn run(self) -> Result<()> {
        let mut options = tools::CompareOptions::default();
        options.unit = self.cost;
        options.reward_key = self.reward_key;
        options.rules =
            Rules { objective: self.objective, margin: self.margin, max_loss: self.max_loss, ..Rules::default() };
        options.seed = self.seed;
        finish(tools::compare(self.baseline, self.candidate, &options).await?, self.json.on)
    }
}

#[derive(clap::Args)]
pub struct Show {
    /// A folder that `optimize` or `run --out` wrote
    study: PathBuf,
    /// SPEC/PHASE/TASK/REPEAT, or any of those parts: one trial is traced, several are listed
    trial: Option<String>,
    /// Group the failed trials by cause, with an example of each
    #[arg(long)]
    failures: bool,
    #[command(flatten)]
    json: Json,
    /// Print one trial as an ATIF trajectory, for Harbor's tools
    #[arg(long, requires = "trial", conflicts_with = "json")]
    atif: bool,
}

impl Show {
    pub async fn run(self) -> Result<()> {
        match self.trial.as_deref() {
            trial if self.failures => finish(tools::show_failures(self.study, trial).await?, self.json.on),
            Some(trial) if self.atif => finish(tools::trajectory(self.study, trial).await?, true),
            trial => finish(tools::show(self.study, trial).await?, self.json.on),
        }
    }
}

#[derive(clap::Args)]
pub struct Report {
    /// A folder that `optimize` wrote
    study: PathBuf,
    /// Where to write [default: the study's folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep writing until the study has its verdict; the page, open in a browser, follows
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    json: Json,
}

impl Report {
    pub async fn run(self) -> Result<()> {
        let mut options = flags::options(None);
        options.out = self.out;
        let printout = match self.watch {
            true => tools::watch_report(self.study, &options).await?,
            false => tools::report(self.study, &options).await?,
        };
        finish(printout, self.json.on)
    }
}

#[derive(clap::Args)]
pub struct Export {
    /// A folder that `optimize` wrote
    study: PathBuf,
    /// The bundle's folder, new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The study's tasks, if they have moved
    #[arg(long, value_name = "DIR")]
    tasks: Option<PathBuf>,
    /// Leave out the tasks, with their tests and solutions, and every prompt and reply
    #[arg(long)]
    redacted: bool,
    #[command(flatten)]
    json: Json,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        let mut options = flags::options(None);
        options.tasks = self.tasks;
        finish(tools::export(self.study, self.out, self.redacted, &options).await?, self.json.on)
    }
}

#[derive(clap::Args)]
pub struct Replay {
    /// A folder that `export` wrote
    bundle: PathBuf,
    /// Run no trial and no sandbox: recompute the search and the verdict from the stored trials
    #[arg(long, conflicts_with_all = ["live", "out"])]
    offline: bool,
    /// Repeat only the gate, with fresh model calls
    #[arg(long)]
    live: bool,
    /// A config whose `pass_env` and `trusted_tasks` count, and with --live its [models] and [budget]
    #[arg(long, value_name = "FILE", conflicts_with = "offline")]
    config: Option<PathBuf>,
    /// With --live, the default model
    #[arg(long, value_name = "NAME", requires = "live")]
    model: Option<String>,
    /// With --live, the default model's server
    #[arg(long, value_name = "URL", requires = "live")]
    base_url: Option<String>,
    /// Keep the study, with its traces and report, in this folder; with --live, run again, it resumes
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    placement: Placement,
    /// How many trials run at once [default: 16]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    json: Json,
}

impl Replay {
    pub async fn run(self) -> Result<()> {
        let mut options = flags::options(self.config);
        self.placement.set(&mut options);
        (options.model, options.base_url) = (self.model, self.base_url);
        options.out = self.out;
        options.jobs = self.jobs;
        let mode = match (self.offline, self.live) {
            (true, _) => ReplayMode::Offline,
            (_, true) => ReplayMode::Live,
            _ => ReplayMode::Recorded,
        };
        finish(tools::replay(self.bundle, mode, &options).await?, self.json.on)
    }
}
