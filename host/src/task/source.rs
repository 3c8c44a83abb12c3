//! Where a task set comes from, and which of its tasks are wanted.

use super::Task;
use crate::git::git;
use globset::GlobBuilder;
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use harnest_base::text::{digest, suggest};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Which tasks of a set to use, as under `[select]` in the config. An empty list allows any value.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Only the tasks with these names, in which `*` stands for anything.
    pub names: Vec<String>,
    /// Only the tasks of these categories.
    pub categories: Vec<String>,
    /// Only the tasks of these difficulties.
    pub difficulties: Vec<String>,
}

impl Selection {
    /// Each list of `flags` that is not empty replaces this one's.
    pub(crate) fn overridden_by(self, flags: &Self) -> Self {
        let pick = |own, flag: &Vec<String>| if flag.is_empty() { own } else { flag.clone() };
        Self {
            names: pick(self.names, &flags.names),
            categories: pick(self.categories, &flags.categories),
            difficulties: pick(self.difficulties, &flags.difficulties),
        }
    }

    /// The folders whose own name, or whose task's, is wanted.
    pub(super) fn named(&self, tasks: Vec<(PathBuf, String)>) -> Result<Vec<PathBuf>> {
        let mut kept = BTreeSet::new();
        for name in &self.names {
            let glob = GlobBuilder::new(name.trim().trim_end_matches('/')).case_insensitive(true).build();
            let glob = glob.map_err(|cause| Error::Input(cause.to_string()))?.compile_matcher();
            let matches = |(dir, own): &&(PathBuf, String)| {
                glob.is_match(own) || dir.file_name().is_some_and(|it| glob.is_match(it))
            };
            let found: Vec<_> = tasks.iter().filter(matches).map(|(dir, _)| dir.clone()).collect();
            if found.is_empty() {
                let hint = suggest(name, tasks.iter().map(|(_, own)| own.as_str()));
                return Err(Error::Input(format!("no task has the name `{name}`{hint}")));
            }
            kept.extend(found);
        }
        Ok(kept.into_iter().collect())
    }

    pub(super) fn narrow(&self, tasks: &mut Vec<Arc<Task>>) -> Result<()> {
        type Label = fn(&Task) -> Option<&str>;
        let filters: [(&str, _, Label); 2] = [
            ("category", &self.categories, |task| task.category.as_deref()),
            ("difficulty", &self.difficulties, |task| task.difficulty.as_deref()),
        ];
        for (what, wanted, label) in filters.into_iter().filter(|(_, wanted, _)| !wanted.is_empty()) {
            let has = |task: &Task, value: &str| label(task).is_some_and(|own| own.eq_ignore_ascii_case(value.trim()));
            if let Some(value) = wanted.iter().find(|value| !tasks.iter().any(|task| has(task, value))) {
                let hint = suggest(value, BTreeSet::from_iter(tasks.iter().filter_map(|task| label(task))));
                return Err(Error::Input(format!("none of these tasks has the {what} `{value}`{hint}")));
            }
            tasks.retain(|task| wanted.iter().any(|value| has(task, value)));
        }
        Ok(())
    }
}

/// Whether it is a git URL, and not a folder.
pub fn is_remote(source: &Path) -> bool {
    source.to_str().is_some_and(|text| {
        ["https://", "http://", "ssh://", "git://", "file://", "git@"].iter().any(|it| text.starts_with(it))
    })
}

/// `source` as it may be stored. A URL that holds a password or a token gives way to the folder that it was fetched to.
pub fn without_password(source: &Path) -> PathBuf {
    let url = source.to_str().and_then(|text| reqwest::Url::parse(text).ok());
    match url.is_some_and(|url| url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty())) {
        true => checkout(source).map(|(_, dir)| dir).unwrap_or_default(),
        false => source.into(),
    }
}

/// The canonical top of the repository that `URL[#REVISION[:FOLDER]]` names, and the folder in it. It is fetched once,
/// so a study's tasks do not move under it.
pub(super) fn checkout(source: &Path) -> Result<(PathBuf, PathBuf)> {
    let text = source.to_string_lossy();
    let (url, fragment) = text.split_once('#').unwrap_or((&text, ""));
    let (revision, folder) = fragment.split_once(':').unwrap_or((fragment, ""));
    if !Path::new(folder).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::Input(format!("`{folder}` must be a folder inside the repository")));
    }
    let cache = harnest_base::files::cache_dir()
        .ok_or_else(|| Error::Failed("there is no cache folder; set HARNEST_CACHE".into()))?;
    let (all, revision) = (cache.join("tasks"), if revision.is_empty() { "HEAD" } else { revision });
    let dir = all.join(&digest(format!("{url}#{revision}"))[..16]);
    if !dir.exists() {
        let scratch = std::fs::create_dir_all(&all)
            .and_then(|()| Scratch::new_in(&all))
            .map_err(|cause| Error::io(&all, cause))?;
        git(scratch.path(), ["init", "--quiet", "new"])?;
        let new = scratch.path().join("new");
        git(&new, ["fetch", "--quiet", "--depth=1", "--", url, revision])
            .map_err(|cause| Error::Input(format!("cannot fetch the tasks; write URL[#REVISION[:FOLDER]]. {cause}")))?;
        git(&new, ["-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD"])?;
        // Another process may have got there first.
        std::fs::rename(&new, &dir).or_else(|cause| if dir.exists() { Ok(()) } else { Err(Error::io(&dir, cause)) })?;
    }
    let top = dir.canonicalize().map_err(|cause| Error::io(&dir, cause))?;
    let folder = top.join(if folder.is_empty() && top.join("tasks").is_dir() { "tasks" } else { folder });
    Ok((top, folder))
}
