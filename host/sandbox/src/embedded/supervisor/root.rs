//! The file system that a sandbox sees: the system's programs, read-only, and a few writable folders in memory.

use super::confine::HOSTNAME;
use super::during::During;
use super::mounting::{NONE, make_read_only, mount_new, mount_writable};
use super::tree;
use super::views::Detached;
use crate::embedded::paths::{LOGS, SCRATCH, SOLUTION, TESTS};
use crate::embedded::wire::Mount;
use crate::entry::FIXED_TIME;
use crate::layout::{HARNESS_LOGS, PORTABLE_USER, WORKSPACE};
use crate::surroundings::GIT_FOLDER;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

const PROGRAMS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// What programs need of the host's `/etc`. None of it is secret.
const SETTINGS: [&str; 4] = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", "/etc/services"];
/// What an installation needs besides, to find servers and trust them.
const NETWORK: [&str; 3] = ["/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki"];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/etc/mtab", "/proc/self/mounts"),
];
/// Where the new root is put together. The mount on it exists in our namespace alone.
const STAGE: &str = "/tmp";

/// Replaces this process's root. Nothing of the host can be named afterwards but what is listed above,
/// `mounts`, which are taken from the current folder, and `views`.
///
/// It leaves the process in its `/proc`, covered so that no absolute path leads there: the supervisor can list
/// processes from its current folder, while a file operation that follows a symlink cannot reach them.
pub fn build(hidden: &[OsString], online: bool, mounts: &[Mount], views: Option<Detached>) -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).during("making mounts private")?;
    mount_new("tmpfs", STAGE, MsFlags::empty(), "mode=755")?;
    for folder in
        [WORKSPACE, SCRATCH, TESTS, SOLUTION, "/proc", "/etc/ssl", "/dev/shm", "/dev/pts"].iter().chain(&HARNESS_LOGS)
    {
        fs::create_dir_all(staged(folder))?;
    }
    for path in PROGRAMS.iter().chain(&SETTINGS).chain(&DEVICES).chain(NETWORK.iter().filter(|_| online)) {
        share(Path::new(path)).during(format_args!("sharing {path}"))?;
    }
    for (link, target) in LINKS {
        symlink(target, staged(link))?;
    }
    for (path, text) in own_settings() {
        fs::write(staged(path), text)?;
    }
    mounts.iter().try_for_each(|mount| fs::create_dir_all(staged(&mount.to)))?;
    if let Some(views) = &views {
        fs::create_dir_all(staged(GIT_FOLDER))?;
        views.make_room(Path::new(STAGE)).during("making room for the project's environment")?;
    }
    tree::set_time(Path::new(STAGE), FIXED_TIME)?;
    mounts.iter().filter(|mount| !mount.is_writable).try_for_each(bind)?;
    make_read_only(Path::new(STAGE)).during("making the system read-only")?;
    mounts.iter().filter(|mount| mount.is_writable).try_for_each(bind)?;
    // The kernel mounts a new /proc only while an older one is in sight.
    mount_new("proc", staged("/proc"), MsFlags::MS_NODEV | MsFlags::MS_NOEXEC, "")?;

    std::env::set_current_dir(STAGE)?;
    nix::unistd::pivot_root(".", ".").during("changing the root")?;
    umount2(".", MntFlags::MNT_DETACH).during("detaching the host's root")?;
    std::env::set_current_dir("/proc")?;
    // In a user namespace of its own, a command would have capabilities again.
    fs::write("sys/user/max_user_namespaces", "0").during("forbidding nested user namespaces")?;
    cover(Path::new("/proc"))?;

    let mut covers = Vec::new();
    for folder in hidden.iter().map(Path::new).filter(|folder| can_hide(folder) && folder.is_dir()) {
        mount_new("tmpfs", folder, MsFlags::empty(), "mode=755")?;
        // An earlier one inside it is out of sight now.
        covers.retain(|cover: &&Path| !cover.starts_with(folder));
        covers.push(folder);
    }
    mount_new("devpts", "/dev/pts", MsFlags::MS_NOEXEC, "newinstance,ptmxmode=666,max=32")?;
    let in_memory = [WORKSPACE, SCRATCH].into_iter().chain(HARNESS_LOGS);
    in_memory.filter(|path| mounts.iter().all(|mount| mount.to != *path)).try_for_each(mount_writable)?;
    if let Some(views) = views {
        // Real builds are large. With no size, these may take half of the memory.
        [WORKSPACE, GIT_FOLDER].iter().try_for_each(|path| mount_new("tmpfs", path, MsFlags::MS_NODEV, "mode=755"))?;
        views.make_room(Path::new("/")).during("making room for the project's environment")?;
        covers.drain(..).try_for_each(make_read_only)?;
        views.mount()?;
    }
    Ok(covers.into_iter().try_for_each(make_read_only)?)
}

