//! Makes a file, folder or link for the user's folder, with its mode and its owner.

use harnest_sandbox::{Entry, Kind};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const SET_GROUP: u32 = 0o2000;

/// Who is to own a new file. What is None stays as the system makes it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Owner {
    user: Option<u32>,
    group: Option<u32>,
    /// A new folder passes its group on, as its parent does.
    passes_group_on: bool,
}

impl Owner {
    /// Only root can give a file away.
    pub fn of(file: &Metadata) -> Self {
        let user = nix::unistd::geteuid().is_root().then_some(file.uid());
        Self { user, group: Some(file.gid()), passes_group_on: false }
    }

    pub fn of_new_file_in(folder: &Metadata) -> Self {
        let (owner, passes_group_on) = (Self::of(folder), folder.mode() & SET_GROUP != 0);
        Self { group: owner.group.filter(|_| passes_group_on || owner.user.is_some()), passes_group_on, ..owner }
    }
}

pub fn write_to_disk(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(bytes).and_then(|()| file.sync_data())
}

pub fn create(path: &Path, file: &Entry, owner: Owner) -> io::Result<()> {
    match file.kind {
        Kind::File => write_to_disk(path, &file.bytes)?,
        Kind::Folder => fs::create_dir(path)?,
        Kind::Symlink => std::os::unix::fs::symlink(OsStr::from_bytes(&file.bytes), path)?,
        Kind::Fifo => return Err(ErrorKind::Unsupported.into()),
    }
    // Some file systems have no owners, and a user may not belong to the group.
    let _ = std::os::unix::fs::lchown(path, owner.user, owner.group);
    let mode = match file.kind {
        Kind::Symlink => return Ok(()),
        Kind::Folder => file.mode | 0o700 | if owner.passes_group_on { SET_GROUP } else { 0 },
        _ => file.mode,
    };
    fs::set_permissions(path, Permissions::from_mode(mode))
}
