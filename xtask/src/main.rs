//! The repository's chores. `cargo xtask` lists them, and each has a module of its own.

mod builtins;
mod publish;
mod record_starter;
mod release;
mod repository;
mod starter;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  builtins [--check]         rebuild the committed components, or only compare them with their source
  record-starter [HARNEST]   add to the starter's recording the calls that it lacks
  publish [HARNEST]          do that, and make results/starter and results/ladder again
  release [--debug] [DIR]    build the archive and the wheel into DIR (default: dist)

HARNEST is the binary to run. Without it, a release build is made.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let done = match arguments[..] {
        ["builtins"] => builtins::write(),
        ["builtins", "--check"] => builtins::check(),
        ["record-starter", ref rest @ ..] if is_optional_path(rest) => record_starter::run(path(rest)),
        ["publish", ref rest @ ..] if is_optional_path(rest) => publish::run(path(rest)),
        ["release", "--debug", ref rest @ ..] if is_optional_path(rest) => release::run(path(rest), "dev"),
        ["release", ref rest @ ..] if is_optional_path(rest) => release::run(path(rest), "dist"),
        [] | ["help"] | [.., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = done {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn is_optional_path(arguments: &[&str]) -> bool {
    arguments.len() <= 1 && !arguments.iter().any(|argument| argument.starts_with('-'))
}

fn path<'a>(arguments: &[&'a str]) -> Option<&'a Path> {
    arguments.first().copied().map(Path::new)
}
