//! Entries as a tar archive, the form in which they go to a container or to disk.

use crate::entry::{Entry, Kind};
use crate::limits::MAX_FOLDER_BYTES;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tar::{EntryType, Header};

/// Closes every archive, so one without it was cut off.
const END: [u8; 1024] = [0; 1024];

/// All belong to the user and group `owner`.
pub fn to_tar(entries: &[Entry], owner: u64) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut first_links = HashMap::new();
    for Entry { path, kind, mode, modified, bytes, inode } in entries {
        let path = Path::new(path).strip_prefix("/").unwrap_or(Path::new(path));
        let first = inode.map_or(path, |inode| *first_links.entry(inode).or_insert(path));
        let mut header = Header::new_gnu();
        header.set_mode(*mode);
        header.set_mtime(modified.0.max(0) as u64);
        header.set_uid(owner);
        header.set_gid(owner);
        header.set_size(if *kind == Kind::File && first == path { bytes.len() as u64 } else { 0 });
        header.set_entry_type(match kind {
            Kind::File if first != path => EntryType::Link,
            Kind::File => EntryType::Regular,
            Kind::Folder => EntryType::Directory,
            Kind::Symlink => EntryType::Symlink,
            Kind::Fifo => EntryType::Fifo,
        });
        match kind {
            Kind::File if first != path => archive.append_link(&mut header, path, first)?,
            // `append_link` would respell a target such as `a//b/.`.
            Kind::Symlink if header.set_link_name_literal(bytes).is_ok() => {
                archive.append_data(&mut header, path, io::empty())?
            }
            Kind::Symlink => archive.append_link(&mut header, path, OsStr::from_bytes(bytes))?,
            _ => archive.append_data(&mut header, path, &bytes[..])?,
        }
    }
    archive.into_inner()
}

/// All of an archive but its devices, or an error. Each hard link holds its file's bytes.
pub fn from_tar(archive: &[u8]) -> io::Result<Vec<Entry>> {
    if !archive.ends_with(&END) {
        return Err(io::Error::other("the archive is cut off"));
    }
    let (mut entries, mut room) = (Vec::<Entry>::new(), MAX_FOLDER_BYTES);
    let mut places = HashMap::<PathBuf, usize>::new();
    // Entries of several archives may be put together, and must not seem to be links to each other.
    let device = rand::random();
    let (mut reader, length) = (tar::Archive::new(archive), archive.len() as u64);
    let mut used = 0;
    for member in reader.entries()? {
        let mut member = member?;
        used = member.raw_file_position() + member.header().entry_size()?;
        let target = member.link_name_bytes().unwrap_or_default().into_owned();
        let (mut bytes, mut inode) = (Vec::new(), None);
        let kind = match member.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                member.by_ref().take(room as u64 + 1).read_to_end(&mut bytes).map(|_| Kind::File)?
            }
            EntryType::Link => {
                let first = places.get(Path::new(OsStr::from_bytes(&target)));
                let first = *first.ok_or_else(|| io::Error::other("a hard link leads to no file of the archive"))?;
                inode = Some(*entries[first].inode.get_or_insert((device, first as u64)));
                bytes = entries[first].bytes.clone();
                entries[first].kind
            }
            EntryType::Symlink => {
                bytes = target;
                Kind::Symlink
            }
            EntryType::Directory => Kind::Folder,
            EntryType::Fifo => Kind::Fifo,
            _ => continue,
        };
        room =
            room.checked_sub(bytes.len()).ok_or_else(|| io::Error::other("its files add up to more than the limit"))?;
        let (header, path) = (member.header(), member.path()?.components().as_path().to_owned());
        let (mode, modified) = (header.mode()? & 0o7777, (header.mtime()? as i64, 0));
        places.insert(path.clone(), entries.len());
        entries.push(Entry { path: path.into(), kind, mode, modified, inode, bytes });
    }
    // Zeros at the end of a file are no end of the archive.
    if used + END.len() as u64 > length { Err(io::Error::other("the archive is cut off")) } else { Ok(entries) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_that_is_cut_off_anywhere_is_an_error() {
        let file = |path, bytes: Vec<u8>| Entry::new(path, Kind::File, false, bytes);
        let link = Entry::new("link", Kind::Symlink, true, "a//b/.".into());
        let whole = to_tar(&[file("zeros", vec![0; 2048]), file("text", "x".into()), link], 0).unwrap();
        assert_eq!(from_tar(&whole).unwrap()[2].bytes, b"a//b/.");
        for length in (0..whole.len()).step_by(128) {
            assert!(from_tar(&whole[..length]).is_err(), "{length}");
        }
    }
}
