//! Pid and mount namespaces inside the sandbox, whose processes see no others.
//!
//! Namespaces belong to threads, so all work in them is done by a thread that ends afterwards.

use super::during::During;
use super::launch::Stack;
use super::{confine, mounting};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::{self, Pid};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};

/// Dropping it ends their processes.
pub struct Namespaces {
    _init: Init,
    mounts: File,
    pids: File,
}

impl Namespaces {
    /// New ones, in which `set_up` has made the mounts and files that are theirs alone.
    pub fn new(set_up: impl FnOnce() -> io::Result<()> + Send) -> io::Result<Self> {
        on_own_thread(|| {
            unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID).during("creating inner namespaces")?;
            mounting::mount_writable("/dev/shm")?;
            set_up()?;
            let _init = Init::start()?;
            // The current folder is the supervisor's /proc.
            let open = |name| File::open(format!("thread-self/ns/{name}")).during("opening inner namespaces");
            Ok(Self { _init, mounts: open("mnt")?, pids: open("pid_for_children")? })
        })
    }

    /// Does `work` with their view of the files. Processes that it starts belong to them.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_own_thread(|| {
            unshare(CloneFlags::CLONE_FS)?;
            setns(&self.mounts, CloneFlags::CLONE_NEWNS)?;
            setns(&self.pids, CloneFlags::CLONE_NEWPID)?;
            work()
        })
    }
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().map_err(|_| io::Error::other("a thread of the supervisor panicked"))?
    })
}

/// The pid 1 of inner namespaces. It shares our memory, which commands cannot reach through it: we are not dumpable.
struct Init {
    pid: Pid,
    _stack: Stack,
}

impl Init {
    fn start() -> io::Result<Self> {
        let ((mut report, reporter), mut stack) = (io::pipe()?, Stack::new());
        let number = reporter.as_raw_fd();
        let mut work = || init(number);
        // SAFETY: `init` makes system calls only, `work` lasts until it has reported, and the stack until it is dead.
        let pid = unsafe { stack.run(0, &mut work) }.during("starting an inner pid 1")?;
        let init = Self { pid, _stack: stack };
        drop(reporter);
        let mut errno = [0; 4];
        report.read_exact(&mut errno)?;
        match i32::from_ne_bytes(errno) {
            0 => Ok(init),
            errno => Err(io::Error::from_raw_os_error(errno)).during("mounting an inner /proc"),
        }
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        if kill(self.pid, Signal::SIGKILL).is_ok() {
            let _ = nix::sys::wait::waitpid(self.pid, None);
        }
    }
}

/// It handles no signal, so the kernel drops every one that is sent from inside.
fn init(reporter: RawFd) -> ! {
    let flags = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    let ready = unistd::chdir("/")
        .and_then(|()| mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>))
        // SAFETY: ignoring runs none of our code. It makes the kernel reap the orphans.
        .and_then(|()| unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) });
    let errno = ready.map_or_else(|errno| errno as i32, |_| 0);
    // From its report on, the thread whose local storage it borrows may be gone. Bare system calls that succeed use none.
    // SAFETY: the pointer is to the four bytes that are written.
    unsafe { libc::syscall(libc::SYS_write, reporter, &raw const errno, size_of_val(&errno)) };
    confine::close_from(0);
    loop {
        // SAFETY: it watches nothing, for ever.
        unsafe { libc::syscall(libc::SYS_ppoll, 0usize, 0usize, 0usize, 0usize, 0usize) };
    }
}
