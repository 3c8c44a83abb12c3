//! Holds artifacts on their way from the harness's containers to a separate verifier's.
//!
//! The rules are Harbor's, which copies them all into one folder of the host and from there to the verifier. Here that
//! folder is only an index into the archives that the daemon gave, so no path that a harness chose is ever created.

use crate::container::Artifact;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use tar::{EntryType, Header};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Store {
    archives: Vec<File>,
    /// By their places, which start with an artifact's `kept_at`.
    members: BTreeMap<PathBuf, Member>,
}

#[derive(Clone)]
struct Member {
    content: Content,
    mode: u32,
    modified: u64,
}

#[derive(Clone)]
enum Content {
    File { archive: usize, start: u64, size: u64 },
    Folder,
    Link(PathBuf),
}

/// One artifact, as an archive for the verifier's container.
pub struct Delivery {
    /// A folder's archive holds its contents, and a file's holds it under its name.
    pub is_folder: bool,
    pub archive: File,
    /// The links that were left out, since they lead out of the artifact.
    pub left_out: Vec<PathBuf>,
}

impl Store {
    /// `archive` holds a folder's contents if `is_folder`, and else one file or link. Devices and FIFOs are left out.
    pub fn add(&mut self, artifact: &Artifact, mut archive: File, is_folder: bool) -> io::Result<()> {
        archive.rewind()?;
        let mut seen = BTreeMap::<PathBuf, Member>::new();
        for entry in tar::Archive::new(BufReader::new(&archive)).entries_with_seek()? {
            let entry = entry?;
            let (header, target) = (entry.header(), entry.link_name()?.unwrap_or_default());
            let content = match header.entry_type() {
                EntryType::Regular => {
                    Content::File { archive: self.archives.len(), start: entry.raw_file_position(), size: entry.size() }
                }
                EntryType::Link if let Some(first) = seen.get(&names(&target)) => first.content.clone(),
                EntryType::Directory => Content::Folder,
                EntryType::Symlink => Content::Link(target.into()),
                _ => continue,
            };
            let path = if is_folder { names(&entry.path()?) } else { PathBuf::new() };
            seen.insert(path, Member { content, mode: header.mode()?, modified: header.mtime().unwrap_or(0) });
        }
        self.archives.push(archive);
        if is_folder {
            seen.retain(|path, _| !is_excluded(path, &artifact.exclude));
            seen.entry(PathBuf::new()).or_insert(Member { content: Content::Folder, mode: 0o755, modified: 0 });
        }
        self.members.extend(seen.into_iter().map(|(path, member)| (names(&artifact.kept_at.join(path)), member)));
        Ok(())
    }

    /// None if nothing is kept in its place, or only a link.
    pub fn delivery(&self, artifact: &Artifact) -> io::Result<Option<Delivery>> {
        let within =
            self.members.iter().filter_map(|(place, it)| Some((place.strip_prefix(&artifact.kept_at).ok()?, it)));
        let within: BTreeMap<&Path, &Member> = within.collect();
        let name = Path::new(artifact.path.file_name().unwrap_or_default());
        let mut archive = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
        let mut left_out = Vec::new();
        let is_folder = match within.get(Path::new("")) {
            None if within.is_empty() => return Ok(None),
            Some(Member { content: Content::Link(_), .. }) => return Ok(None),
            Some(file @ Member { content: Content::File { .. }, .. }) => {
                self.append(&mut archive, name, file)?;
                false
            }
            _ => {
                for (path, member) in within.iter().filter(|(path, _)| !path.as_os_str().is_empty()) {
                    if matches!(member.content, Content::Link(_)) && !stays_inside(name, path, &within) {
                        left_out.push(artifact.path.join(path));
                    } else {
                        self.append(&mut archive, path, member)?;
                    }
                }
                true
            }
        };
        let mut archive = archive.into_inner()?.into_inner()?;
        archive.rewind()?;
        Ok(Some(Delivery { is_folder, archive, left_out }))
    }

    /// It belongs to root, who can read and write it. No setuid bit survives, nor anyone else's right to write.
    fn append(&self, to: &mut tar::Builder<impl io::Write>, path: &Path, member: &Member) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_mtime(member.modified);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        header.set_mode(0o755);
        match &member.content {
            Content::File { archive, start, size } => {
                let kept = if member.mode & 0o100 == 0 { 0o644 } else { 0o755 };
                header.set_mode(member.mode & kept | 0o600);
                header.set_size(*size);
                let mut archive = &self.archives[*archive];
                archive.seek(SeekFrom::Start(*start))?;
                to.append_data(&mut header, path, archive.take(*size))
            }
            Content::Folder => {
                header.set_entry_type(EntryType::Directory);
                to.append_data(&mut header, path, io::empty())
            }
            Content::Link(target) => {
                header.set_entry_type(EntryType::Symlink);
                to.append_link(&mut header, path, target)
            }
        }
    }
}

