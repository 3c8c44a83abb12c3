//! Starts processes that share our memory until they run a program, which is several times cheaper than a fork.
//!
//! Such a child must not allocate, lock or panic: it only makes system calls.

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{self, Pid};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, PipeWriter};
use std::mem::MaybeUninit;

/// A child's own stack.
pub struct Stack(Box<[MaybeUninit<u128>]>);

impl Stack {
    pub fn new() -> Self {
        Self(Box::new_uninit_slice((64 << 10) / size_of::<u128>()))
    }

    /// Runs `work` in a new process, which ends with its result.
    ///
    /// # Safety
    /// `work` makes system calls only. It and the stack stay in place for as long as the child uses them.
    pub unsafe fn run<F: FnMut() -> c_int>(&mut self, flags: c_int, work: &mut F) -> io::Result<Pid> {
        extern "C" fn call<F: FnMut() -> c_int>(work: *mut c_void) -> c_int {
            // SAFETY: it is the reference that `run` was given.
            unsafe { (*work.cast::<F>())() }
        }
        let (top, flags) = (self.0.as_mut_ptr_range().end.cast(), flags | libc::CLONE_VM | libc::SIGCHLD);
        // SAFETY: as the caller promises.
        Ok(Pid::from_raw(Errno::result(unsafe { libc::clone(call::<F>, top, flags, (&raw mut *work).cast()) })?))
    }
}

/// A program to run in a session of its own, with empty input.
pub struct Launch<'a> {
    /// Each is a file and its arguments. The first that can be run is run.
    pub programs: &'a [(&'a str, &'a [&'a str])],
    pub env: BTreeMap<&'a str, &'a str>,
    pub folder: &'a str,
    pub limits: &'a [(Resource, u64)],
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
}

impl Launch<'_> {
    pub fn spawn(self) -> io::Result<Pid> {
        let env = Words::new(self.env.iter().map(|(name, value)| format!("{name}={value}")))?;
        let program = |(file, words): &(&str, &[&str])| Ok((CString::new(*file)?, Words::new(words.iter().copied())?));
        let programs = self.programs.iter().map(program).collect::<io::Result<Vec<_>>>()?;
        let (folder, nothing) = (CString::new(self.folder)?, File::open("/dev/null")?);
        let become_program = || -> nix::Result<Infallible> {
            unistd::dup2_stdin(&nothing)?;
            unistd::dup2_stdout(&self.stdout)?;
            unistd::dup2_stderr(&self.stderr)?;
            unistd::chdir(folder.as_c_str())?;
            unistd::setsid()?;
            // SAFETY: the default action runs none of our code.
            unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) }?;
            for &(resource, limit) in self.limits {
                let limit = limit.min(getrlimit(resource)?.1);
                setrlimit(resource, limit, limit)?;
            }
            for (file, words) in &programs {
                // SAFETY: both lists end in a null pointer, and outlive the call.
                unsafe { libc::execve(file.as_ptr(), words.pointers.as_ptr(), env.pointers.as_ptr()) };
            }
            Err(Errno::last())
        };
        let mut failure = None;
        let mut child = || {
            failure = become_program().err();
            127
        };
        // SAFETY: the child makes system calls only, and this thread waits until it has run a program or ended.
        let pid = unsafe { Stack::new().run(libc::CLONE_VFORK, &mut child) }?;
        let Some(cause) = failure else { return Ok(pid) };
        let _ = nix::sys::wait::waitpid(pid, None);
        Err(cause.into())
    }
}

/// A list of strings as `execve` takes it.
struct Words {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl Words {
    fn new(words: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<Self> {
        let strings = words.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}
