//! The commands that make, check and search a project: `init`, `optimize`, `graph` and `doctor`.

use crate::flags::{self, Json, Trials};
use crate::output::{finish, print, print_json};
use harnest::{Format, Project, Result, tools};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Init {
    /// Where to write the project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Search around an existing agent: claude-code, codex, mini-swe-agent, or custom for any other
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Your own tasks, a folder or a git URL, in place of the starter's
    #[arg(long, value_name = "DIR")]
    tasks: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let mut options = flags::options(None);
        options.tasks = self.tasks;
        finish(tools::init(self.dir, self.agent.as_deref(), &options)?, self.json.on)
    }
}

#[derive(clap::Args)]
pub struct Optimize {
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
    #[arg(long, value_name = "N", conflicts_with_all = ["dry_run", "pilot"])]
    seeds: Option<u32>,
    /// With --seeds, also search without this move
    #[arg(long, value_name = "MOVE", requires = "seeds")]
    ablate: Option<String>,
    #[command(flatten)]
    trials: Trials,
    #[command(flatten)]
    json: Json,
}

impl Optimize {
    pub async fn run(self) -> Result<()> {
        let project = Project::open(self.dir, self.trials.options(self.out))?;
        let printout = match self.seeds {
            Some(seeds) => project.experiment(seeds, self.ablate.as_deref()).await?,
            None if self.pilot => project.pilot().await?,
            None if self.dry_run => project.forecast().await?,
            None => {
                let report = project.optimize().await?;
                return if self.json.on { print_json(&report) } else { print(&report.to_string()) };
            }
        };
        finish(printout, self.json.on)
    }
}

#[derive(clap::Args)]
pub struct Graph {
    /// The harness to draw
    spec: PathBuf,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Print the spec as one JSON object, with every edge written out
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Graph {
    pub async fn run(self) -> Result<()> {
        finish(tools::graph(self.spec, self.format).await?, self.json)
    }
}

#[derive(clap::Args)]
pub struct Doctor {
    /// The config whose models to try [default: harnest.toml, if there is one here]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

impl Doctor {
    pub async fn run(self) -> Result<()> {
        finish(tools::doctor(&flags::options(self.config)).await?, self.json.on)
    }
}
