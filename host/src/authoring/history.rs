//! Reads a repository's commits, and never writes to it.

use super::message::People;
use super::paths::{Role, Runners};
use super::reason::Reason;
use crate::git;
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How far back a history is read.
const MAX_COMMITS: usize = 50_000;
const MAX_CHANGED_FILES: usize = 2_000;
const MAX_PATCH_BYTES: usize = 16 << 20;
/// The mode of a submodule in a tree.
const SUBMODULE: &str = "160000";
/// Makes git name methods too above a change, and not only what starts a line.
const FUNCTIONS: &str =
    "diff.default.xfuncname=^[ \t]*(([a-z()]+ )*(def|fn|func|function|sub) .*)$\n^[A-Za-z_].*[({].*$";

pub struct Repository {
    dir: PathBuf,
    is_shallow: bool,
    /// Holds the clone of one that was named by its URL.
    _clone: Option<Scratch>,
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub message: String,
    files: Vec<(PathBuf, Role)>,
    changes_submodule: bool,
}

/// A commit's change, in two patches.
pub struct Change {
    pub tests: Vec<u8>,
    pub solution: Vec<u8>,
    /// The change to its code, without context.
    pub outline: String,
}

impl Commit {
    pub fn files_that_are(&self, wanted: &[Role]) -> Vec<&PathBuf> {
        self.files.iter().filter(|(_, role)| wanted.contains(role)).map(|(path, _)| path).collect()
    }

    pub fn short_id(&self) -> &str {
        &self.id[..8]
    }
}

impl Repository {
    /// `source` is a folder or a URL.
    pub fn open(source: &Path) -> Result<Self> {
        let is_url = source.to_str().is_some_and(crate::task::is_url);
        let clone = is_url.then(Scratch::new).transpose().map_err(|cause| Error::Failed(cause.to_string()))?;
        let dir = clone.as_ref().map_or(source, Scratch::path).to_owned();
        if is_url {
            let words = ["clone", "--quiet", "--bare", "--single-branch", "--"].map(OsStr::new);
            let cloned = git::output(git::command(Path::new(".")).args(words).arg(source).arg(&dir));
            cloned.map_err(|cause| Error::Input(format!("the repository cannot be cloned. {cause}")))?;
        } else if !dir.is_dir() {
            return Err(Error::in_file(source, "is not a folder; name a git repository, by its folder or its URL"));
        }
        let mut repository = Self { dir, is_shallow: false, _clone: clone };
        let ask = |question| repository.text(["rev-parse", question]);
        let up = ask("--show-cdup").map_err(|cause| Error::in_file(source, format!("cannot be read. {cause}")))?;
        if !up.is_empty() {
            let problem = format!("is a folder inside a repository; name its top, {}", source.join(up).display());
            return Err(Error::in_file(source, format!("{problem}, and start --test with `cd FOLDER &&`")));
        }
        if repository.text(["rev-parse", "--verify", "HEAD"]).is_err() {
            return Err(Error::in_file(source, "has no commits yet"));
        }
        // Git would fetch each old file into it, one at a time.
        if repository.text(["config", "--get-regexp", r"^remote\..*\.promisor$"]).is_ok() {
            return Err(Error::in_file(source, "is a partial clone, which lacks old files; name a full one, or a URL"));
        }
        repository.is_shallow = ask("--is-shallow-repository")? == "true";
        Ok(repository)
    }

    fn git(&self) -> Command {
        let mut git = git::command(&self.dir);
        git.args(["--no-replace-objects", "--no-optional-locks"]);
        git
    }

