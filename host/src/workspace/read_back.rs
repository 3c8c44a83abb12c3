//! Reads the work back from a sandbox: whole or not at all, and without what git would ignore.

use super::change::{same, settle_modes};
use super::ignored::{Rules, Sifted};
use super::{MAX_FILES, Workspace};
use async_trait::async_trait;
use harnest_sandbox::{Entry, Kind, Sandbox, SandboxError};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// A process that the work left running may change the files between their listing and their reading.
const READINGS: u32 = 3;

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
    /// Looks at a new sandbox that holds `files`. It fails where the work could not be read back.
    pub async fn enter(&self, sandbox: &(impl Source + ?Sized), files: &[Entry]) -> Result<(), SandboxError> {
        let look = async || {
            let mut contents = contents(sandbox, &self.rules).await?;
            let given: HashSet<&Path> = files.iter().map(Entry::path).collect();
            contents.files.retain(|file| !given.contains(file.path()));
            Ok(contents)
        };
        self.extra.get_or_try_init(look).await.map(drop)
    }

    /// All that the work has made of the files, with the modes that they are to have on disk, or an error.
    pub async fn read_back(&self, sandbox: &(impl Source + ?Sized)) -> Result<Contents, SandboxError> {
        let mut contents = contents(sandbox, &self.rules).await?;
        let moved = self.moved_out_of_sight(sandbox, &contents).await?;
        if !moved.is_empty() {
            let mut rules = self.rules.clone();
            moved.iter().for_each(|path| rules.keep(path));
            contents = self::contents(sandbox, &rules).await?;
        }
        let Contents { mut files, mut left_out } = contents;
        let extra = self.extra.get().into_iter();
        let unasked: HashMap<&Path, &Entry> =
            extra.clone().flat_map(|it| &it.files).map(|it| (it.path(), it)).collect();
        let given: HashSet<&Path> = self.files.iter().map(Entry::path).collect();
        let holds_ignored: HashSet<&Path> = left_out.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        // A new folder for ignored files alone, such as a cache, is no work either.
        let is_work = |file: &&Entry| match unasked.get(file.path()) {
            Some(first) => !same(first, file),
            None => given.contains(file.path()) || !holds_ignored.contains(file.path()),
        };
        let wanted = files.iter().filter(is_work).flat_map(|file| file.path().ancestors());
        let wanted: HashSet<PathBuf> = wanted.map(Into::into).collect();
        files.retain(|file| wanted.contains(file.path()));
        left_out.retain(|path| extra.clone().all(|extra| extra.left_out.binary_search(path).is_err()));
        settle_modes(&self.files, &mut files);
        Ok(Contents { files, left_out })
    }

    /// The ignored files that the work seems to have moved there. Left behind, they would be lost.
    ///
    /// Outside an ignored folder, that is one named after a file that is gone, as `notes.bak` is after `notes.txt`.
    /// Inside one, it has that file's very name and content.
    async fn moved_out_of_sight(
        &self,
        sandbox: &(impl Source + ?Sized),
        now: &Contents,
    ) -> Result<Vec<PathBuf>, SandboxError> {
        let is_there = |file: &&Entry| now.files.binary_search_by(|it| it.path().cmp(file.path())).is_ok();
        let texts: HashSet<&[u8]> = now.files.iter().map(|file| &file.bytes[..]).filter(|it| !it.is_empty()).collect();
        let gone =
            self.files.iter().filter(|it| it.kind == Kind::File && !is_there(it) && !texts.contains(&it.bytes[..]));
        let gone = Vec::from_iter(gone);
        let ignored: HashSet<&Path> =
            now.left_out.iter().map(PathBuf::as_path).filter(|it| !self.rules.bars(it)).collect();
        if gone.is_empty() || ignored.is_empty() {
            return Ok(Vec::new());
        }
        let names: HashSet<_> = gone.iter().map(|file| file.path().file_name()).collect();
        let stems: HashSet<_> = gone.iter().map(|file| file.path().file_prefix()).collect();
        let parents: HashSet<&Path> = ignored.iter().filter_map(|path| path.parent()).collect();
        let mut level = sandbox.list(&Vec::from_iter(parents.into_iter().map(Into::into))).await?;
        level.retain(|entry| ignored.contains(entry.path()));
        let named = |level: &[Entry], is_named: &dyn Fn(&Path) -> bool| -> Vec<PathBuf> {
            level.iter().filter(|it| it.kind == Kind::File && is_named(it.path())).map(|it| it.path().into()).collect()
        };
        let mut moved = named(&level, &|path| stems.contains(&path.file_prefix()));
        let (mut rules, mut namesakes, mut seen) = (self.rules.clone(), HashSet::new(), 0);
        while seen < MAX_FILES && level.iter().any(|entry| entry.kind == Kind::Folder) {
            let folders = level.iter().filter(|entry| entry.kind == Kind::Folder && !rules.bars(entry.path()));
            level = sandbox.list(&Vec::from_iter(folders.map(|folder| folder.path().into()))).await?;
            namesakes.extend(named(&level, &|path| names.contains(&path.file_name())));
            seen += level.len();
        }
        if !namesakes.is_empty() {
            namesakes.iter().for_each(|path| rules.keep(path));
            let lost: HashSet<_> = gone.iter().map(|file| (file.path().file_name(), &file.bytes)).collect();
            let files = contents(sandbox, &rules).await?.files.into_iter();
            let is_moved =
                |it: &Entry| namesakes.contains(it.path()) && lost.contains(&(it.path().file_name(), &it.bytes));
            moved.extend(files.filter(is_moved).map(|file| file.path.into()));
        }
        Ok(moved)
    }
}

/// Files are listed, and then read. Only if the two agree is a file that is missing known to be deleted.
async fn contents(sandbox: &(impl Source + ?Sized), rules: &Rules) -> Result<Contents, SandboxError> {
    let read = async || {
        let (mut rules, mut sifted, mut folders) = (rules.clone(), Sifted::default(), vec![PathBuf::new()]);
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
