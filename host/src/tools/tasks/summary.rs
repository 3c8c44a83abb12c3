//! Says what became of a repository's commits.

use crate::authoring::history::Commit;
use crate::authoring::image::STATE;
use crate::authoring::journal::Journal;
use crate::authoring::reason::Reason;
use crate::report::Printout;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use harnest_base::text::{printable, some_of};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

/// With fewer, a study seldom confirms anything.
const ENOUGH_TASKS: usize = 100;

/// Also writes the list of the commits that gave no task. `objection` says why one was not worth trying.
pub fn summarize(
    out: &Path,
    commits: &[Commit],
    journal: &Journal,
    objection: impl Fn(&Commit) -> Option<Reason>,
    has_model: bool,
) -> Result<Printout> {
    let (mut tasks, mut left_out, mut list) = (Vec::new(), BTreeMap::<Reason, usize>::new(), String::new());
    for commit in commits {
        match journal.outcome(&commit.id).unwrap_or_else(|| Err(objection(commit).unwrap_or(Reason::NotTried))) {
            Ok(made) => tasks.push((commit, made)),
            Err(reason) => {
                *left_out.entry(reason).or_default() += 1;
                let _ = writeln!(list, "{}  {}", commit.short_id(), reason.words());
                let output = journal.get(&commit.id).map_or("", |record| &record.output);
                list.extend(output.lines().map(|line| format!("    {line}\n")));
            }
        }
    }
    let file = out.join(STATE).join("left-out.txt");
    write_whole(&file, printable(&list))?;

    let (dir, families) = (out.display(), BTreeSet::from_iter(tasks.iter().map(|(_, made)| &made.family)).len());
    let mut text = format!(
        "Tasks in {dir}: {}. Families of related ones: {families}. Commits read: {}.\n",
        tasks.len(),
        commits.len()
    );
    if !left_out.is_empty() {
        let _ = writeln!(text, "Commits left out, which {} lists:", file.display());
    }
    for (reason, count) in &left_out {
        let _ = writeln!(text, "{count:>7}  {}", reason.words());
    }
    let flaky = Vec::from_iter(journal.flaky().iter().cloned());
    if !flaky.is_empty() {
        let _ = writeln!(text, "Flaky tests, on which no task is graded: {}.", some_of(&flaky, 3));
    }
    let unchecked = tasks.iter().filter(|(_, made)| made.check.is_none()).count();
    if unchecked > 0 {
        let _ = writeln!(text, "Tasks with no visible check, since the change breaks the parent's tests: {unchecked}.");
    }
    let as_committed = tasks.iter().filter(|(_, made)| has_model && !made.is_model_written).count();
    if as_committed > 0 {
        let why = "since the model's text was cut short or quoted the solution";
        let _ = writeln!(text, "Tasks that keep the commit's message, {why}: {as_committed}.");
    }
    if (1..ENOUGH_TASKS).contains(&tasks.len()) {
        let _ = writeln!(text, "With fewer than about {ENOUGH_TASKS} tasks, a study can confirm only a large gain.");
    }
    if !tasks.is_empty() {
        let _ = write!(text, "Next: harnest init my-study --tasks {dir} --agent NAME");
    }

    let entries = tasks.iter().map(|(commit, made)| {
        json!({
            "name": made.name, "commit": commit.id, "family": made.family, "check": made.check,
            "model_written": made.is_model_written,
        })
    });
    let json = json!({
        "dir": out.to_string_lossy(), "commits": commits.len(), "tasks": Vec::from_iter(entries),
        "left_out": left_out, "flaky": flaky,
    });
    let failure = tasks.is_empty().then(|| Error::Failed("no commit gave a task".into()));
    Ok(Printout::new(text.trim_end(), json).failing(failure))
}