fn bind(Mount { from, to, .. }: &Mount) -> io::Result<()> {
    mount(Some(&**from), &staged(to), NONE, MsFlags::MS_BIND, NONE).during(format_args!("sharing {to}"))
}

/// Gives a verifier a `/logs` of its own, in which the harness's two folders still show.
pub fn mount_verifiers_logs() -> io::Result<()> {
    let shared = HARNESS_LOGS.map(fs::File::open);
    mount_writable(LOGS)?;
    for (path, folder) in HARNESS_LOGS.into_iter().zip(shared) {
        let folder = folder?;
        fs::create_dir(path)?;
        // The current folder is the supervisor's /proc.
        let covered = format!("thread-self/fd/{}", folder.as_raw_fd());
        mount(Some(&*covered), path, NONE, MsFlags::MS_BIND, NONE).during(format_args!("sharing {path}"))?;
    }
    Ok(())
}

fn cover(folder: &Path) -> io::Result<()> {
    mount_new("tmpfs", folder, MsFlags::MS_RDONLY, "mode=755")
}

fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(STAGE).join(path.as_ref().strip_prefix("/").expect("our paths are absolute"))
}

/// Shows the host's `path` at the same place inside, if the host has it.
fn share(path: &Path) -> io::Result<()> {
    let inside = staged(path);
    if !path.exists() {
        return Ok(());
    } else if path.is_symlink() && path.canonicalize()?.starts_with("/usr") {
        return symlink(path.read_link()?, inside);
    } else if path.is_dir() {
        fs::create_dir(&inside)?;
    } else {
        fs::write(&inside, "")?;
    }
    Ok(mount(Some(path), &inside, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

fn own_settings() -> [(&'static str, String); 5] {
    let id = PORTABLE_USER;
    [
        ("/etc/passwd", format!("user:x:{id}:{id}::{SCRATCH}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n")),
        ("/etc/group", format!("user:x:{id}:\nnogroup:x:65534:\n")),
        ("/etc/hostname", format!("{HOSTNAME}\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
    ]
}

/// Whether `folder` lies among the system's programs without being one of the folders that hold them.
fn can_hide(folder: &Path) -> bool {
    let below = ["/usr/local", "/usr", "/"].iter().find_map(|prefix| folder.strip_prefix(prefix).ok());
    let needed = ["", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "share", "include"];
    PROGRAMS.iter().any(|shared| folder.starts_with(shared))
        && below.is_some_and(|below| !needed.map(Path::new).contains(&below))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_under_usr_is_hidden_but_the_programs_are_not() {
        for folder in ["/usr/src/app", "/usr/home/me", "/usr/local/share/tasks", "/lib/tasks"] {
            assert!(can_hide(Path::new(folder)), "{folder}");
        }
        for folder in ["/", "/usr", "/usr/sbin", "/bin", "/usr/local", "/usr/local/bin", "/app", "/tmp"] {
            assert!(!can_hide(Path::new(folder)), "{folder}");
        }
    }
}
