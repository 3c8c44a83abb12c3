//! A user's own folder: its copy for a sandbox, the work read back from there, and that work applied to the folder.

mod apply;
mod change;
mod environment;
mod history;
mod ignored;
mod journal;
mod patch;
mod record;
mod repository;
#[cfg(test)]
mod tests;

pub use apply::apply;
pub use change::Change;
pub use ignored::Rules;
pub use journal::{recover, serve_if_asked};
pub use record::{Record, read_files, write_files};

use crate::error::{Error, Result};
use crate::sandbox::{Entry, Kind, Sandbox, SandboxError, Surroundings};
use crate::scratch::Scratch;
use async_trait::async_trait;
use environment::Environment;
use ignored::Sifted;
use repository::Repository;
use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tokio::sync::OnceCell;

const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 50_000;
/// A process that the work left running may change the files between their listing and their reading.
const READINGS: u32 = 3;

pub struct Workspace {
    /// Canonical.
    pub dir: PathBuf,
    /// What the work starts from, sorted by path.
    pub files: Vec<Entry>,
    pub surroundings: Surroundings,
    /// What lies in the folder and not in the copy.
    left_out: Vec<PathBuf>,
    rules: Rules,
    /// What a new sandbox holds besides `files`, as an image may.
    extra: OnceCell<Contents>,
    _history: Scratch,
}

/// What a sandbox's workspace holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// Sorted by path.
    pub files: Vec<Entry>,
    /// What git would ignore, which is not read.
    pub left_out: Vec<PathBuf>,
}

/// The two ways in which a sandbox gives its files, as [`Sandbox`] has them.
#[async_trait]
pub trait Source: Sync {
    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError>;
    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError>;
}

#[async_trait]
impl<S: Sandbox + ?Sized> Source for S {
    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        Sandbox::list(self, folders).await
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        Sandbox::save(self, left_out).await
    }
}

impl Workspace {
    /// Reads the canonical folder `dir`, but for the files `ours`. `is_embedded` if this machine's programs will run.
    pub fn open(dir: &Path, ours: &[PathBuf], is_embedded: bool) -> Result<Self> {
        crate::git::git(dir, ["--version"])
            .map_err(|cause| Error::Failed(format!("{cause}; --workspace needs git")))?;
        let (mut rules, repository) = (Rules::new(dir)?, Repository::around(dir));
        ours.iter().for_each(|file| rules.leave_out(file));
        let top = repository.as_ref().map_or(dir, |repository| &repository.top);
        let mut environment = is_embedded.then(|| Environment::find(dir, top, &mut rules));
        let Sifted { kept, left_out } = rules.survey(MAX_FILES)?;
        if kept.is_empty() && rules.ignores_all() {
            return Err(Error::in_file(
                dir,
                "git would ignore all of it; run `git init` there, or name another folder",
            ));
        }
        let files = read(dir, kept)?;
        files.iter().for_each(|file| rules.keep(file.path()));
        environment.iter_mut().for_each(|environment| environment.add_node_modules(&left_out, &mut rules));

        let scratch = Scratch::new().map_err(|cause| Error::io(&std::env::temp_dir(), cause))?;
        let provided = environment.as_ref().map_or(&[][..], |environment| &environment.provided);
        let history = repository.as_ref().map(|it| history::copy(it, dir, provided, scratch.path())).transpose()?;
        let surroundings = environment.map(Environment::into_surroundings).unwrap_or_default();
        let surroundings = Surroundings { history: history.flatten(), ..surroundings };
        Ok(Self { dir: dir.into(), files, surroundings, left_out, rules, extra: OnceCell::new(), _history: scratch })
    }

    /// Makes it go on from an earlier run, which started from `before` and got as far as `reached`.
    pub fn go_back(&mut self, before: Vec<Entry>, reached: &mut Vec<Entry>) {
        let left_out: HashSet<&Path> = self.left_out.iter().map(PathBuf::as_path).collect();
        let is_wanted = |file: &Entry| !file.path().ancestors().any(|path| left_out.contains(path));
        self.files = before.into_iter().filter(is_wanted).collect();
        reached.retain(is_wanted);
        self.files.iter().for_each(|file| self.rules.keep(file.path()));
    }

