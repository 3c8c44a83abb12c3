//! The `harnest` command: flags in, the library's results on stdout, and progress on stderr.

mod command;
mod completions;
mod flags;
mod log;
mod output;
mod panel;
mod plugin;
mod progress;
mod project;
mod run;
mod serve;
mod study;
mod tasks;

use clap::Parser;
use command::{Cli, Command};
use harnest::{Error, Result, sandbox};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::process::ExitCode;

fn main() -> ExitCode {
    let Cli { verbose, command } = Cli::parse();
    log::start(verbose);
    // Each trial holds a few descriptors, and the usual soft limit would allow only some hundreds at once.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    run_until_interrupted(command).map_or_else(|error| complain(&error).into(), |()| ExitCode::SUCCESS)
}

fn run_until_interrupted(command: Command) -> Result<()> {
    let runtime =
        tokio::runtime::Runtime::new().map_err(|cause| Error::Failed(format!("cannot start threads: {cause}")))?;
    let interrupted = Error::Interrupted(command.after_interrupt().into());
    // To be stopped is how a server ends well.
    let stops_itself = matches!(command, Command::Serve(_));
    runtime.spawn(async move {
        if !stops_itself && tokio::signal::ctrl_c().await.is_ok() {
            // Whatever the other threads are doing: all that is finished is committed already.
            sandbox::interrupt().await;
            std::process::exit(complain(&interrupted).into());
        }
    });
    let result = runtime.block_on(Box::pin(command.run()));
    runtime.block_on(sandbox::shut_down());
    runtime.shutdown_background();
    result
}

fn complain(error: &Error) -> u8 {
    progress::note(&format!("harnest: {error}"));
    error.exit_code()
}
