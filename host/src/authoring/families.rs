//! Puts the commits that mend the same thing in one family.

use super::grading::own_word;
use super::history::Change;
use super::message::issues;
use super::patch::{added_lines, changed_functions, words};
use super::results::{EXIT_CODE, Names};
use harnest_base::text::digest;
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// A subject that more tasks have than this, and than a tenth of all, is the repository's habit. One test that runs a
/// table of all cases is such a subject.
const MOST_TASKS: usize = 5;

/// What a commit is about: the tests that it mends, the issues that it names, its change, and the function that it
/// changes, if that is only one. `failed` are the tests that failed by name without the change.
pub fn subjects(message: &str, change: &Change, mended: &Names, failed: &Names) -> BTreeSet<String> {
    // Where the tests did not even compile, all count as mended.
    let tests = String::from_utf8_lossy(&change.tests);
    let written = HashSet::<&str>::from_iter(added_lines(&tests).flat_map(words));
    let is_own = |name: &&String| failed.contains(*name) || written.contains(own_word(name));
    let own_tests = mended.iter().filter(|name| *name != EXIT_CODE).filter(is_own);

    let mut subjects = BTreeSet::from_iter(own_tests.map(|name| format!("test {name}")));
    subjects.extend(issues(message).iter().map(|number| format!("issue {number}")));
    // The same lines, added or taken out: a commit, its revert and its cherry-pick.
    let is_header = |line: &&str| line.starts_with("+++ ") || line.starts_with("--- ");
    let lines = change.outline.lines().filter(|line| !is_header(line)).filter_map(|line| line.strip_prefix(['+', '-']));
    let lines = BTreeSet::from_iter(lines);
    subjects.extend((!lines.is_empty()).then(|| format!("change {}", digest(Vec::from_iter(lines).join("\n")))));
    let functions = changed_functions(&change.outline);
    subjects.extend(functions.first().filter(|_| functions.len() == 1).map(|name| format!("function {name}")));
    subjects
}

/// For each task, the index of the first task of its family.
pub fn firsts(tasks: &[&BTreeSet<String>]) -> Vec<usize> {
    let mut holders = BTreeMap::<&str, Vec<usize>>::new();
    for (index, subjects) in tasks.iter().enumerate() {
        subjects.iter().for_each(|subject| holders.entry(subject).or_default().push(index));
    }
    let mut related = UnionFind::new(tasks.len());
    for holders in holders.values().filter(|holders| holders.len() <= MOST_TASKS.max(tasks.len() / 10)) {
        holders.iter().for_each(|index| _ = related.union(holders[0], *index));
    }
    let mut firsts = BTreeMap::new();
    (0..tasks.len()).map(|index| *firsts.entry(related.find(index)).or_insert(index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_subject_joins_tasks_unless_most_have_it() {
        let tasks = ["a all", "b all", "a c all", "c all", "d all", "b all"];
        let tasks = tasks.map(|subjects| BTreeSet::from_iter(subjects.split(' ').map(String::from)));
        assert_eq!(firsts(&tasks.each_ref()), [0, 1, 0, 0, 4, 1]);
    }
}
