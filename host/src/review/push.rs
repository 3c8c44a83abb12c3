//! The work that a push sends: the commits that lead to its refs, less those that the remote has.

use super::change::{Change, Commits, base, commits};
use super::git::Repository;
use super::remote::{Refs, Remotes};
use harnest_base::error::{Error, Result};

pub struct Push {
    /// No commit is in two of them.
    pub changes: Vec<Change>,
    /// What the user should know of how they were found.
    pub notes: Vec<String>,
}

/// One line that git gives its pre-push hook. An id is `None` where that side has no such ref.
struct Update {
    name: String,
    ours: Option<String>,
    theirs: Option<String>,
}

impl Update {
    fn parse(line: &str) -> Result<Self> {
        let is_id = |word: &str| word.len() >= 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let id = |word: &str| word.bytes().any(|digit| digit != b'0').then(|| word.to_owned());
        // A local name such as `HEAD@{1 day ago}` may hold spaces.
        match line.trim_end().rsplit(' ').collect::<Vec<_>>()[..] {
            [theirs, name, ours, _, ..] if is_id(theirs) && is_id(ours) => {
                Ok(Self { name: name.into(), ours: id(ours), theirs: id(theirs) })
            }
            _ => Err(Error::Input(format!("--pre-push reads what git gives that hook, and `{line}` is not that"))),
        }
    }
}

impl Push {
    /// From the `lines` that git gives its pre-push hook, and the remote's address if the hook passes it on.
    pub fn new(repository: &Repository, lines: &str, url: Option<&str>) -> Result<Self> {
        let updates: Vec<_> =
            lines.lines().filter(|it| !it.trim().is_empty()).map(Update::parse).collect::<Result<_>>()?;
        let (mut push, mut heads) = (Self { changes: Vec::new(), notes: Vec::new() }, Vec::new());
        for Update { name, ours, .. } in &updates {
            let Some(id) = ours else { continue };
            match repository.commit(id) {
                Ok(head) => heads.push(head),
                Err(unknown) if repository.object(&format!("{id}^{{object}}")).is_none() => return Err(unknown),
                Err(_) => push.notes.push(format!("{name} points to no commit, so it is not reviewed.")),
            }
        }
        if heads.is_empty() {
            return Ok(push);
        }
        let remotes = Remotes::new(repository)?;
        let candidates = match url {
            Some(url) => vec![push.tips_at(url, &remotes)?],
            None => push.tips_of_likely_remotes(&updates, &remotes)?,
        };
        let replaced = remotes.commits_among(updates.iter().filter_map(|update| update.theirs.as_ref()))?;
        let replaced = Vec::from_iter(replaced.into_iter().flatten());
        let mut unsent = Vec::new();
        for head in heads {
            let (tip, mut new) = ([head], Commits::new());
            for tips in &candidates {
                new.extend(commits(remotes.git(), &tip, &[&tips[..], &replaced[..]].concat())?);
            }
            unsent.push((tip, new));
        }
        // A ref that builds on another comes after it, and is reviewed for what it adds.
        unsent.sort_by_key(|(_, new)| new.len());
        let mut earlier = Commits::new();
        for (tip, mut new) in unsent {
            new.retain(|commit, _| !earlier.contains_key(commit));
            if !new.is_empty() {
                push.changes.push(Change { base: base(repository, &tip, &new)?, head: tip.into_iter().next() });
                earlier.append(&mut new);
            }
        }
        Ok(push)
    }

    fn tips_at(&mut self, url: &str, remotes: &Remotes) -> Result<Vec<String>> {
        let tracked = remotes.tracked()?.into_iter().find(|(address, _)| address == url);
        let tracked = tracked.map(|(_, branches)| branches).unwrap_or_default();
        Ok(remotes.ask(url, &tracked)?.unwrap_or_else(|| {
            self.notes
                .push("The remote did not list its refs, so it is taken to be as it was at the last fetch.".into());
            tracked.into_values().collect()
        }))
    }

    /// For each remote that this push may be going to, its tips at the last fetch. What any of them lacks is new.
    fn tips_of_likely_remotes(&mut self, updates: &[Update], remotes: &Remotes) -> Result<Vec<Vec<String>>> {
        self.notes
            .push("The hook does not say where the push goes; `harnest review --install-hook` updates it.".into());
        let mut telling = Vec::new();
        for update in updates.iter().filter(|update| update.name.starts_with("refs/heads/")) {
            // A commit that we never fetched fits any remote.
            if !remotes.commits_among(update.theirs.iter())?.contains(&None) {
                telling.push(update);
            }
        }
        let fits = |branches: &Refs| telling.iter().all(|update| branches.get(&update.name) == update.theirs.as_ref());
        let likely = remotes.tracked()?.into_iter().map(|(_, branches)| branches).filter(fits);
        let tips = Vec::from_iter(likely.map(|branches| branches.into_values().collect()));
        Ok(if tips.is_empty() { vec![Vec::new()] } else { tips })
    }
}
