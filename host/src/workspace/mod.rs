//! A user's own folder: its copy for a sandbox, the work read back from there, and that work applied to the folder.

mod apply;
mod change;
mod environment;
mod guard;
mod history;
mod ignored;
mod journal;
mod new_file;
mod patch;
mod read_back;
mod record;
mod repository;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use guard::serve_if_asked;
pub use ignored::Rules;
pub use journal::recover;
pub use read_back::Contents;
pub use record::{Record, read_files, write_files};

use environment::Environment;
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use harnest_sandbox::{Entry, Kind, Surroundings};
use ignored::Sifted;
use repository::Repository;
use std::collections::HashSet;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tokio::sync::OnceCell;

const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 50_000;

pub struct Workspace {
    /// Canonical.
    pub dir: PathBuf,
    /// What the work starts from, sorted by path.
    pub files: Vec<Entry>,
    pub surroundings: Surroundings,
    /// Why it has no history, as in a clone that has not fetched all of it.
    pub notice: Option<String>,
    /// What lies in the folder and not in the copy.
    left_out: Vec<PathBuf>,
    rules: Rules,
    /// What a new sandbox holds besides `files`, as an image may.
    extra: OnceCell<Contents>,
    _history: Scratch,
}

impl Workspace {
    /// Reads the canonical folder `dir`. `is_embedded` if this machine's programs will run there. Files that are named
    /// as `ours` are left out wherever a run has left them.
    pub fn open(dir: &Path, ours: &[&str], is_embedded: bool) -> Result<Self> {
        crate::git::git(dir, ["--version"])
            .map_err(|cause| Error::Failed(format!("{cause}; --workspace needs git")))?;
        let (mut rules, repository) = (Rules::new(dir)?, Repository::around(dir));
        rules.run_files = ours.iter().map(Into::into).collect();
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
        let history = repository.as_ref().map(|it| history::copy(it, dir, provided, scratch.path())).transpose();
        let notice =
            history.as_ref().err().map(|cause| format!("The work goes without the repository's history: {cause}"));
        let surroundings = environment.map(Environment::into_surroundings).unwrap_or_default();
        let surroundings = Surroundings { history: history.ok().flatten().flatten(), ..surroundings };
        Ok(Self {
            dir: dir.into(),
            files,
            surroundings,
            notice,
            left_out,
            rules,
            extra: OnceCell::new(),
            _history: scratch,
        })
    }

    /// Makes it go on from an earlier run, which started from `before` and got as far as `reached`.
    pub fn go_back(&mut self, before: Vec<Entry>, reached: &mut Vec<Entry>) {
        let left_out: HashSet<&Path> = self.left_out.iter().map(PathBuf::as_path).collect();
        let is_wanted = |file: &Entry| !file.path().ancestors().any(|path| left_out.contains(path));
        self.files = before.into_iter().filter(is_wanted).collect();
        reached.retain(is_wanted);
        self.files.iter().for_each(|file| self.rules.keep(file.path()));
    }
}

/// The `listed` files of `dir`, with their contents, modes, times and hard links.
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
        // Tools such as make go by these.
        entry.modified = (about.mtime(), about.mtime_nsec());
        entry.inode = (about.is_file() && about.nlink() > 1).then(|| (about.dev(), about.ino()));
        Ok(entry)
    };
    listed.into_iter().map(read).collect()
}
