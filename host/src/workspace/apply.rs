//! Applies a change to the user's folder, all or nothing. This file decides the steps, and `journal` takes them.

use super::change::{Change, Edit};
use super::guard::Guard;
use super::journal::{Journal, Probe, Step};
use super::new_file::Owner;
use harnest_base::error::{Error, Result};
use harnest_sandbox::{Entry, Kind};
use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// False if the folder was that way already.
pub fn apply(change: &Change, dir: &Path) -> Result<bool> {
    let _guard = Guard::start(dir)
        .map_err(|cause| Error::io(dir, std::io::Error::new(cause.kind(), format!("is unchanged: {cause}"))))?;
    apply_with(change, dir, &mut || Ok(()))
}

pub(super) fn apply_with(change: &Change, dir: &Path, probe: Probe) -> Result<bool> {
    let mut journal = Journal::lock(dir, probe)?;
    if !journal.is_new() {
        return Err(Error::at(dir, "another apply to it was cut off just now; run this command again"));
    }
    match Planner::new(change, dir).plan() {
        Ok(steps) if !steps.is_empty() => journal.carry_out(steps).map(|()| true),
        planned => {
            let _ = journal.clear();
            planned.map(|_| false).map_err(|cause| Error::Failed(format!("{} is unchanged: {cause}", dir.display())))
        }
    }
}

/// A step, with the file that it puts in place and who is to own that.
pub(super) type Planned<'a> = (Step, Option<(&'a Entry, Owner)>);

struct Planner<'a> {
    change: &'a Change,
    dir: &'a Path,
    /// The names that the copy had for each file with hard links.
    links: HashMap<(u64, u64), Vec<&'a Path>>,
    removed: HashSet<&'a Path>,
    /// The folders to be made, with their owners.
    made: HashMap<&'a Path, Owner>,
    /// In the order in which they are taken.
    removals: Vec<Planned<'a>>,
    writes: Vec<Planned<'a>>,
    modes: Vec<Planned<'a>>,
}

fn conflict(path: &Path, what: &str) -> io::Error {
    io::Error::other(format!("{} {what}", path.display()))
}

/// `on_disk` with the bits that the work set or cleared, so that a change of the user's since then stays.
fn new_mode(on_disk: &Metadata, old: &Entry, new: &Entry) -> u32 {
    on_disk.mode() & 0o7777 & !(old.mode & !new.mode) | (new.mode & !old.mode)
}

impl<'a> Planner<'a> {
    fn new(change: &'a Change, dir: &'a Path) -> Self {
        let mut links = HashMap::<_, Vec<_>>::new();
        for path in change.before.keys() {
            if let Some(about) = dir.join(path).symlink_metadata().ok().filter(|it| it.is_file() && it.nlink() > 1) {
                links.entry((about.dev(), about.ino())).or_default().push(path.as_path());
            }
        }
        let (removed, made, removals, writes, modes) = Default::default();
        Self { change, dir, links, removed, made, removals, writes, modes }
    }