    /// Looks at a new sandbox that holds `files`. It fails where the work could not be read back.
    pub async fn enter(&self, sandbox: &(impl Source + ?Sized), files: &[Entry]) -> Result<(), SandboxError> {
        let look = async || {
            let mut contents = self.contents(sandbox).await?;
            let given: HashSet<&Path> = files.iter().map(Entry::path).collect();
            contents.files.retain(|file| !given.contains(file.path()));
            Ok(contents)
        };
        self.extra.get_or_try_init(look).await.map(drop)
    }

    /// All that the work has made of the files, with the modes that they are to have on disk, or an error.
    pub async fn read_back(&self, sandbox: &(impl Source + ?Sized)) -> Result<Contents, SandboxError> {
        let Contents { mut files, mut left_out } = self.contents(sandbox).await?;
        if let Some(extra) = self.extra.get() {
            let unasked: HashMap<&Path, &Entry> = extra.files.iter().map(|file| (file.path(), file)).collect();
            let is_work = |file: &&Entry| !unasked.get(file.path()).is_some_and(|first| change::same(first, file));
            let wanted = files.iter().filter(is_work).flat_map(|file| file.path().ancestors());
            let wanted: HashSet<PathBuf> = wanted.map(Into::into).collect();
            files.retain(|file| wanted.contains(file.path()));
            left_out.retain(|path| extra.left_out.binary_search(path).is_err());
        }
        change::settle_modes(&self.files, &mut files);
        Ok(Contents { files, left_out })
    }

    /// Files are listed, and then read. Only if the two agree is a file that is missing known to be deleted.
    async fn contents(&self, sandbox: &(impl Source + ?Sized)) -> Result<Contents, SandboxError> {
        let read = async || {
            let (mut rules, mut sifted, mut folders) = (self.rules.clone(), Sifted::default(), vec![PathBuf::new()]);
            while !folders.is_empty() {
                folders = rules.sift(sandbox.list(&folders).await?, &mut sifted);
            }
            let Sifted { kept, left_out } = sifted.sorted();
            let mut files = sandbox.save(&left_out).await?;
            files.sort_by(|a, b| a.path().cmp(b.path()));
            let outline = |entry: &Entry| (entry.path.clone(), entry.kind);
            match kept.iter().map(outline).eq(files.iter().map(outline)) {
                true => Ok(Contents { files, left_out }),
                false => Err(SandboxError::Broken("the files that were read are not those that were listed".into())),
            }
        };
        for _ in 1..READINGS {
            if let Ok(contents) = read().await {
                return Ok(contents);
            }
        }
        read().await
    }
}

/// The `listed` files of `dir`, with their contents, modes and hard links.
fn read(dir: &Path, listed: Vec<Entry>) -> Result<Vec<Entry>> {
    let too_large = |path: &Path| {
        let limit = format!("{} MiB in {MAX_FILES} files", MAX_BYTES >> 20);
        Error::in_file(
            path,
            format!("takes the copy past its limit of {limit}; name in .gitignore what the work does not need"),
        )
    };
    if listed.len() > MAX_FILES {
        return Err(too_large(dir));
    }
    let mut bytes = 0;
    let read = |mut entry: Entry| {
        let path = dir.join(&entry.path);
        let unreadable =
            |cause| Error::in_file(&path, format!("cannot be read: {cause}; allow that, or name it in .gitignore"));
        let about = path.symlink_metadata().map_err(unreadable)?;
        bytes += if about.is_file() { about.len() } else { 0 };
        entry.bytes = match entry.kind {
            _ if bytes > MAX_BYTES => return Err(too_large(&path)),
            Kind::File => std::fs::read(&path).map_err(unreadable)?,
            Kind::Symlink => path.read_link().map_err(unreadable)?.into_os_string().into_vec(),
            _ => Vec::new(),
        };
        entry.mode = if entry.kind == Kind::Symlink { entry.mode } else { about.mode() & 0o777 };
        entry.inode = (about.is_file() && about.nlink() > 1).then(|| (about.dev(), about.ino()));
        Ok(entry)
    };
    listed.into_iter().map(read).collect()
}
