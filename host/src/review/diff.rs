//! Reads a change from git: each file's diff and its text afterwards. A change may have thousands of files, so git is
//! asked about all of them at once.

use super::change::Change;
use super::git::{Repository, feed};
use crate::git::{self, names};
use harnest_base::error::Result;
use harnest_base::files;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

/// Neither colour nor a tool that the repository configures.
const DIFF: [&str; 6] = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--submodule=short"];

pub struct ChangedFile {
    pub path: OsString,
    pub deleted: bool,
    pub diff: String,
    /// After the change, if it is text and not too long. A link is not followed.
    pub text: Option<String>,
    /// `.gitattributes` calls it generated or vendored.
    pub is_marked: bool,
}

/// A file as `git diff --raw` lists it.
struct Entry {
    path: OsString,
    renamed_from: Option<OsString>,
    deleted: bool,
    blob: String,
}

impl Change {
    /// Texts of more than `max_bytes` are not read.
    pub(super) fn files(&self, repository: &Repository, max_bytes: usize) -> Result<Vec<ChangedFile>> {
        let entries = self.entries(repository)?;
        let diff_of = |entry: &Entry, options: &[&str]| {
            self.diff(repository, options, &Vec::from_iter(entry.renamed_from.iter().chain([&entry.path])))
        };
        let mut diffs = split(&String::from_utf8_lossy(&self.diff(repository, &[], &[])?));
        if diffs.len() != entries.len() {
            let one = |entry| Ok(String::from_utf8_lossy(&diff_of(entry, &[])?).into_owned());
            diffs = entries.iter().map(one).collect::<Result<_>>()?;
        }
        let blobs = if self.head.is_some() { blobs(repository, &entries, max_bytes)? } else { HashMap::new() };
        let marked = self.marked(repository, &entries)?;
        let mut changed = Vec::new();
        for (entry, mut diff) in entries.into_iter().zip(diffs) {
            let file = repository.root.join(&entry.path);
            let bytes = match self.head {
                Some(_) => blobs.get(&entry.blob).cloned(),
                None if entry.deleted || file.is_symlink() || !file.is_file() => None,
                None => files::read_bytes(&file, max_bytes as u64).ok(),
            };
            let text = bytes.filter(|bytes| !bytes.contains(&0)).map(|it| String::from_utf8_lossy(&it).into_owned());
            // An attribute can make git call any text binary.
            if text.is_some() && diff.contains("\nBinary files ") {
                let forced = diff_of(&entry, &["--text"])?;
                diff = if forced.contains(&0) { diff } else { String::from_utf8_lossy(&forced).into_owned() };
            }
            let is_marked = marked.contains(&entry.path);
            changed.push(ChangedFile { path: entry.path, deleted: entry.deleted, diff, text, is_marked });
        }
        Ok(changed)
    }

    /// New files of the working tree that git has not been told of, and so are in no diff.
    pub fn untracked(&self, repository: &Repository) -> Result<Vec<OsString>> {
        if self.head.is_some() {
            return Ok(Vec::new());
        }
        let list = git::git(&repository.root, ["ls-files", "--others", "--exclude-standard", "--directory", "-z"])?;
        Ok(names(&list).collect())
    }

    /// A git that reads a commit's attributes from that commit, and not from the working tree.
    fn git(&self, repository: &Repository) -> Command {
        let mut git = repository.git();
        git.envs(self.head.iter().map(|head| ("GIT_ATTR_SOURCE", head)));
        git
    }

    fn diff(&self, repository: &Repository, options: &[&str], paths: &[&OsString]) -> Result<Vec<u8>> {
        let mut git = self.git(repository);
        git.args(DIFF).args(options).args(self.head.as_ref().map(|_| "--ignore-submodules=none"));
        git::output(git.arg(&self.base).args(&self.head).arg("--").args(paths))
    }

    fn entries(&self, repository: &Repository) -> Result<Vec<Entry>> {
        let list = self.diff(repository, &["--raw", "--no-abbrev", "-z"], &[])?;
        let (mut names, mut entries) = (names(&list), Vec::new());
        while let Some(about) = names.next() {
            let about = about.to_string_lossy();
            let [_, _, _, blob, status] = about.split(' ').collect::<Vec<_>>()[..] else { continue };
            let renamed_from = if status.starts_with('R') { names.next() } else { None };
            let deleted = status == "D";
            entries.extend(names.next().map(|path| Entry { path, renamed_from, deleted, blob: blob.into() }));
        }
        Ok(entries)
    }

    fn marked(&self, repository: &Repository, entries: &[Entry]) -> Result<HashSet<OsString>> {
        let paths = Vec::from_iter(entries.iter().flat_map(|entry| entry.path.as_bytes().iter().copied().chain([0])));
        let check = ["check-attr", "--stdin", "-z", "linguist-generated", "linguist-vendored"];
        let list = Vec::from_iter(names(&feed(self.git(repository).args(check), paths)?));
        Ok(list.chunks_exact(3).filter(|it| it[2] == "set" || it[2] == "true").map(|it| it[0].clone()).collect())
    }
}

/// One diff for each file. A file that becomes a link has two parts, under the same heading.
fn split(diff: &str) -> Vec<String> {
    let mut diffs: Vec<String> = Vec::new();
    for line in diff.split_inclusive('\n') {
        match diffs.last_mut() {
            Some(last) if !line.starts_with("diff --git ") || last.starts_with(line) => *last += line,
            _ => diffs.push(line.into()),
        }
    }
    diffs
}

/// By id, the entries' contents of at most `max_bytes`.
fn blobs(repository: &Repository, entries: &[Entry], max_bytes: usize) -> Result<HashMap<String, Vec<u8>>> {
    let ids: String = entries.iter().filter(|entry| !entry.deleted).map(|entry| format!("{}\n", entry.blob)).collect();
    let list = String::from_utf8_lossy(&feed(repository.git().args(["cat-file", "--batch-check"]), ids)?).into_owned();
    let sizes = list.lines().filter_map(|line| line.split_once(" blob "));
    let sizes = sizes.filter_map(|(id, size)| Some((id, size.parse::<usize>().ok()?)));
    let wanted = Vec::from_iter(sizes.filter(|(_, size)| *size <= max_bytes));
    let ids: String = wanted.iter().map(|(id, _)| format!("{id}\n")).collect();
    let all = feed(repository.git().args(["cat-file", "--batch"]), ids)?;
    let mut at = 0;
    let next = |(id, size): (&str, usize)| {
        let start = at + format!("{id} blob {size}\n").len();
        at = start + size + 1;
        Some((id.to_owned(), all.get(start..start + size)?.to_vec()))
    };
    Ok(wanted.into_iter().map_while(next).collect())
}