fn names(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// As `tar --exclude`: a pattern may match any run of whole names in `./path`, and its wildcards match `/`.
fn is_excluded(path: &Path, patterns: &[String]) -> bool {
    let names: Vec<&[u8]> = std::iter::once(&b"."[..]).chain(path.iter().map(|name| name.as_bytes())).collect();
    let matches = |pattern: &String, run: &[&[u8]]| match (CString::new(&**pattern), CString::new(run.join(&b'/'))) {
        // SAFETY: both strings end in a NUL, and outlive the call.
        (Ok(pattern), Ok(run)) => unsafe { libc::fnmatch(pattern.as_ptr(), run.as_ptr(), 0) == 0 },
        _ => false,
    };
    let is_hit = |pattern| (1..=names.len()).any(|length| names.windows(length).any(|run| matches(pattern, run)));
    patterns.iter().any(is_hit)
}

/// Whether the link at `path`, in a folder called `folder`, leads to a place in that folder, through any other links.
/// One that does not could show a verifier its own expected answers as the harness's work.
fn stays_inside(folder: &Path, path: &Path, members: &BTreeMap<&Path, &Member>) -> bool {
    let mut ahead: VecDeque<OsString> = path.iter().map(Into::into).collect();
    let (mut place, mut links) = (folder.to_owned(), 0);
    while let Some(name) = ahead.pop_front() {
        if name == ".." {
            place.pop();
        } else if name != "." {
            place.push(name);
        }
        let Ok(inside) = place.strip_prefix(folder) else {
            // Only `../folder` comes back in.
            if place.as_os_str().is_empty() && ahead.front().is_some_and(|next| next == folder) {
                continue;
            }
            return false;
        };
        if let Some(Member { content: Content::Link(target), .. }) = members.get(inside) {
            links += 1;
            if target.is_absolute() || links > MAX_LINKS {
                return false;
            }
            place.pop();
            target.iter().rev().for_each(|name| ahead.push_front(name.into()));
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    /// The names that the real `tar` packs from a folder that `script` fills, and those that reach the verifier.
    fn packed_and_passed_on(script: &str, exclude: &str) -> [Vec<PathBuf>; 2] {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("mkdir out; cd out; {script}; tar -cf ../all .; tar -cf ../some --exclude='{exclude}' .");
        assert!(Command::new("sh").args(["-ec", &script]).current_dir(&folder).status().unwrap().success());
        let open = |name| File::open(folder.path().join(name)).unwrap();
        let artifact =
            Artifact { service: None, path: "/app/out".into(), kept_at: "kept".into(), exclude: vec![exclude.into()] };
        let mut store = Store::default();
        store.add(&artifact, open("all"), true).unwrap();
        [open("some"), store.delivery(&artifact).unwrap().unwrap().archive].map(|archive| {
            let mut archive = tar::Archive::new(archive);
            let paths = archive.entries().unwrap().map(|entry| names(&entry.unwrap().path().unwrap()));
            let mut paths: Vec<_> = paths.filter(|path| !path.as_os_str().is_empty()).collect();
            paths.sort();
            paths
        })
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn exclusions_are_gnu_tars() {
        for pattern in ["a/", "a/b", "./a", "./b", "b", "*.o", ".*", ".?*", "a/*", "/a", "a*o", "**/g", "[bc]", "{a,c}"]
        {
            let [theirs, ours] = packed_and_passed_on("mkdir -p a/b c; touch a/b/f.o .h; ln a/b/f.o c/g", pattern);
            assert_eq!(theirs, ours, "{pattern}");
        }
    }

    #[test]
    fn only_links_that_stay_inside_are_passed_on() {
        let inside = "mkdir d; ln -s . here; ln -s ../here/d d/up; ln -s ../out/d round; ln -s none dangling";
        let outside = "ln -s /tests root; ln -s ../x beside; ln -s here/../x bent; ln -s root/x via; ln -s loop loop";
        let [_, ours] = packed_and_passed_on(&format!("{inside}; {outside}; mkfifo fifo"), "nothing");
        assert_eq!(ours, ["d", "d/up", "dangling", "here", "round"].map(PathBuf::from));
    }
}
