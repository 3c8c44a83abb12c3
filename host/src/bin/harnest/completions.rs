//! `harnest completions`: a script that lets a shell complete commands and flags.

use crate::output::print;
use clap_complete::Shell;
use harnest::Result;

#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, all: clap::Command) -> Result<()> {
        // The generator would offer hidden commands too.
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let command = clap::Command::new("harnest").version(env!("CARGO_PKG_VERSION"));
        let mut command = command.args(all.get_arguments()).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "harnest", &mut script);
        print(String::from_utf8_lossy(&script).trim_end())
    }
}
