//! Reads a task's folders into memory, within a limit, and digests them.

use harnest_base::error::{Error, Result};
use harnest_base::text;
use ignore::gitignore::Gitignore;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MAX_TASK_BYTES: u64 = 64 << 20;
const MAX_TASK_FILES: usize = 10_000;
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
    Digest(String),
}

/// Reads the folders of one task, which share the limits.
pub struct Reader<'a> {
    task: &'a Path,
    bytes: u64,
    files: usize,
    /// What `.harborignore` leaves out of the tests and the solution.
    ignored: Gitignore,
}

impl<'a> Reader<'a> {
    pub fn new(task: &'a Path) -> Self {
        let (ignored, _) = Gitignore::new(task.join(".harborignore"));
        Self { task, bytes: 0, files: 0, ignored }
    }

    /// The digests of the folder `name`, but for the entries at its top that are `left_out`.
    pub fn digests(&self, name: &str, left_out: &[&str]) -> Result<Vec<File>> {
        let folder = self.task.join(name);
        let is_kept =
            |found: &walkdir::DirEntry| found.depth() != 1 || left_out.iter().all(|name| found.file_name() != *name);
        let digested = |found: walkdir::DirEntry| {
            let content = match found.file_type() {
                kind if kind.is_symlink() => Content::Symlink(found.path().read_link()?),
                kind if kind.is_file() => Content::Digest(text::digest_of_stream(std::fs::File::open(found.path())?)?),
                _ => Content::Folder,
            };
            Ok(File { path: found.path().strip_prefix(&folder).expect("a walk stays in its folder").into(), content })
        };
        let walk = WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_kept);
        let files: std::io::Result<_> = walk.map(|found| digested(found?)).collect();
        files.map_err(|cause| Error::in_file(&folder, format!("cannot be read: {cause}")))
    }

    /// The small ones among the `digests` of the folder `name`, read for as long as the limits allow.
    pub fn small_files(&mut self, name: &str, digests: Vec<File>) -> Result<Vec<File>> {
        let mut files = Vec::new();
        for File { path, .. } in digests.into_iter().filter(|file| matches!(file.content, Content::Digest(_))) {
            let whole = self.task.join(name).join(&path);
            let has_room = self.bytes + SMALL_FILE_BYTES <= MAX_TASK_BYTES && self.files < MAX_TASK_FILES;
            if has_room && whole.metadata().is_ok_and(|about| about.len() <= SMALL_FILE_BYTES) {
                files.push(File { content: self.content(&whole)?, path });
            }
        }
        Ok(files)
    }

    /// The script at `path`, under the name `name`. None if there is none.
    pub fn script(&mut self, path: &str, name: &str) -> Result<Option<File>> {
        let path = self.task.join(path);
        let Some(Content::Regular { mut bytes, .. }) = path.is_file().then(|| self.content(&path)).transpose()? else {
            return Ok(None);
        };
        mend_script(&path, &mut bytes);
        Ok(Some(File { path: name.into(), content: Content::Regular { bytes, executable: true } }))
    }

    /// The folder `name`, byte for byte. A missing one is empty.
    pub fn data(&mut self, name: &str) -> Result<Vec<File>> {
        let folder = self.task.join(name);
        if !folder.exists() {
            return Ok(Vec::new());
        }
        let mut files = Vec::new();
        for found in WalkDir::new(&folder).min_depth(1).sort_by_file_name() {
            let found = found.map_err(|cause| Error::in_file(&folder, format!("cannot be read: {cause}")))?;
            let path = found.path().strip_prefix(&folder).expect("a walk stays in its folder").to_owned();
            files.push(File { path, content: self.content(found.path())? });
        }
        Ok(files)
    }

    /// The folder `name`, made ready for its script `main` to run. None if it has no such script.
    pub fn scripts(&mut self, name: &str, main: &str) -> Result<Option<Vec<File>>> {
        let mut files = self.data(name)?;
        let is_ignored = |file: &File| {
            self.ignored
                .matched_path_or_any_parents(Path::new(name).join(&file.path), file.content == Content::Folder)
                .is_ignore()
        };
        files.retain(|file| !is_ignored(file));
        for file in &mut files {
            if let Content::Regular { bytes, .. } = &mut file.content {
                mend_script(&file.path, bytes);
            }
        }
        let Some(script) = files.iter_mut().find(|file| file.path == Path::new(main)) else { return Ok(None) };
        let problem = match &mut script.content {
            Content::Regular { bytes, .. } if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => {
                "is UTF-16 text; save it as UTF-8"
            }
            Content::Regular { executable, .. } => {
                *executable = true;
                return Ok(Some(files));
            }
            _ => "is a link or a folder; put the script itself here",
        };
        Err(Error::in_file(&self.task.join(name).join(main), problem))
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

/// Takes out of a script the byte order mark and the CRLF line ends that would stop it. Data is left alone.
fn mend_script(path: &Path, bytes: &mut Vec<u8>) {
    let body = text::without_bom(bytes);
    if body.starts_with(b"#!") || path.extension().is_some_and(|extension| extension == "sh") {
        let kept = body.iter().enumerate().filter(|(at, _)| !body[*at..].starts_with(b"\r\n"));
        *bytes = kept.map(|(_, byte)| *byte).collect();
    }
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
                Content::Digest(digest) => digest.clone(),
                Content::Symlink(target) => format!("link {}", of_path(target)),
            };
            format!("{index} {} {content}", of_path(&file.path))
        }));
    }
    text::digest(lines.join("\n"))
}
