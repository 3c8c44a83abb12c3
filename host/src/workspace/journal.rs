//! Takes the steps of an apply so that they can be undone, even by another process.
//!
//! All that is needed is first put in a folder beside the files, the stage: each new file as `new-N`, each file that
//! is to be rewritten as `old-N`, and last the list of steps. Removing that list ends the apply. While it exists, the
//! stage itself shows how far each step has come. If harnest dies, a guard process undoes them, and if that dies too,
//! the next run on the folder does.

use super::apply::Planned;
use super::new_file::{create, write_to_disk};
use harnest_base::error::{Error, Result};
use harnest_sandbox::IGNORE_FILE;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

pub const STAGE: &str = ".harnest-apply";
const STEPS_FILE: &str = "steps.json";

/// Called before each change to the disk. Tests inject their faults there.
pub type Probe<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// Paths are relative to the folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Moves it to `old-N`.
    Remove {
        path: OsString,
    },
    /// Moves `new-N` there.
    Add {
        path: OsString,
    },
    Rewrite {
        path: OsString,
        mode: u32,
        modified: (i64, i64),
    },
    Chmod {
        path: OsString,
        from: u32,
        to: u32,
    },
}

impl Step {
    fn path(&self) -> &Path {
        let (Self::Remove { path } | Self::Add { path } | Self::Rewrite { path, .. } | Self::Chmod { path, .. }) = self;
        Path::new(path)
    }
}

pub struct Journal<'a> {
    dir: &'a Path,
    stage: PathBuf,
    probe: Probe<'a>,
    _lock: File,
}

/// Undoes an apply that was cut off together with its guard. Gives the folder with what that took out, if there was one.
pub fn recover(dir: &Path) -> Result<Option<PathBuf>> {
    match dir.join(STAGE).symlink_metadata() {
        Ok(_) => Journal::lock(dir, &mut || Ok(()))?.recover(),
        Err(_) => Ok(None),
    }
}

