//! Runs one command in inner namespaces, within limits on its time, its output and what it may use.

use super::during::During;
use super::launch::Launch;
use super::namespaces::Namespaces;
use crate::embedded::paths::{SCRATCH, VERIFIER_HOME};
use crate::embedded::wire::Command;
use crate::ends::Ends;
use crate::executed::Executed;
use crate::layout::{PORTABLE_ENV, WORKSPACE};
use crate::limits::{KEPT_BYTES, MAX_FOLDER_BYTES};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::Resource;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// What a pipe holds, unless its user enlarges it.
const PIPE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Role {
    Harness,
    Verifier,
}

/// Runs `command` until its shell ends, its time is up, or the other end of `wanted` is closed.
pub fn run(namespaces: &Namespaces, role: Role, command: &Command, wanted: &PipeReader) -> io::Result<Executed> {
    if let Some(refusal) = Executed::refusal(&command.line) {
        return Ok(refusal);
    }
    let started = Instant::now();
    let ((stdout, to_stdout), (stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
    let shell = namespaces.within(|| spawn(role, command, to_stdout, to_stderr)).during("starting /bin/bash")?;

    let mut streams = [Stream::new(stdout), Stream::new(stderr)];
    let finished = watch(shell, &mut streams, wanted, || command.timeout.saturating_sub(started.elapsed()));
    if !matches!(finished, Ok(true)) {
        kill_tree(shell);
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live integer. nix's `waitpid` fails on a real-time signal.
    Errno::result(unsafe { libc::waitpid(shell.as_raw(), &mut status, 0) })?;
    let status = ExitStatus::from_raw(status);
    let timed_out = !finished?;
    let exit_code = if timed_out { 124 } else { status.code().unwrap_or(128 + status.signal().unwrap_or(0)) };
    let [stdout, stderr] = streams.map(Stream::finish);
    Ok(Executed { exit_code, stdout, stderr, timed_out, seconds: started.elapsed().as_secs_f64() })
}

fn spawn(role: Role, command: &Command, stdout: PipeWriter, stderr: PipeWriter) -> io::Result<Pid> {
    // Processes are counted over the whole sandbox, so the verifier still has room when the harness has none.
    // Its home and temporary files are its own, or the harness could plant start-up files there.
    let (processes, home) = match role {
        Role::Harness => (256, SCRATCH),
        Role::Verifier => (512, VERIFIER_HOME),
    };
    let limits = [
        (Resource::RLIMIT_NPROC, processes),
        (Resource::RLIMIT_NOFILE, 1024),
        // What is only reserved counts too, and Claude Code reserves over 6 GiB.
        (Resource::RLIMIT_DATA, 8 << 30),
        (Resource::RLIMIT_FSIZE, MAX_FOLDER_BYTES as u64),
        (Resource::RLIMIT_CORE, 0),
    ];
    let own = command.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let mut env: BTreeMap<_, _> =
        PORTABLE_ENV.into_iter().chain([("HOME", home), ("TMPDIR", home)]).chain(own).collect();
    let line = command.line.as_str();
    let programs: [(&str, &[&str]); 2] = [(line, &[line]), ("/bin/bash", &["bash", "-c", "--", line])];
    // A verifier's line is its script, which needs no shell around it if it names its interpreter.
    let programs = match role {
        Role::Harness => &programs[1..],
        Role::Verifier => {
            env.insert("PWD", WORKSPACE);
            &programs
        }
    };
    Launch { programs, env, folder: &command.folder, limits: &limits, stdout, stderr }.spawn()
}

/// Gathers output. True if the shell ended by itself; what it left in the background is not waited for.
fn watch(
    shell: Pid,
    streams: &mut [Stream; 2],
    wanted: &PipeReader,
    time_left: impl Fn() -> Duration,
) -> io::Result<bool> {
    // SAFETY: the call takes no pointer, and its result is a new descriptor that is ours alone.
    let ended =
        unsafe { OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, shell.as_raw(), 0))? as i32) };
    loop {
        let left = time_left();
        let open = streams.iter().filter_map(|stream| stream.pipe.as_ref()).map(AsFd::as_fd);
        let watched = [ended.as_fd(), wanted.as_fd()].into_iter().chain(open);
        let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut watched, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        if watched[0].any() == Some(true) {
            return Ok(true);
        } else if watched[1].any() == Some(true) || left.is_zero() {
            return Ok(false);
        }
        for stream in streams.iter_mut() {
            stream.read_some();
        }
    }
}

/// Kills the shell, its session and their descendants. A process group would miss those under `timeout` or `set -m`.
fn kill_tree(shell: Pid) {
    let _ = killpg(shell, Signal::SIGSTOP);
    let processes = processes();
    let mut tree = HashSet::from([shell.as_raw()]);
    loop {
        let known = tree.len();
        for &[pid, parent, session] in &processes {
            if tree.contains(&parent) || tree.contains(&session) {
                tree.insert(pid);
            }
        }
        if tree.len() == known {
            break;
        }
    }
    for pid in tree {
        // By group as well, to catch a child that was born after the list was made.
        let _ = killpg(Pid::from_raw(pid), Signal::SIGKILL);
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
}

/// The pid, parent and session of each process in the sandbox. The current folder is the supervisor's `/proc`.
fn processes() -> Vec<[i32; 3]> {
    let describe = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        Some([pid, fields.get(1)?.parse().ok()?, fields.get(3)?.parse().ok()?])
    };
    std::fs::read_dir(".").into_iter().flatten().flatten().filter_map(describe).collect()
}

struct Stream {
    pipe: Option<PipeReader>,
    kept: Ends,
}

impl Stream {
    fn new(pipe: PipeReader) -> Self {
        Self { pipe: Some(pipe), kept: Ends::new(KEPT_BYTES) }
    }

    /// Takes what is waiting, without blocking. False if there was nothing.
    fn read_some(&mut self) -> bool {
        let Some(pipe) = &mut self.pipe else { return false };
        if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1) {
            return false;
        }
        let mut buffer = [0; PIPE_BYTES];
        let Ok(count @ 1..) = pipe.read(&mut buffer) else {
            self.pipe = None;
            return false;
        };
        self.kept.push(&buffer[..count]);
        true
    }

    fn finish(mut self) -> String {
        // Enough to empty the largest pipe, yet an end even if a background process writes for ever.
        for _ in 0..32 {
            if !self.read_some() {
                break;
            }
        }
        if let Some(mut pipe) = self.pipe {
            // A server left in the background would die of a closed pipe at its next line of log.
            let _ = std::thread::Builder::new().spawn(move || {
                while let Ok(1..) = pipe.read(&mut [0; PIPE_BYTES]) {
                    std::thread::sleep(Duration::from_millis(10));
                }
            });
        }
        String::from_utf8_lossy(&self.kept.finish()).into_owned()
    }
}
