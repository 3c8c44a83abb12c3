//! `harnest plugin`: the tools for writing a plugin, and for looking at someone else's.

mod check;
mod list;
mod new;
mod rehearsal;
mod sample;
mod try_move;

use crate::error::Result;
use crate::plugin::{Registry, resolve_path};
use crate::study::{CONFIG_FILE, Config};
use std::path::Path;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write a small plugin that works, as a project to build on
    New(new::Args),
    /// List the built-in plugins, the config's, and those in files
    List(list::Args),
    /// Check a component: its interface, its needs, and a trial call of each plugin in it
    Check(check::Args),
    /// Show what a move would propose from a study's evidence; runs no trial
    Try(try_move::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::New(args) => new::run(args),
        Command::List(args) => list::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Try(args) => try_move::run(args).await,
    }
}

/// The config in `file`, or in the harnest.toml here, or the defaults.
fn read_config(file: Option<&Path>) -> Result<Config> {
    let config = Config::find(file, CONFIG_FILE)?;
    config.check()?;
    Ok(config)
}

/// Loads what a built-in's name, `FILE` or `FILE#NAME` stands for, and returns how the registry knows it.
async fn load(registry: &mut Registry, given: &str) -> Result<String> {
    let is_bare_file = registry.named(given).is_empty() && Path::new(given).is_file();
    let mut uses = if is_bare_file { Path::new(".").join(given).display().to_string() } else { given.to_owned() };
    resolve_path(&mut uses, Path::new(""));
    registry.load(&uses).await?;
    if registry.named(&uses).is_empty() {
        let name = given.rsplit('#').next().unwrap_or(given);
        let hint = crate::text::suggest(name, registry.all().iter().map(|plugin| plugin.name()));
        return Err(crate::error::Error::Input(format!("`{given}` is neither a file nor a plugin{hint}")));
    }
    Ok(uses)
}

/// `text` under a label, with its later lines set off so that they cannot pass for ours.
fn labelled(label: &str, text: &str) -> String {
    format!("  {label}: {}", text.trim_end().replace('\n', "\n    | ")).trim_end().to_owned()
}

/// The items with commas between them, or "nothing".
fn listed(items: &[impl ToString]) -> String {
    match items {
        [] => "nothing".into(),
        items => items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
    }
}