    fn plan(mut self) -> io::Result<Vec<Planned<'a>>> {
        let mut additions = Vec::new();
        for edit in self.change.edits().into_iter().rev() {
            let named = |cause: io::Error| match cause.raw_os_error() {
                Some(_) => conflict(edit.path, &format!("cannot be read: {cause}")),
                None => cause,
            };
            additions.extend(self.clear(&edit).map_err(named)?);
        }
        for (file, replaced) in additions.into_iter().rev() {
            self.add(file, replaced)?;
        }
        Ok([self.removals, self.writes, self.modes].concat())
    }

    /// What is at `path`. Nothing is ever reached through a link.
    fn found(&self, path: &Path) -> io::Result<Option<Metadata>> {
        if let Some(parent) = path.parent()
            && !self.found(parent)?.is_some_and(|about| about.is_dir())
        {
            return Ok(None);
        }
        match self.dir.join(path).symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    fn holds(&self, path: &Path, found: Option<&Metadata>, entry: Option<&Entry>) -> io::Result<bool> {
        let Some((found, entry)) = found.zip(entry) else { return Ok(found.is_none() && entry.is_none()) };
        let path = self.dir.join(path);
        Ok(match entry.kind {
            Kind::File => found.is_file() && found.len() == entry.bytes.len() as u64 && fs::read(path)? == entry.bytes,
            Kind::Symlink => found.is_symlink() && path.read_link()?.as_os_str().as_bytes() == entry.bytes,
            Kind::Folder => found.is_dir(),
            Kind::Fifo => false,
        })
    }

    /// Plans all of an edit but what it adds, which it returns with what that replaces. Contents come before their folder.
    fn clear(&mut self, &Edit { path, old, new }: &Edit<'a>) -> io::Result<Option<(&'a Entry, Option<Metadata>)>> {
        let found = self.found(path)?;
        let is_done = self.holds(path, found.as_ref(), new)?;
        if !is_done && !self.holds(path, found.as_ref(), old)? {
            let what =
                if old.is_none() { "is there already, and the work never saw it" } else { "was edited meanwhile" };
            return Err(conflict(path, what));
        }
        let Some(found) = found else { return Ok(new.map(|new| (new, None))) };
        let from = found.mode() & 0o7777;
        match old.zip(new).filter(|(old, new)| old.kind == new.kind && new.kind != Kind::Symlink) {
            Some((old, new)) if self.can_stay(&found, new) => {
                if !is_done {
                    let modified = (found.mtime(), found.mtime_nsec());
                    let step = Step::Rewrite { path: path.into(), mode: from, modified };
                    self.writes.push((step, Some((new, Owner::default()))));
                }
                let to = new_mode(&found, old, new);
                self.modes.extend((to != from).then(|| (Step::Chmod { path: path.into(), from, to }, None)));
                return Ok(None);
            }
            None if is_done => return Ok(None),
            _ => {}
        }
        if found.is_dir() {
            let mut names = self.dir.join(path).read_dir()?.map(|inside| inside.map(|it| path.join(it.file_name())));
            match names.find(|name| !name.as_ref().is_ok_and(|name| self.removed.contains(&**name))).transpose()? {
                Some(name) if new.is_some() => return Err(conflict(&name, "is in the way, and the work never saw it")),
                // The folder stays, for what the work never saw.
                Some(_) => return Ok(None),
                None => {}
            }
        }
        self.removed.insert(path);
        self.removals.push((Step::Remove { path: path.into() }, None));
        Ok(new.map(|new| (new, Some(found))))
    }

    /// A file is written in place, so that it keeps its owner, links and attributes. That would also change its other
    /// names, so the work must have left those the same.
    fn can_stay(&self, found: &Metadata, new: &Entry) -> bool {
        let names = self.links.get(&(found.dev(), found.ino())).into_iter().flatten();
        let mut others = names.filter_map(|name| self.change.after.get(*name)).filter(|it| it.kind == Kind::File);
        others.all(|other| super::change::same(other, new))
    }

    fn add(&mut self, file: &'a Entry, replaced: Option<Metadata>) -> io::Result<()> {
        let (path, parent) = (file.path(), file.path().parent().unwrap_or(Path::new("")));
        let inherited = match self.made.get(parent) {
            Some(owner) => *owner,
            None => match self.found(parent)?.filter(Metadata::is_dir) {
                Some(folder) => Owner::of_new_file_in(&folder),
                None => return Err(conflict(parent, "was removed meanwhile")),
            },
        };
        self.made.extend((file.kind == Kind::Folder).then_some((path, inherited)));
        let owner = replaced.filter(|_| file.kind != Kind::Folder).map_or(inherited, |old| Owner::of(&old));
        self.writes.push((Step::Add { path: path.into() }, Some((file, owner))));
        Ok(())
    }
}
