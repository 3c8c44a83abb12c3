//! How this process, and the programs that it starts, reach Docker's daemon.

use crate::container::is_needed_by_docker;
use bollard::Docker;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

pub async fn connect() -> Result<Docker, bollard::errors::Error> {
    Docker::connect_with_defaults()?.with_timeout(Duration::from_secs(600)).negotiate_version().await
}

/// A program that gets only the variables that Docker needs, since a compose file can read any.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed_by_docker)));
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}
