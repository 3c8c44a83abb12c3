//! The fork server: a second copy of our own binary, started once, which forks a supervisor for each sandbox.
//!
//! Loading the binary anew would cost each sandbox more than its namespaces do. A fork of the host would carry its
//! threads' locks, its keys and a model's weights.

use super::{descriptors, supervisor};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{self, ForkResult};
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;

/// The program name under which our binary acts as one.
const NAME: &str = "harnest-sandbox";

/// Has a supervisor started, which serves requests on `socket` and sends descriptors on `descriptor_socket`.
pub fn start_supervisor(socket: UnixStream, descriptor_socket: UnixDatagram) -> io::Result<()> {
    static SERVER: Mutex<Option<UnixStream>> = Mutex::new(None);
    let mut server = SERVER.lock().expect("no holder panics");
    let send = |server: &UnixStream| descriptors::send(server, &[socket.as_raw_fd(), descriptor_socket.as_raw_fd()]);
    match server.as_ref().map(send) {
        Some(Ok(())) => Ok(()),
        // There is none yet, or it was killed.
        _ => send(server.insert(start()?)),
    }
}

fn start() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    // This path still works after the binary has been replaced on disk.
    let mut server = Command::new("/proc/self/exe");
    server.arg0(NAME).env_clear().process_group(0);
    server.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(ours)
}

/// Never returns if this process was started as the fork server, which ends with the host.
pub fn serve_if_asked(command_line: &[OsString]) {
    if command_line.first().is_none_or(|name| name != NAME) {
        return;
    }
    // SAFETY: ignoring runs none of our code. It makes the kernel reap our children.
    let _ = unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) };
    while let Ok([socket, descriptor_socket]) = descriptors::receive(&io::stdin()) {
        // SAFETY: this process has one thread. If it cannot fork, the host finds the socket closed.
        if let Ok(ForkResult::Child) = unsafe { unistd::fork() } {
            let placed = unistd::dup2_stdin(socket).and_then(|()| unistd::dup2_stdout(descriptor_socket));
            if placed.is_ok() {
                supervisor::main();
            }
            break;
        }
    }
    std::process::exit(0)
}
