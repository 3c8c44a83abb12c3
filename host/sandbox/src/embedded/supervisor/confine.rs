//! Takes this process away from the host: its identity, descriptors, signals, network and privileges.

use super::during::During;
use crate::embedded::paths::ORDINARY_ID;
use crate::layout::PORTABLE_USER;
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, ForkResult, Gid, Uid};
use std::os::fd::AsRawFd;
use std::{fs, io};

pub const HOSTNAME: &str = "sandbox";

/// Returns in a child that is pid 1 of new namespaces. The calling process waits for it, and exits.
pub fn enter_namespaces(online: bool) -> io::Result<()> {
    if unistd::geteuid().is_root() {
        leave_root().during(format_args!("changing from root to user {ORDINARY_ID}"))?;
    }
    let (uid, gid) = (unistd::geteuid(), unistd::getegid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | if online { CloneFlags::empty() } else { CloneFlags::CLONE_NEWNET }
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    unshare(namespaces).during("creating namespaces")?;
    for (path, value) in [
        ("/proc/self/setgroups", "deny".to_owned()),
        ("/proc/self/uid_map", format!("{PORTABLE_USER} {uid} 1")),
        ("/proc/self/gid_map", format!("{PORTABLE_USER} {gid} 1")),
        // When memory runs out, the kernel is to pick from the sandboxes first.
        ("/proc/self/oom_score_adj", "1000".to_owned()),
    ] {
        fs::write(path, value).during(format_args!("writing {path}"))?;
    }
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }.during("forking")? {
        // Left open here, the socket would hide the supervisor's death from the host.
        close_from(0);
        let _ = nix::sys::wait::waitpid(child, None);
        std::process::exit(0);
    }
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    unistd::setsid()?;
    unistd::sethostname(HOSTNAME).during("setting the host name")?;
    if online { Ok(()) } else { bring_up_loopback().during("bringing up loopback") }
}

/// From here on, any program that is started has no capability and cannot gain one or inspect us.
pub fn give_up_privileges() -> io::Result<()> {
    for capability in 0..64 as libc::c_ulong {
        // SAFETY: this call takes no pointer.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            Ok(_) => {}
            Err(Errno::EINVAL) => break, // Past the last one that this kernel has.
            Err(cause) => return Err(cause).during("dropping capabilities"),
        }
    }
    prctl::set_no_new_privs()?;
    Ok(prctl::set_dumpable(false)?)
}

/// Closes every descriptor from `first` on.
pub fn close_from(first: u32) {
    // SAFETY: callers never use those descriptors again.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) };
}

pub fn forget_the_host() -> io::Result<()> {
    close_from(3);
    umask(Mode::from_bits_truncate(0o022));
    SigSet::empty().thread_set_mask()?;
    // An ignored signal would be inherited, and a handled one could be sent to an inner pid 1.
    for each in Signal::iterator().filter(|each| ![Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGPIPE].contains(each)) {
        // SAFETY: the default action runs none of our code.
        unsafe { signal(each, SigHandler::SigDfl) }?;
    }
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    // A new, empty session keyring. It fails where the kernel has no keyrings or forbids their use.
    // SAFETY: a null name is allowed.
    let joined = unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, std::ptr::null::<u8>()) };
    match Errno::result(joined) {
        Err(Errno::EDQUOT) => {
            Err(io::Error::other("the user's quota of keyrings is spent: raise kernel.keys.maxkeys or lower --jobs"))
        }
        _ => Ok(()),
    }
}

fn leave_root() -> nix::Result<()> {
    let (uid, gid) = (Uid::from_raw(ORDINARY_ID), Gid::from_raw(ORDINARY_ID));
    unistd::setgroups(&[])?;
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(uid, uid, uid)?;
    // Changing user cleared this flag, and without it our own id maps are not ours to write.
    prctl::set_dumpable(true)
}

fn bring_up_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