    fn text<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        Ok(String::from_utf8_lossy(&git::output(self.git().args(args))?).trim().into())
    }

    /// Those that lead to HEAD, the newest first, and the people in them.
    pub fn commits(&self, runners: &Runners) -> Result<(Vec<Commit>, People)> {
        let flags = "log -z --raw --no-abbrev --no-renames --no-color --no-notes --no-show-signature --date-order \
                     --ignore-submodules=none --encoding=UTF-8";
        let mut log = self.git();
        log.args(flags.split(' ')).arg(format!("--max-count={MAX_COMMITS}"));
        let log = git::output(log.args(["--format=%H %P%x00%an%x00%ae%x00%cn%x00%B", "HEAD", "--"]))?;
        let (mut commits, mut people) = (Vec::<Commit>::new(), People::default());
        let mut fields = log.split(|byte| *byte == 0);
        while let Some(first) = fields.next().map(String::from_utf8_lossy) {
            let mut next = || fields.next().unwrap_or_default();
            if let (Some(modes), Some(commit)) = (first.trim().strip_prefix(':'), commits.last_mut()) {
                commit.changes_submodule |= modes.split(' ').take(2).any(|mode| mode == SUBMODULE);
                let path = Path::new(OsStr::from_bytes(next()));
                commit.files.push((path.into(), runners.role(path)));
            } else if let [id, parents @ ..] = &Vec::from_iter(first.split_whitespace().map(String::from))[..] {
                let [author, address, committer, message] = [(); 4].map(|()| String::from_utf8_lossy(next()));
                people.add(&author, &address);
                people.add(&committer, "");
                people.add_from(&message);
                let (id, parents, message) = (id.clone(), parents.to_vec(), message.into());
                commits.push(Commit { id, parents, message, files: Vec::new(), changes_submodule: false });
            }
        }
        Ok((commits, people))
    }

    /// Why a commit can give no task, where that shows without running anything.
    pub fn objection(&self, commit: &Commit) -> Option<Reason> {
        let lacks = |role| commit.files_that_are(&[role]).is_empty();
        let objections = [
            (commit.parents.len() > 1, Reason::Merge),
            (commit.parents.is_empty(), if self.is_shallow { Reason::Shallow } else { Reason::FirstCommit }),
            (commit.changes_submodule, Reason::Submodule),
            (lacks(Role::Test), Reason::NoTestChanged),
            (lacks(Role::Code), Reason::NoCodeChanged),
            (commit.files.len() > MAX_CHANGED_FILES, Reason::TooLarge),
        ];
        objections.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    /// For a commit with no objection. None if it is too large. A renamed file is one that goes and one that comes, so
    /// that it may pass from the code to the tests.
    pub fn change(&self, commit: &Commit) -> Result<Option<Change>> {
        let diff = |form: &str, roles: &[Role]| {
            let mut git = self.git();
            git.args(["-c", FUNCTIONS, "diff-tree", "-r", "-p", "--no-renames", form, &commit.parents[0], &commit.id]);
            git::output(git.arg("--").args(commit.files_that_are(roles)))
        };
        let (tests, solution) = (diff("--binary", &[Role::Test])?, diff("--binary", &[Role::Code, Role::Document])?);
        let outline = String::from_utf8_lossy(&diff("--unified=0", &[Role::Code])?).into();
        Ok((tests.len() + solution.len() <= MAX_PATCH_BYTES).then_some(Change { tests, solution, outline }))
    }

    /// The id of each commit's tree, or None for a commit that is not here.
    pub fn trees<'a>(&self, commits: impl IntoIterator<Item = &'a str>) -> Result<Vec<Option<String>>> {
        let asked = lines(commits.into_iter().map(|commit| format!("{commit}^{{tree}}")))?;
        let found = git::output(self.git().args(["cat-file", "--batch-check=%(objectname)"]).stdin(asked))?;
        Ok(String::from_utf8_lossy(&found).lines().map(|line| (!line.contains(' ')).then(|| line.into())).collect())
    }

    /// The newest of some commits that are here.
    pub fn newest<'a>(&self, commits: impl IntoIterator<Item = &'a str>) -> Result<String> {
        let asked = lines(commits.into_iter().map(String::from))?;
        let sorted = git::output(self.git().args(["rev-list", "--max-count=1", "--stdin"]).stdin(asked))?;
        Ok(String::from_utf8_lossy(&sorted).trim().into())
    }

    /// Writes these trees with all their files to `pack`. It holds no commit, and so no message and no name.
    pub fn pack(&self, trees: &[&str], pack: &Path) -> Result<()> {
        let file = pack.parent().map(std::fs::create_dir_all).transpose().and_then(|_| std::fs::File::create(pack));
        let mut git = self.git();
        git.args(["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"]);
        git.stdin(lines(trees.iter().map(|tree| tree.to_string()))?);
        git::output(git.stdout(file.map_err(|cause| Error::io(pack, cause))?)).map(drop)
    }

    /// Refuses a folder for tasks that is the repository's own, or git's.
    pub fn check_out(&self, out: &Path) -> Result<()> {
        let whole = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.into());
        if whole(out) == whole(&self.dir) || whole(out).starts_with(whole(&self.dir).join(".git")) {
            return Err(Error::in_file(out, "is the repository itself; give --out a folder of its own, such as tasks"));
        }
        Ok(())
    }

    /// Whether HEAD has a submodule.
    pub fn has_submodules(&self) -> bool {
        self.text(["cat-file", "-e", "HEAD:.gitmodules"]).is_ok()
    }
}

/// As a command's input.
fn lines(lines: impl Iterator<Item = String>) -> Result<std::fs::File> {
    let write = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(lines.map(|line| line + "\n").collect::<String>().as_bytes())?;
        file.rewind().map(|()| file)
    };
    write().map_err(|cause| Error::io(&std::env::temp_dir(), cause))
}
