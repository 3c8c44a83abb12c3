//! Reads a task's folders into memory, within a limit, and digests them.

use harnest_base::error::{Error, Result};
use harnest_base::text;
use ignore::gitignore::Gitignore;
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use walkdir::WalkDir;

const MAX_TASK_BYTES: u64 = 64 << 20;
const MAX_TASK_FILES: usize = 10_000;
const IGNORE_FILE: &str = ".harborignore";
const SMALL_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    /// Relative to the folder that was read.
    pub path: PathBuf,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Regular {
        bytes: Vec<u8>,
        executable: bool,
    },
    Folder,
    /// Kept as a link, so that a task cannot pull in a file of the host.
    Symlink(PathBuf),
    /// The digest of a file that only an image is built from, and that may be too large to hold.
    Digest {
        digest: String,
        mode: u32,
    },
}

/// Reads the folders of one task, which share the limits.
pub struct Reader<'a> {
    task: &'a Path,
    bytes: u64,
    files: usize,
    /// Of the files so far, by their paths in the task.
    executables: BTreeSet<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(task: &'a Path) -> Self {
        Self { task, bytes: 0, files: 0, executables: BTreeSet::new() }
    }

    /// A digest of which files so far are executable, if any is but those with these names.
    pub fn modes(&self, but: &[&str]) -> Option<String> {
        let listed =
            Vec::from_iter(self.executables.iter().filter(|path| !but.iter().any(|name| path.ends_with(name))));
        (!listed.is_empty()).then(|| text::digest(format!("{listed:?}")))
    }

    fn note_mode(&mut self, path: &Path, mode: u32) {
        if mode & 0o100 != 0 {
            self.executables.insert(path.strip_prefix(self.task).unwrap_or(path).into());
        }
    }

    /// The digests of the folder `name`, but for the entries at its top that are `left_out`.
    pub fn digests(&mut self, name: impl AsRef<Path>, left_out: &[&str]) -> Result<Vec<File>> {
        let folder = self.task.join(name);
        let is_kept =
            |found: &walkdir::DirEntry| found.depth() != 1 || left_out.iter().all(|name| found.file_name() != *name);
        let mut digested = |found: walkdir::DirEntry| {
            let content = match found.file_type() {
                kind if kind.is_symlink() => Content::Symlink(found.path().read_link()?),
                kind if kind.is_file() => {
                    let mode = found.path().metadata()?.permissions().mode() & 0o7777;
                    self.note_mode(found.path(), mode);
                    Content::Digest { digest: digest_of_file(found.path())?, mode }
                }
                _ => Content::Folder,
            };
            Ok(File { path: found.path().strip_prefix(&folder).expect("a walk stays in its folder").into(), content })
        };
        let walk = WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_kept);
        let files: std::io::Result<_> = walk.map(|found| digested(found?)).collect();
        files.map_err(|cause| Error::in_file(&folder, format!("cannot be read: {cause}")))
    }

    /// The small ones among the `digests` of the folder `name`, read for as long as the limits allow.
    pub fn small_files(&mut self, name: &Path, digests: Vec<File>) -> Result<Vec<File>> {
        let mut files = Vec::new();
        for File { path, .. } in digests.into_iter().filter(|file| matches!(file.content, Content::Digest { .. })) {
            let whole = self.task.join(name).join(&path);
            let has_room = self.bytes + SMALL_FILE_BYTES <= MAX_TASK_BYTES && self.files < MAX_TASK_FILES;
            if has_room && whole.metadata().is_ok_and(|about| about.len() <= SMALL_FILE_BYTES) {
                files.push(File { content: self.content(&whole)?, path });
            }
        }
        Ok(files)
    }

    /// The file at `path`, under the name `name`. None if there is none.
    pub fn file(&mut self, path: &str, name: &str) -> Result<Option<File>> {
        let path = self.task.join(path);
        let content = path.is_file().then(|| self.content(&path)).transpose()?;
        Ok(content.map(|content| File { path: name.into(), content }))
    }

    /// The folder `name`, byte for byte. A missing one is empty.
    pub fn data(&mut self, name: impl AsRef<Path>) -> Result<Vec<File>> {
        self.read(name.as_ref(), false)
    }

    /// As `data`, without what the `.harborignore` files in it leave out. Harbor reads none above it.
    pub fn selected(&mut self, name: &Path) -> Result<Vec<File>> {
        self.read(name, true)
    }

    fn read(&mut self, name: &Path, ignores: bool) -> Result<Vec<File>> {
        let folder = self.task.join(name);
        if !folder.exists() {
            return Ok(Vec::new());
        }
        // Those of the folders above the entry at hand, the outermost first.
        let mut rules: Vec<Gitignore> = Vec::new();
        let is_kept = |found: &walkdir::DirEntry| {
            rules.truncate(found.depth());
            let is_folder = found.file_type().is_dir() || found.depth() == 0;
            let said = rules.iter().rev().map(|rules| rules.matched(found.path(), is_folder)).find(|it| !it.is_none());
            let is_ignored = found.file_name() == IGNORE_FILE || said.is_some_and(|said| said.is_ignore());
            rules.extend((ignores && is_folder).then(|| Gitignore::new(found.path().join(IGNORE_FILE)).0));
            !(ignores && is_ignored)
        };
        let mut files = Vec::new();
        for found in WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(is_kept) {
            let found = found.map_err(|cause| Error::in_file(&folder, format!("cannot be read: {cause}")))?;
            if found.depth() > 0 {
                let path = found.path().strip_prefix(&folder).expect("a walk stays in its folder").to_owned();
                files.push(File { path, content: self.content(found.path())? });
            }
        }
        Ok(files)
    }

    fn content(&mut self, path: &Path) -> Result<Content> {
        let unreadable = |cause| Error::in_file(path, format!("cannot be read: {cause}"));
        let metadata = path.symlink_metadata().map_err(unreadable)?;
        self.files += 1;
        self.bytes += if metadata.is_file() { metadata.len() } else { 0 };
        if self.bytes > MAX_TASK_BYTES || self.files > MAX_TASK_FILES {
            let limit = format!("{} MiB in {MAX_TASK_FILES} files", MAX_TASK_BYTES >> 20);
            Err(Error::in_file(path, format!("takes its task past the limit of {limit}; make the task smaller")))
        } else if metadata.is_file() {
            self.note_mode(path, metadata.permissions().mode());
            let executable = metadata.permissions().mode() & 0o100 != 0;
            Ok(Content::Regular { bytes: std::fs::read(path).map_err(unreadable)?, executable })
        } else if metadata.is_dir() {
            Ok(Content::Folder)
        } else if metadata.is_symlink() {
            Ok(Content::Symlink(path.read_link().map_err(unreadable)?))
        } else {
            Err(Error::in_file(path, "is not a file, a folder or a link; remove it"))
        }
    }
}

