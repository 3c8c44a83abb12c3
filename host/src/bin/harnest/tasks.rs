//! `harnest tasks`: the commands that make, list and check tasks.

use crate::flags::{self, Json, Placement, Select};
use crate::output::finish;
use harnest::tools::RepositoryOptions;
use harnest::{Options, Result, tools};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Tasks {
    /// Make tasks from the commits of a repository that change code and tests; run again, it goes on
    FromGit(FromGit),
    /// Write one sound task to edit
    New {
        /// The task's new folder, such as tasks/sum-prices
        name: PathBuf,
        #[command(flatten)]
        json: Json,
    },
    /// Make tasks from JSON Lines in SWE-bench's format
    Import(Import),
    /// List the tasks, and those that are set aside
    List(TaskSet),
    /// Check that each reference solution scores 1 and passes the visible check, and that doing nothing scores 0
    Check {
        #[command(flatten)]
        set: TaskSet,
        /// How many tasks to check at once [default: the number of cores]
        #[arg(long, value_name = "N")]
        jobs: Option<usize>,
        /// Which of a verifier's rewards is the score [default: the config's `reward_key`, or `reward`]
        #[arg(long, value_name = "NAME")]
        reward_key: Option<String>,
        #[command(flatten)]
        placement: Placement,
    },
}

#[derive(clap::Args)]
pub struct TaskSet {
    /// A folder of tasks, one task, a git URL[#REVISION[:FOLDER]], or Harbor's dataset NAME@VERSION
    dir: PathBuf,
    #[command(flatten)]
    select: Select,
    /// The config whose `pass_env` and `trusted_tasks` count, in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Args)]
pub struct FromGit {
    /// A git repository, by its folder or its URL. It is only read
    repo: PathBuf,
    /// The command that runs the tests, at the top of the repository
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// The folder to write the tasks to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The Docker image to start from [default: Debian 12, with its packages for the programs that the commands name]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// A command that installs the dependencies. It runs once, at the newest commit, with the network
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The most tasks to make, from the newest commits [default: 200]
    #[arg(long, value_name = "N")]
    max: Option<usize>,
    /// Let the tests and the agent reach the network, where an agent may find the later code
    #[arg(long)]
    network: bool,
    /// Have this model rewrite each message as an issue: one of the config's models, or a server's name for it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The model's OpenAI-compatible server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// The config to look for the model in, in place of harnest.toml
    #[arg(long, value_name = "FILE", requires = "model")]
    config: Option<PathBuf>,
    /// How many commits to try at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Args)]
pub struct Import {
    /// A file with a JSON object on each line: instance_id, base_commit, problem_statement, patch, test_patch,
    /// FAIL_TO_PASS and PASS_TO_PASS
    file: PathBuf,
    /// The folder to write the tasks to
    #[arg(long, value_name = "DIR", default_value = "tasks")]
    out: PathBuf,
    /// The rows' repository, by its folder or its URL, for rows that have no published image
    #[arg(long, value_name = "REPO")]
    repo: Option<PathBuf>,
    /// The command that runs the tests [default: the row's, or else what SWE-bench runs]
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// With --repo, the Docker image to start from. Without it, one whose workdir is a clone [default: the row's]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// With --repo, a command that installs the dependencies
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Take only the first N rows
    #[arg(long, value_name = "N")]
    max: Option<usize>,
    /// Let the tests and the agent reach the network, where an agent may find the later code
    #[arg(long)]
    network: bool,
    #[command(flatten)]
    json: Json,
}

impl Tasks {
    pub async fn run(self) -> Result<()> {
        let options = |config, select: Select| -> Options {
            let mut options = flags::options(config);
            select.set(&mut options);
            options
        };
        match self {
            Self::FromGit(args) => args.run().await,
            Self::New { name, json } => finish(tools::new_task(name)?, json.on),
            Self::Import(args) => args.run().await,
            Self::List(set) => finish(tools::list_tasks(set.dir, &options(set.config, set.select))?, set.json.on),
            Self::Check { set, jobs, reward_key, placement } => {
                let mut options = options(set.config, set.select);
                placement.set(&mut options);
                (options.jobs, options.reward_key) = (jobs, reward_key);
                finish(tools::check_tasks(set.dir, &options).await?, set.json.on)
            }
        }
    }
}

impl FromGit {
    async fn run(self) -> Result<()> {
        let mut how = RepositoryOptions::default();
        (how.test, how.image, how.setup) = (Some(self.test), self.image, self.setup);
        (how.max, how.network) = (self.max, self.network);
        let mut options = flags::options(self.config);
        (options.model, options.base_url, options.jobs) = (self.model, self.base_url, self.jobs);
        finish(tools::tasks_from_git(self.repo, self.out, &how, &options).await?, self.json.on)
    }
}

impl Import {
    async fn run(self) -> Result<()> {
        let mut how = RepositoryOptions::default();
        (how.test, how.image, how.setup) = (self.test, self.image, self.setup);
        (how.max, how.network) = (self.max, self.network);
        let imported =
            tools::import_tasks(self.file, self.out, self.repo.as_deref(), &how, &flags::options(None)).await;
        finish(imported?, self.json.on)
    }
}
