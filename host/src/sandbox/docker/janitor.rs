//! A second process that removes our containers if we die, since the daemon would keep them running.
//!
//! It waits for the end of a pipe that only we hold. Docker's tools run in its process group, so it can end them too.

use super::{cleanup, engine};
use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;
use tokio::process::Child;

/// The program name under which our binary acts as one.
const NAME: &str = "harnest-janitor";
/// For the daemon to finish a container that was asked for just before the end.
const SETTLING: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(300);

static HIRED: OnceLock<Option<Child>> = OnceLock::new();

/// If it cannot start, what we leave goes at the next start.
pub fn hire() {
    if HIRED.get().is_some() {
        return;
    }
    let start = || {
        let mut janitor = engine::tool(std::env::current_exe()?);
        janitor.arg0(NAME).arg(std::process::id().to_string()).env("TMPDIR", std::env::temp_dir()).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    let _ = HIRED.set(start().ok());
}

pub fn group() -> Option<Pid> {
    Some(Pid::from_raw(HIRED.get()?.as_ref()?.id()? as i32))
}

/// For when nothing is left to remove.
pub fn dismiss() {
    let _ = group().map(|group| killpg(group, Signal::SIGKILL));
}

pub fn serve_if_asked() {
    let mut words = std::env::args_os();
    let is_asked = words.next().is_some_and(|name| name == NAME);
    let Some(employer) = words.next().filter(|_| is_asked).and_then(|word| word.to_str()?.parse().ok()) else { return };
    for ignored in [Signal::SIGTERM, Signal::SIGHUP] {
        // SAFETY: ignoring runs none of our code.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    let _ = killpg(Pid::this(), Signal::SIGTERM);
    let sweep = async {
        let Ok(api) = engine::daemon().await else { return };
        cleanup::remove_all_of(&api, employer).await;
        tokio::time::sleep(SETTLING).await;
        cleanup::remove_all_of(&api, employer).await;
    };
    if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
        let _ = runtime.block_on(async { tokio::time::timeout(PATIENCE, sweep).await });
    }
    std::process::exit(0)
}