impl<'a> Journal<'a> {
    /// Makes the stage if there is none, and waits for any other apply that has it.
    pub fn lock(dir: &'a Path, probe: Probe<'a>) -> Result<Self> {
        let stage = dir.join(STAGE);
        let lock = || loop {
            match DirBuilder::new().mode(0o700).create(&stage) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                _ if stage.is_symlink() || stage.is_file() => return Err(ErrorKind::NotADirectory.into()),
                _ => {}
            }
            // The apply before may remove it at any moment.
            let lock = match File::open(&stage) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                other => other?,
            };
            lock.lock()?;
            if stage.metadata().ok().map(|it| it.ino()) == Some(lock.metadata()?.ino()) {
                return Ok(lock);
            }
        };
        let _lock = lock().map_err(|cause| {
            Error::io(
                dir,
                std::io::Error::new(cause.kind(), format!("is unchanged, as {STAGE} cannot be made: {cause}")),
            )
        })?;
        Ok(Self { dir, stage, probe, _lock })
    }

    /// Whether nothing is left of an earlier apply.
    pub fn is_new(&self) -> bool {
        self.stage.read_dir().is_ok_and(|mut found| found.next().is_none())
    }

    pub fn carry_out(mut self, steps: Vec<Planned>) -> Result<()> {
        let Err(cause) = self.prepare(&steps).and_then(|()| self.take(&steps)) else {
            // The folder is right. A stage that stays is ignored by git, and goes at the next apply.
            let _ = self.clear();
            return Ok(());
        };
        Err(Error::Failed(match self.undo(false) {
            Ok(_) => {
                let _ = self.clear();
                format!("{} is unchanged: {cause}", self.dir.display())
            }
            Err(worse) => format!("{cause}; then {}", self.stuck(worse)),
        }))
    }

    /// For a guard, which comes before anyone can have edited a file.
    pub fn roll_back(mut self) -> Result<()> {
        self.undo(false).map_err(|cause| Error::Failed(self.stuck(cause)))?;
        self.clear().map_err(|cause| Error::io(&self.stage, cause))
    }

    /// Files may have been edited since the apply was cut off, so nothing that this takes out is deleted.
    pub fn recover(mut self) -> Result<Option<PathBuf>> {
        let kept = self.dir.join(format!("{STAGE}-undone-{:08x}", rand::random::<u32>()));
        match self.undo(true) {
            Ok(true) => {
                fs::rename(&self.stage, &kept).map(|()| Some(kept)).map_err(|cause| Error::io(&self.stage, cause))
            }
            Ok(false) => self.clear().map(|()| None).map_err(|cause| Error::io(&self.stage, cause)),
            Err(cause) => Err(Error::Failed(self.stuck(cause))),
        }
    }

    fn stuck(&self, cause: io::Error) -> String {
        let (dir, stage) = (self.dir.display(), self.stage.display());
        format!(
            "an apply to {dir} could not be undone: {cause}. {stage} has the earlier files; mend the cause, and the next run there puts them back"
        )
    }

    fn slot(&self, side: &str, number: usize) -> PathBuf {
        self.stage.join(format!("{side}-{number}"))
    }

    fn prepare(&mut self, steps: &[Planned]) -> io::Result<()> {
        (self.probe)()?;
        fs::write(self.stage.join(IGNORE_FILE), "*\n")?;
        for (number, (step, content)) in steps.iter().enumerate() {
            (self.probe)()?;
            let prepared = match (step, content) {
                (Step::Add { .. }, Some((file, owner))) => create(&self.slot("new", number), file, *owner),
                (Step::Rewrite { path, .. }, _) => {
                    fs::read(self.dir.join(path)).and_then(|old| write_to_disk(&self.slot("old", number), &old))
                }
                _ => Ok(()),
            };
            prepared.map_err(about(step.path()))?;
        }
        let list = serde_json::to_vec(&Vec::from_iter(steps.iter().map(|(step, _)| step)))?;
        let draft = self.slot("new", steps.len());
        write_to_disk(&draft, &list)?;
        self.rename(&draft, &self.stage.join(STEPS_FILE))?;
        File::open(&self.stage)?.sync_all()
    }

    fn take(&mut self, steps: &[Planned]) -> io::Result<()> {
        for (number, (step, content)) in steps.iter().enumerate() {
            let path = self.dir.join(step.path());
            let taken = match (step, content) {
                (Step::Remove { .. }, _) => self.rename(&path, &self.slot("old", number)),
                (Step::Add { .. }, _) => self.rename(&self.slot("new", number), &path),
                (Step::Rewrite { mode, .. }, Some((file, _))) => self.overwrite(&path, &file.bytes, *mode).map(drop),
                (Step::Rewrite { .. }, None) => Err(ErrorKind::InvalidInput.into()),
                (Step::Chmod { to, .. }, _) => self.set_mode(&path, *to),
            };
            taken.map_err(about(step.path()))?;
        }
        (self.probe)()?;
        fs::remove_file(self.stage.join(STEPS_FILE))
    }

    /// False if no apply was under way. It can be cut off and run again. `keeps` saves what it overwrites.
    fn undo(&mut self, keeps: bool) -> io::Result<bool> {
        let steps: Vec<Step> = match fs::read(self.stage.join(STEPS_FILE)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(false),
            list => serde_json::from_slice(&list?)?,
        };
        for (number, step) in steps.iter().enumerate().rev() {
            self.undo_step(step, number, keeps).map_err(about(step.path()))?;
        }
        (self.probe)()?;
        fs::remove_file(self.stage.join(STEPS_FILE)).map(|()| true)
    }

    fn undo_step(&mut self, step: &Step, number: usize, keeps: bool) -> io::Result<()> {
        let (path, old, new) = (self.dir.join(step.path()), self.slot("old", number), self.slot("new", number));
        // A stage may have come with a download, and must lead nowhere else.
        let is_plain = step.path().components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        let is_inside = is_plain && step.path().ancestors().skip(1).all(|it| !self.dir.join(it).is_symlink());
        let found = path.symlink_metadata().ok().filter(|_| is_inside);
        let is_there = |slot: &Path| slot.symlink_metadata().is_ok();
        match *step {
            Step::Remove { .. } if is_there(&old) && is_inside => self.rename(&old, &path),
            Step::Remove { .. } if is_there(&old) => Err(io::Error::other("it lies outside the folder")),
            Step::Add { .. } if !is_there(&new) && found.is_some() => self.rename(&path, &new),
            Step::Rewrite { mode, modified, .. }
                if found.as_ref().is_some_and(Metadata::is_file) && !old.is_symlink() =>
            {
                let (now, first) = (fs::read(&path)?, fs::read(&old)?);
                if now != first {
                    if keeps && !is_there(&new) {
                        write_to_disk(&new, &now)?;
                    }
                    let time = Duration::new(modified.0.max(0) as u64, modified.1.clamp(0, 999_999_999) as u32);
                    // Only a file's owner may set its time.
                    let _ = self.overwrite(&path, &first, mode)?.set_modified(SystemTime::UNIX_EPOCH + time);
                }
                self.set_mode(&path, mode)
            }
            Step::Chmod { from, to, .. } if found.is_some_and(|it| !it.is_symlink() && it.mode() & 0o7777 == to) => {
                self.set_mode(&path, from)
            }
            _ => Ok(()),
        }
    }

    /// Removes the stage, and in it only what we put there. A folder that has gained a file meanwhile stays.
    pub fn clear(&mut self) -> io::Result<()> {
        let Ok(found) = self.stage.read_dir() else { return Ok(()) };
        for found in found {
            let (found, is_ours) = (found?, |name: &[u8]| name.starts_with(b"old-") || name.starts_with(b"new-"));
            if is_ours(found.file_name().as_bytes()) {
                (self.probe)()?;
                if found.file_type()?.is_dir() { fs::remove_dir(found.path()) } else { fs::remove_file(found.path()) }?;
            }
        }
        let _ = fs::remove_file(self.stage.join(IGNORE_FILE));
        fs::remove_dir(&self.stage)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        (self.probe)()?;
        if to.symlink_metadata().is_ok() { Err(ErrorKind::AlreadyExists.into()) } else { fs::rename(from, to) }
    }

    /// The file keeps `mode`, though it may be read-only, and though a write clears its setuid bit.
    fn overwrite(&mut self, path: &Path, bytes: &[u8], mode: u32) -> io::Result<File> {
        self.set_mode(path, mode | 0o200)?;
        (self.probe)()?;
        let mut file = File::options().write(true).open(path)?;
        // Cut to length afterwards, so that on a full disk the old bytes still have their room.
        file.write_all(bytes)?;
        (self.probe)()?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()?;
        self.set_mode(path, mode).map(|()| file)
    }

    fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        if path.metadata()?.mode() & 0o7777 == mode {
            return Ok(());
        }
        (self.probe)()?;
        fs::set_permissions(path, Permissions::from_mode(mode))
    }
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(format!("{}: {cause}", path.display()))
}
