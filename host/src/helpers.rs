//! harnest's helper processes: the sandboxes' supervisor, Docker's janitor, and the guard of an apply.
//!
//! Each is the running program itself, started again under another name, so that nothing needs installing. A helper
//! takes over before `main`, while the process has one thread. So a program that embeds harnest needs no set-up, and
//! neither does a test, which has no `main` of its own to put one in.

use nix::sys::signal::{SigHandler, Signal, signal};
use std::ffi::OsString;

/// Every helper's name starts with this.
const PREFIX: &str = "harnest-";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn before_main() {
        serve_if_asked();
    }
}

fn serve_if_asked() {
    let words = command_line();
    if words.first().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        // SAFETY: ignoring runs none of our code. Rust does the same at the start of `main`.
        let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
        harnest_sandbox::serve_if_asked(&words);
        crate::workspace::serve_if_asked(&words);
    }
}

/// Under musl, `std::env::args_os` is empty until `main`.
#[cfg(target_os = "linux")]
fn command_line() -> Vec<OsString> {
    use std::os::unix::ffi::OsStrExt;
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    line.split(|&byte| byte == 0).map(|word| std::ffi::OsStr::from_bytes(word).into()).collect()
}

#[cfg(not(target_os = "linux"))]
fn command_line() -> Vec<OsString> {
    std::env::args_os().collect()
}
