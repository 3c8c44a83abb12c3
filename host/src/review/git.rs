//! Asks git what changed: in the working tree, between two commits, or in a push.

use crate::git::{git, names};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Neither colour nor a tool that the repository configures.
const DIFF: [&str; 6] = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--submodule=short"];

pub struct Repository {
    pub root: PathBuf,
}

/// From one commit to another, or to the working tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    base: String,
    pub head: Option<String>,
}

pub struct ChangedFile {
    pub path: OsString,
    renamed_from: Option<OsString>,
    pub deleted: bool,
}

fn path_of(line: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)))
}

impl Repository {
    /// The one that the current folder is in.
    pub fn here() -> Result<Self> {
        let root = git(Path::new("."), ["rev-parse", "--show-toplevel"])
            .map_err(|cause| Error::Input(format!("run `harnest review` in a git working tree ({cause})")))?;
        Ok(Self { root: path_of(&root).into() })
    }

    fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&git(&self.root, args)?).trim_end().into())
    }

    fn commit(&self, name: &str) -> Result<String> {
        self.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]).map_err(
            |_| {
                Error::Input(format!(
                    "git knows no commit `{name}`; name a branch, a commit, or a range such as main..HEAD"
                ))
            },
        )
    }

    /// Where two commits parted; with no history in common, the empty tree.
    fn fork(&self, a: &str, b: &str) -> Result<String> {
        self.text(&["merge-base", a, b]).or_else(|_| self.empty_tree())
    }

    fn empty_tree(&self) -> Result<String> {
        self.text(&["hash-object", "-t", "tree", "--stdin"])
    }

    /// With no `revisions`, what is not committed. `A` is all since we parted from it, and `A..B` all that B adds to A.
    pub fn change(&self, revisions: Option<&str>) -> Result<Change> {
        let commit = |name: &str| self.commit(if name.is_empty() { "HEAD" } else { name });
        let Some(revisions) = revisions else {
            return Ok(Change { base: commit("").or_else(|_| self.empty_tree())?, head: None });
        };
        Ok(match revisions.split_once("...").or(revisions.split_once("..")) {
            Some((base, head)) => {
                Change { base: self.fork(&commit(base)?, &commit(head)?)?, head: Some(commit(head)?) }
            }
            None => Change { base: self.fork(&commit(revisions)?, &commit("")?)?, head: None },
        })
    }

    /// What a push would send, from the lines that git gives its pre-push hook.
    pub fn pushed(&self, lines: &str) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            // A local name such as `HEAD@{1 day ago}` may hold spaces.
            let [remote, _, local, _, ..] = line.split(' ').rev().collect::<Vec<_>>()[..] else {
                return Err(Error::Input(format!(
                    "--pre-push reads what git gives that hook, and `{line}` is not that"
                )));
            };
            // A deletion, or a tag of something else than a commit.
            let Ok(head) = self.commit(local) else { continue };
            let base = match self.commit(remote) {
                Ok(remote) => self.fork(&remote, &head)?,
                Err(_) => match self.text(&["rev-list", "--boundary", &head, "--not", "--remotes"])? {
                    unsent if unsent.is_empty() => continue,
                    unsent => match unsent.lines().find_map(|line| line.strip_prefix('-')) {
                        Some(sent) => sent.into(),
                        None => self.empty_tree()?,
                    },
                },
            };
            let change = Change { base, head: Some(head) };
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        Ok(changes)
    }

    fn diff_of(&self, change: &Change, options: &[&str], paths: &[&OsString]) -> Result<Vec<u8>> {
        let words =
            DIFF.iter().chain(options).copied().chain([&*change.base]).chain(change.head.as_deref()).chain(["--"]);
        git(&self.root, words.map(OsStr::new).chain(paths.iter().map(OsStr::new)))
    }

    pub fn files(&self, change: &Change) -> Result<Vec<ChangedFile>> {
        let list = self.diff_of(change, &["--name-status", "-z"], &[])?;
        let (mut names, mut files) = (names(&list), Vec::new());
        while let Some(status) = names.next() {
            let renamed_from = if status.as_bytes().starts_with(b"R") { names.next() } else { None };
            files.extend(names.next().map(|path| ChangedFile { path, renamed_from, deleted: status == "D" }));
        }
        Ok(files)
    }

    /// New files of the working tree that git has not been told of, and so are in no diff.
    pub fn untracked(&self, change: &Change) -> Result<Vec<OsString>> {
        match change.head {
            Some(_) => Ok(Vec::new()),
            None => {
                Ok(names(&git(&self.root, ["ls-files", "--others", "--exclude-standard", "--directory", "-z"])?)
                    .collect())
            }
        }
    }

    pub fn diff(&self, change: &Change, file: &ChangedFile) -> Result<String> {
        let paths: Vec<_> = file.renamed_from.iter().chain([&file.path]).collect();
        Ok(String::from_utf8_lossy(&self.diff_of(change, &[], &paths)?).into_owned())
    }

    /// A file after the change, if it is text of at most `max_bytes`. A link is not followed.
    pub fn contents(&self, change: &Change, file: &ChangedFile, max_bytes: usize) -> Option<String> {
        let path = self.root.join(&file.path);
        let bytes = match &change.head {
            Some(head) => {
                let mut name = OsString::from(format!("{head}:"));
                name.push(&file.path);
                git(&self.root, [OsStr::new("cat-file"), OsStr::new("blob"), &name]).ok()?
            }
            None if path.symlink_metadata().ok()?.is_file() => files::read_bytes(&path, max_bytes as u64).ok()?,
            None => return None,
        };
        (bytes.len() <= max_bytes && !bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn hook_file(&self) -> Result<PathBuf> {
        Ok(self.root.join(path_of(&git(&self.root, ["rev-parse", "--git-path", "hooks/pre-push"])?)))
    }
}