/// A large file is read once, however many tasks link to it.
fn digest_of_file(path: &Path) -> std::io::Result<String> {
    static KNOWN: Mutex<BTreeMap<[i64; 4], String>> = Mutex::new(BTreeMap::new());
    let file = std::fs::File::open(path)?;
    let about = file.metadata()?;
    if about.len() <= SMALL_FILE_BYTES {
        return text::digest_of_stream(file);
    }
    let mut known = KNOWN.lock().expect("no holder panics");
    Ok(match known.entry([about.dev() as i64, about.ino() as i64, about.ctime(), about.ctime_nsec()]) {
        Entry::Occupied(digest) => digest.get().clone(),
        Entry::Vacant(place) => place.insert(text::digest_of_stream(file)?).clone(),
    })
}

/// As [`digest`], with the modes, which an image keeps.
pub fn image_digest(folders: &[&[File]]) -> String {
    let mode = |file: &File| match file.content {
        Content::Regular { executable, .. } => u32::from(executable),
        Content::Digest { mode, .. } => mode,
        Content::Folder | Content::Symlink(_) => 0,
    };
    digest(&[&format!("{:?}", Vec::from_iter(folders.iter().copied().flatten().map(mode)))], folders)
}

/// A digest of a task's documents, and of the names and contents in its folders.
pub fn digest(documents: &[&str], folders: &[&[File]]) -> String {
    let of_path = |path: &Path| text::digest(path.as_os_str().as_encoded_bytes());
    let mut lines: Vec<String> = documents.iter().map(text::digest).collect();
    for (index, files) in folders.iter().enumerate() {
        lines.extend(files.iter().map(|file| {
            let content = match &file.content {
                Content::Regular { bytes, .. } => text::digest(bytes),
                Content::Folder => "folder".into(),
                Content::Digest { digest, .. } => digest.clone(),
                Content::Symlink(target) => format!("link {}", of_path(target)),
            };
            format!("{index} {} {content}", of_path(&file.path))
        }));
    }
    text::digest(lines.join("\n"))
}
