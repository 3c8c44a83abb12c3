//! A second process that undoes an apply if harnest dies halfway. It waits for the end of a pipe that only we hold.

use super::journal::Journal;
use nix::sys::signal::{SigHandler, Signal, signal};
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The program name under which our binary acts as one.
const GUARD: &str = "harnest-guard";

/// Dropping it dismisses it.
pub struct Guard(Child);

impl Guard {
    pub fn start(dir: &Path) -> io::Result<Self> {
        // On Linux, this path still works after the binary has been replaced on disk.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut guard = Command::new(program);
        // In a group of its own, which Ctrl-C does not reach.
        guard.arg0(GUARD).arg(dir).env_clear().process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut line| line.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

/// Never returns if `words`, this process's command line, start a guard.
pub fn serve_if_asked(words: &[OsString]) {
    let Some(dir) = words.get(1).filter(|_| words[0] == GUARD) else { return };
    for ignored in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGTTOU] {
        // SAFETY: ignoring runs none of our code.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
    let is_dismissed = io::copy(&mut io::stdin(), &mut io::sink()).is_ok_and(|bytes| bytes > 0);
    if !is_dismissed && let Err(error) = Journal::lock(Path::new(dir), &mut || Ok(())).and_then(Journal::roll_back) {
        let _ = writeln!(io::stderr(), "harnest: {error}");
    }
    std::process::exit(0)
}
