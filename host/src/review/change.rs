//! What is to be reviewed: some commits or the working tree, and the base that they are compared with.

use super::git::{Repository, feed};
use harnest_base::error::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

/// From a commit or a tree to a commit, or to the working tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub(super) base: String,
    pub head: Option<String>,
}

/// Commits, each with its parents.
pub(super) type Commits = BTreeMap<String, Vec<String>>;

/// The commits that lead to `tips` and to none of `known`.
pub(super) fn commits(mut git: Command, tips: &[String], known: &[String]) -> Result<Commits> {
    let lines = tips.iter().map(|tip| format!("{tip}\n")).chain(known.iter().map(|commit| format!("^{commit}\n")));
    let list = feed(git.args(["rev-list", "--parents", "--stdin"]), lines.collect::<String>())?;
    let entry = |line: &str| {
        let mut ids = line.split(' ').map(String::from);
        Some((ids.next()?, ids.collect()))
    };
    Ok(String::from_utf8_lossy(&list).lines().filter_map(entry).collect())
}

impl Change {
    /// With no `revisions`, what is not committed. `A` is all since we parted from it, and `A..B` all that B adds to A.
    pub fn named(repository: &Repository, revisions: Option<&str>) -> Result<Self> {
        let commit = |name: &str| repository.commit(if name.is_empty() { "HEAD" } else { name });
        // During a merge, the working tree holds the other side's commits too.
        let checked_out = Vec::from_iter(["HEAD", "MERGE_HEAD"].into_iter().filter_map(|name| commit(name).ok()));
        let (tips, known, head) = match revisions.map(|name| (name, name.split_once("...").or(name.split_once("..")))) {
            None => (checked_out.clone(), checked_out, None),
            Some((_, Some((base, head)))) => (vec![commit(head)?], vec![commit(base)?], Some(commit(head)?)),
            Some((base, None)) => {
                let (mut known, here) = (vec![commit(base)?], commit("HEAD")?);
                // A local `main` often lags behind the one that this branch was rebased on. An upstream that has this
                // very branch would leave nothing to review.
                let lacks_ours = |it: &String| repository.text(&["merge-base", "--is-ancestor", &here, it]).is_err();
                known.extend(commit(&format!("{base}@{{upstream}}")).ok().filter(lacks_ours));
                (checked_out, known, None)
            }
        };
        Ok(Self { base: base(repository, &tips, &commits(repository.git(), &tips, &known)?)?, head })
    }
}

/// What `tips` would hold without the work of the `new` commits. Where those build on several lines of history, no one
/// commit has all that is not theirs, so the base is git's own merge of those lines.
pub(super) fn base(repository: &Repository, tips: &[String], new: &Commits) -> Result<String> {
    let old = BTreeSet::from_iter(new.values().flatten().chain(tips).filter(|commit| !new.contains_key(*commit)));
    if old.is_empty() {
        return repository.text(&["hash-object", "-t", "tree", "--stdin"]);
    }
    let args = ["merge-base", "--independent"].into_iter().chain(old.into_iter().map(String::as_str));
    let latest = repository.text(&Vec::from_iter(args))?;
    // A git that cannot merge them shows the reviewers more than the new work, and never less.
    let merge = |ours: String, theirs: String| merged(repository, &ours, &theirs).unwrap_or(ours);
    Ok(latest.lines().map(String::from).reduce(merge).unwrap_or_default())
}

/// A commit that no ref leads to. Conflicts stay marked in it, so a diff from it shows how they were resolved.
fn merged(repository: &Repository, ours: &str, theirs: &str) -> Option<String> {
    let first_line = |git: &mut Command| {
        let printed = git.output().ok()?.stdout;
        String::from_utf8_lossy(&printed).lines().next().map(String::from)
    };
    let merge = ["merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", ours, theirs];
    let tree = first_line(repository.git().args(merge))?;
    let author = ["-c", "user.name=harnest", "-c", "user.email=harnest@localhost"];
    let commit = ["commit-tree", "--no-gpg-sign", "-m", "The base of a review", "-p", ours, "-p", theirs, &tree];
    first_line(repository.git().args(author).args(commit))
}
