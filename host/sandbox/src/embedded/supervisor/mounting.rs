//! The kinds of mount that a sandbox is put together from.

use super::during::During;
use crate::limits::MAX_FOLDER_BYTES;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use std::io;
use std::path::Path;

const FOLDER_ENTRIES: u32 = 100_000;

/// For an argument of `mount` that is left out.
pub const NONE: Option<&str> = None;

/// Puts an empty folder of limited size at `path`.
pub fn mount_writable(path: &str) -> io::Result<()> {
    mount_new("tmpfs", path, MsFlags::MS_NODEV, &format!("mode=755,size={MAX_FOLDER_BYTES},nr_inodes={FOLDER_ENTRIES}"))
}

pub fn mount_new(kind: &str, path: impl AsRef<Path>, flags: MsFlags, options: &str) -> io::Result<()> {
    let path = path.as_ref();
    mount(Some(kind), path, Some(kind), flags | MsFlags::MS_NOSUID, Some(options))
        .during(format_args!("mounting {kind} on {}", path.display()))
}

/// Unlike a remount, this reaches the mounts beneath, such as a separate `/usr/local`.
pub fn make_read_only(folder: &Path) -> nix::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let result = nix::NixPath::with_nix_path(folder, |path| {
        let (at, size) = (libc::AT_FDCWD, size_of_val(&change));
        // SAFETY: the path and the attributes outlive the call, and `size` is that of the latter.
        unsafe { libc::syscall(libc::SYS_mount_setattr, at, path.as_ptr(), libc::AT_RECURSIVE, &change, size) }
    })?;
    Errno::result(result).map(drop)
}
