//! Finds out which commits a remote has.
//!
//! Remote-tracking branches only say what it had at the last fetch, so the remote itself is asked first.

use super::git::{Repository, feed, scratch};
use harnest_base::clock::TICK;
use harnest_base::error::Result;
use harnest_base::scratch::Scratch;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// For each question to a remote.
const PATIENCE: Duration = Duration::from_secs(30);
/// Brings objects, and changes nothing else.
const FETCH: [&str; 10] = [
    "-c",
    "fetch.writeCommitGraph=false",
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
    "--refmap=",
];

/// Ids by the remote's own name for each ref, such as `refs/heads/main`.
pub(super) type Refs = BTreeMap<String, String>;

/// The repository, together with what was fetched for this review. That is kept apart, and goes when this does.
pub(super) struct Remotes<'a> {
    repository: &'a Repository,
    own_objects: PathBuf,
    scratch: Scratch,
}

impl<'a> Remotes<'a> {
    pub fn new(repository: &'a Repository) -> Result<Self> {
        Ok(Self { repository, own_objects: repository.common_dir()?.join("objects"), scratch: scratch()? })
    }

    /// A git that sees the fetched commits too.
    pub fn git(&self) -> Command {
        let mut git = self.repository.git();
        // In quotes, a colon does not split the path.
        let own = self.own_objects.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        git.env("GIT_OBJECT_DIRECTORY", self.scratch.path());
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{own}\""));
        git
    }

    /// Each remote of the repository's config: the address that it fetches from, and its branches at the last fetch.
    pub fn tracked(&self) -> Result<Vec<(String, Refs)>> {
        let one = |name: &str| {
            let prefix = format!("refs/remotes/{name}/");
            let list = self.repository.text(&["for-each-ref", "--format=%(objectname)\t%(refname)", &prefix])?;
            let branches = refs(&list).into_iter().map(|(name, id)| (name.replacen(&prefix, "refs/heads/", 1), id));
            Ok((self.repository.text(&["ls-remote", "--get-url", "--", name])?, branches.collect()))
        };
        self.repository.text(&["remote"])?.lines().map(one).collect()
    }

    /// The latest commits of the remote at `url`, or `None` if it does not answer. A branch whose latest commit
    /// cannot be fetched counts as it is in `tracked`.
    pub fn ask(&self, url: &str, tracked: &Refs) -> Result<Option<Vec<String>>> {
        let Some(list) = self.in_time(self.repository.git().args(["ls-remote", "--", url])) else { return Ok(None) };
        let refs = refs(&list);
        let mut tips = self.commits_among(refs.values())?;
        let is_kept = |name: &str| name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        let unseen = refs.iter().zip(&tips).filter(|((name, _), tip)| tip.is_none() && is_kept(name));
        let unseen = Vec::from_iter(unseen.map(|((name, _), _)| name).filter(|name| !name.ends_with("^{}")));
        // Only their history says which of our commits they hold.
        if !unseen.is_empty() && self.in_time(self.git().args(FETCH).args(["--", url]).args(unseen)).is_some() {
            tips = self.commits_among(refs.values())?;
        }
        Ok(Some(refs.keys().zip(tips).filter_map(|(name, tip)| tip.or_else(|| tracked.get(name).cloned())).collect()))
    }

    /// For each of `ids`, the commit that it stands for, if we have one.
    pub fn commits_among<'i>(&self, ids: impl Iterator<Item = &'i String>) -> Result<Vec<Option<String>>> {
        let names: String = ids.map(|id| format!("{id}^{{commit}}\n")).collect();
        let mut git = self.git();
        let list = feed(git.env("GIT_NO_LAZY_FETCH", "1").args(["cat-file", "--batch-check=%(objectname)"]), names)?;
        Ok(String::from_utf8_lossy(&list).lines().map(|line| (!line.contains(' ')).then(|| line.into())).collect())
    }

    /// What `git` prints, if it succeeds soon enough.
    fn in_time(&self, git: &mut Command) -> Option<String> {
        let (file, started) = (self.scratch.path().join("printed"), Instant::now());
        git.env("GIT_TERMINAL_PROMPT", "0").stdout(File::create(&file).ok()?).stderr(Stdio::null());
        let mut child = git.spawn().ok()?;
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < PATIENCE {
            std::thread::sleep(TICK);
        }
        drop(child.kill());
        child.wait().ok().filter(|status| status.success())?;
        Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
    }
}

fn refs(list: &str) -> Refs {
    list.lines().filter_map(|line| line.split_once('\t')).map(|(id, name)| (name.into(), id.into())).collect()
}
