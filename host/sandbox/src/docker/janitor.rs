//! A second process that removes our containers if we die, since the daemon would keep them running.
//!
//! It waits for the end of a pipe that only we hold. Docker's tools run in its process group, so it can end them too.

use super::{cleanup, daemon};
use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;
use tokio::process::Child;

/// The program name under which our binary acts as one.
const NAME: &str = "harnest-janitor";
/// For the daemon to finish a container that was asked for just before the end.
const SETTLE_TIME: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(300);

static JANITOR: OnceLock<Option<Child>> = OnceLock::new();

/// If it cannot start, what we leave goes at the next start.
pub fn start() {
    if JANITOR.get().is_some() {
        return;
    }
    let spawn = || {
        let mut janitor = daemon::command(std::env::current_exe()?);
        janitor.arg0(NAME).arg(std::process::id().to_string()).env("TMPDIR", std::env::temp_dir()).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    let _ = JANITOR.set(spawn().ok());
}

pub fn group() -> Option<Pid> {
    Some(Pid::from_raw(JANITOR.get()?.as_ref()?.id()? as i32))
}

/// For when nothing is left to remove.
pub fn stop() {
    let _ = group().map(|group| killpg(group, Signal::SIGKILL));
}

/// Never returns if this process was started as the janitor.
pub fn serve_if_asked(command_line: &[OsString]) {
    let [name, parent, ..] = command_line else { return };
    let Some(parent) = parent.to_str().filter(|_| name == NAME).and_then(|pid| pid.parse().ok()) else { return };
    for ignored in [Signal::SIGTERM, Signal::SIGHUP] {
        // SAFETY: ignoring runs none of our code.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    let _ = killpg(Pid::this(), Signal::SIGTERM);
    let remove = async {
        let Ok(api) = daemon::connect().await else { return };
        cleanup::remove_all_of(&api, parent).await;
        tokio::time::sleep(SETTLE_TIME).await;
        cleanup::remove_all_of(&api, parent).await;
    };
    if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
        let _ = runtime.block_on(async { tokio::time::timeout(TIMEOUT, remove).await });
    }
    std::process::exit(0)
}
