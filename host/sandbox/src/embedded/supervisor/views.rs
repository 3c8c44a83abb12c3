//! Shows the copy of a user's folder at further paths, and parts of the host around it, read-only.

use super::during::During;
use super::mounting::{NONE, make_read_only};
use crate::embedded::descriptors;
use crate::embedded::wire::Views;
use crate::layout::WORKSPACE;
use crate::surroundings::Shared;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{SFlag, fstat};
use nix::unistd::{self, ForkResult};
use nix::{NixPath, sys::wait::waitpid};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Mounts that belong to no namespace yet. They are taken first, since the sandbox's user may not reach their paths.
pub struct Detached {
    shared: Vec<(OwnedFd, PathBuf)>,
    aliases: Vec<PathBuf>,
}

impl Detached {
    /// Call it while this process has one thread.
    pub fn new(Views { shared, aliases }: Views) -> io::Result<Self> {
        let take = |Shared { from, to }| {
            Ok((take(Path::new(&from)).during(format_args!("sharing {}", from.display()))?, to.into()))
        };
        let shared = shared.into_iter().map(take).collect::<io::Result<_>>()?;
        Ok(Self { shared, aliases: aliases.into_iter().map(Into::into).collect() })
    }

    /// Makes the places to mount on, below `root`.
    pub fn make_room(&self, root: &Path) -> io::Result<()> {
        let below = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
        for (tree, path) in &self.shared {
            let path = below(path);
            if fstat(tree)?.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFDIR.bits() {
                fs::create_dir_all(&path)?;
            } else if !path.exists() {
                path.parent().map(fs::create_dir_all).transpose()?;
                fs::write(&path, "")?;
            }
        }
        self.aliases.iter().try_for_each(|path| fs::create_dir_all(below(path)))
    }

    pub fn mount(self) -> io::Result<()> {
        for (tree, path) in &self.shared {
            let moved = path.with_nix_path(|path| {
                let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_SYMLINKS;
                // SAFETY: both paths outlive the call.
                unsafe {
                    libc::syscall(
                        libc::SYS_move_mount,
                        tree.as_raw_fd(),
                        c"".as_ptr(),
                        libc::AT_FDCWD,
                        path.as_ptr(),
                        flags,
                    )
                }
            });
            moved.and_then(Errno::result).and_then(|_| make_read_only(path)).during(path.display())?;
        }
        let alias = |path: &PathBuf| {
            mount(Some(WORKSPACE), path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE).during(path.display())
        };
        self.aliases.iter().try_for_each(alias)
    }
}

/// To copy a mount needs a mount namespace of one's own, so a child makes one. It ends with its error's number.
fn take(path: &Path) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    let send = || {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        // In its new namespace, root could no longer pass through the folders of other users.
        unistd::chdir(folder)?;
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
        let flags = libc::OPEN_TREE_CLONE | libc::AT_RECURSIVE as u32;
        // SAFETY: the name outlives the call.
        let tree = name.with_nix_path(|name| unsafe {
            libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, name.as_ptr(), flags)
        })?;
        descriptors::send(&theirs, &[Errno::result(tree)? as i32])
    };
    // SAFETY: this process has one thread.
    let ForkResult::Parent { child } = (unsafe { unistd::fork() })? else {
        std::process::exit(send().map_or_else(|cause| cause.raw_os_error().unwrap_or(libc::EINVAL), |()| 0))
    };
    drop(theirs);
    match waitpid(child, None)? {
        nix::sys::wait::WaitStatus::Exited(_, errno @ 1..) => Err(io::Error::from_raw_os_error(errno)),
        _ => descriptors::receive(&ours).map(|[tree]| tree),
    }
}
