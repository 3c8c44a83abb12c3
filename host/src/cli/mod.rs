//! The command line. Results go to stdout, and progress to stderr.

mod apply;
mod compare;
mod completions;
mod diagnose;
mod doctor;
mod export;
mod graph;
mod init;
mod optimize;
mod options;
mod out;
mod output;
mod panel;
mod plugin;
mod progress;
pub(crate) mod project;
mod replay;
mod report;
mod resume;
mod review;
mod run;
mod show;
mod tasks;
mod trials_file;

use crate::error::{Error, Result};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use output::{print, print_json};
use std::process::ExitCode;

/// Searches for the best structure of a harness around a language model, and tests the winner on tasks it never saw.
#[derive(Parser)]
#[command(name = "harnest", version)]
enum Command {
    /// Write a working project: a config, a spec and the starter tasks
    Init(init::Args),
    /// Search for a better spec, and test it on held-out tasks; run again, it resumes
    Optimize(optimize::Args),
    /// Run one spec on a task set, on one task, or on a folder of your own
    Run(run::Args),
    /// Apply the work of `run --workspace` to its folder, or undo it
    Apply(apply::Args),
    /// Test whether one set of trials beats another
    Compare(compare::Args),
    /// Check a spec, and draw its graph
    Graph(graph::Args),
    /// Show a study's paths, signals and bottleneck, or the trace of one trial
    Show(show::Args),
    /// Write a study's report again
    Report(report::Args),
    /// Write a finished study as a bundle, which sits well in git and which anyone can replay
    Export(export::Args),
    /// Run a bundle's study again with no model, and fail at the first difference
    Replay(replay::Args),
    /// List a folder's tasks, or check their verifiers
    Tasks(tasks::Args),
    /// Write, list, check and try plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Say what this machine can do, and how to fix what it cannot
    Doctor(doctor::Args),
    /// Have a panel of independent reviewers vote on a git diff
    Review(review::Args),
    /// Have a panel say why a transcript or a trial failed
    Diagnose(diagnose::Args),
    /// Print the script with which a shell completes commands and flags
    Completions(completions::Args),
    #[command(hide = true)]
    HarborAgent(run::harbor_agent::Args),
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Init(args) => init::run(args),
            Self::Optimize(args) => optimize::run(args).await,
            Self::Run(args) => run::run(args).await,
            Self::Apply(args) => apply::run(args),
            Self::Compare(args) => compare::run(args).await,
            Self::Graph(args) => graph::run(args).await,
            Self::Show(args) => show::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Tasks(args) => tasks::run(args).await,
            Self::Plugin(command) => plugin::run(command).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Review(args) => review::run(args).await,
            Self::Diagnose(args) => diagnose::run(args).await,
            Self::Completions(args) => completions::run(args),
            Self::HarborAgent(args) => run::harbor_agent::run(args).await,
        }
    }

    fn after_interrupt(&self) -> &'static str {
        match self {
            Self::Optimize(_) => {
                "interrupted. All finished calls and trials are kept; run the same command again to go on"
            }
            Self::Run(args) if args.out.is_some() => "interrupted. Run the same command again to go on",
            Self::Run(_) => "interrupted. With --out DIR, a run keeps what it paid for, and the same command goes on",
            _ => "interrupted",
        }
    }
}

/// The whole of the `harnest` binary.
pub fn main() -> ExitCode {
    crate::sandbox::serve_if_asked();
    crate::workspace::serve_if_asked();
    let command = Command::parse();
    // Each trial holds a few descriptors, and the usual soft limit would allow only some hundreds at once.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let result =
        tokio::runtime::Runtime::new().map_err(|cause| Error::Failed(format!("cannot start threads: {cause}")));
    let result = result.and_then(|runtime| {
        let interrupted = Error::Interrupted(command.after_interrupt().into());
        let watch = async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                // Whatever the other threads are doing: all that is finished is committed already.
                crate::sandbox::interrupt().await;
                std::process::exit(complain(&interrupted).into());
            }
        };
        runtime.spawn(watch);
        let result = runtime.block_on(Box::pin(command.run()));
        runtime.block_on(crate::sandbox::shut_down());
        runtime.shutdown_background();
        result
    });
    result.map_or_else(|error| complain(&error).into(), |()| ExitCode::SUCCESS)
}

fn complain(error: &Error) -> u8 {
    progress::note(&format!("harnest: {error}"));
    error.exit_code()
}
