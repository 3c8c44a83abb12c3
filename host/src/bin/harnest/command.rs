//! The list of commands.

use crate::completions::Completions;
use crate::{panel, plugin, project, run, serve, study, tasks};
use clap::CommandFactory;
use harnest::Result;

/// Searches for the best structure of a harness around a language model, and tests the winner on tasks it never saw.
#[derive(clap::Parser)]
#[command(name = "harnest", version)]
pub struct Cli {
    /// Log each trial and sandbox on stderr; with -vv, each node, call and command too
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 100)]
    pub verbose: u8,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a working project: a config, a spec and the starter tasks
    Init(project::Init),
    /// Search for a better spec, and test it on held-out tasks; run again, it resumes
    Optimize(project::Optimize),
    /// Run one spec on a task set, on one task, or on a folder of your own
    Run(run::Run),
    /// Put a spec's middleware and choice of model in front of your own agent
    Serve(serve::Serve),
    /// Apply the work of `run --workspace` to its folder, or undo it
    Apply(run::Apply),
    /// Test whether one set of trials beats another
    Compare(study::Compare),
    /// Check a spec, and draw its graph
    Graph(project::Graph),
    /// Show a study's paths, signals and bottleneck, or the trace of one trial
    Show(study::Show),
    /// Write a study's report, also while it is under way
    Report(study::Report),
    /// Write a finished study as a bundle, which sits well in git and which anyone can replay
    Export(study::Export),
    /// Run a bundle's study again with no model, and fail at the first difference
    Replay(study::Replay),
    /// Make tasks from a repository or a data set, list them, or check their verifiers
    #[command(subcommand)]
    Tasks(tasks::Tasks),
    /// Write, list, check and try plugins
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Say what this machine can do, and how to fix what it cannot
    Doctor(project::Doctor),
    /// Have a panel of independent reviewers vote on a git diff
    Review(panel::Review),
    /// Have a panel say why a transcript or a trial failed
    Diagnose(panel::Diagnose),
    /// Print the script with which a shell completes commands and flags
    Completions(Completions),
    #[command(hide = true)]
    HarborAgent(run::HarborAgent),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Init(args) => args.run(),
            Self::Optimize(args) => args.run().await,
            Self::Run(args) => args.run().await,
            Self::Serve(args) => args.run().await,
            Self::Apply(args) => args.run(),
            Self::Compare(args) => args.run().await,
            Self::Graph(args) => args.run().await,
            Self::Show(args) => args.run().await,
            Self::Report(args) => args.run().await,
            Self::Export(args) => args.run().await,
            Self::Replay(args) => args.run().await,
            Self::Tasks(command) => command.run().await,
            Self::Plugin(command) => command.run().await,
            Self::Doctor(args) => args.run().await,
            Self::Review(args) => args.run().await,
            Self::Diagnose(args) => args.run().await,
            Self::Completions(args) => args.run(Cli::command()),
            Self::HarborAgent(args) => args.run().await,
        }
    }

    pub fn after_interrupt(&self) -> &'static str {
        match self {
            Self::Optimize(_) => {
                "interrupted. All finished calls and trials are kept; run the same command again to go on"
            }
            Self::Tasks(tasks::Tasks::FromGit(_)) => "interrupted. Run the same command again to go on",
            Self::Run(args) if args.out.is_some() => "interrupted. Run the same command again to go on",
            Self::Run(_) => "interrupted. With --out DIR, a run keeps what it paid for, and the same command goes on",
            _ => "interrupted",
        }
    }
}
