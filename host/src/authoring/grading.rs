//! Decides from runs of the tests whether a commit makes a task, and which tests that is graded on.

use super::patch::{added_lines, defined_name, words};
use super::reason::Reason;
use super::results::{EXIT_CODE, Names, Results};
use std::collections::HashSet;

/// The tests that a task is graded on.
#[derive(Debug, PartialEq)]
pub struct Grading {
    /// They passed in every run with the change, and in none without it.
    pub mended: Names,
    /// They passed in every run.
    pub passing: Names,
}

fn always(runs: &[Results]) -> Names {
    ever(runs).into_iter().filter(|name| runs.iter().all(|run| run.passed.contains(name))).collect()
}

fn ever(runs: &[Results]) -> Names {
    runs.iter().flat_map(|run| run.passed.iter().cloned()).collect()
}

/// The tests that passed in only some runs of the same code.
pub fn flaky(runs: &[Results]) -> Names {
    &ever(runs) - &always(runs)
}

/// Whether a run without the change shows that it has nothing to mend.
pub fn needs_no_change(before: &Results) -> bool {
    before.succeeded() && before.failed.is_empty()
}

/// The word by which a test's source knows it, as `test_a` in `tests/x.py::Class::test_a[1]`.
pub fn own_word(name: &str) -> &str {
    let is_unittests = name.ends_with(')') && name.split(' ').count() == 2;
    let start = name.split(['[', '#']).next().unwrap_or(name);
    let word = match start.split_once(' ') {
        Some((test, _)) if is_unittests => words(test).next(),
        // Go's have their package first, and a subtest's name last.
        Some((_, test)) if test.starts_with("Test") => words(test).next(),
        _ => words(start).next_back(),
    };
    word.unwrap_or(name)
}

/// Whether a test lies in the solution itself, as a doctest or one of Rust's unit tests does. No other solution would
/// have it.
pub fn brought_by<'a>(solution: &'a str, tests: &'a str) -> impl Fn(&str) -> bool + 'a {
    let in_tests = HashSet::<&str>::from_iter(added_lines(tests).filter_map(defined_name));
    let in_solution = HashSet::<&str>::from_iter(added_lines(solution).flat_map(words));
    move |name| {
        let word = own_word(name);
        // A name that is a sentence, as in JavaScript, ends in any word.
        let is_code = name.contains("::") || name.contains(" - ") || name.ends_with(')');
        is_code && in_solution.contains(word) && !in_tests.contains(word)
    }
}

/// `before` and `after` are runs of the commit's tests, without its change and with it. `old_failures` are the parent's
/// tests that fail with the change too.
pub fn grade(
    before: &[Results],
    after: &[Results],
    old_failures: &Names,
    is_brought: impl Fn(&str) -> bool,
) -> Result<Grading, Reason> {
    let (passes_after, passed_before) = (always(after), ever(before));
    let has_failed = |name: &String| before.iter().any(|run| run.failed.contains(name));
    let mut mended = &passes_after - &passed_before;
    mended.retain(|name| has_failed(name) || !is_brought(name));
    let mut passing = &passes_after & &always(before);
    passing.remove(EXIT_CODE);

    let is_unsteady = !flaky(before).is_empty() || !flaky(after).is_empty();
    // The exit code answers for every test, a flaky one too, so it counts only where no test has a name to go by.
    if mended.len() > 1 || is_unsteady {
        mended.remove(EXIT_CODE);
    }
    if !mended.is_empty() {
        Ok(Grading { mended, passing })
    } else if is_unsteady {
        Err(Reason::Flaky)
    } else if after.iter().all(|run| !run.passed.is_empty() && run.failed_tests().is_subset(old_failures)) {
        Err(Reason::PassBefore)
    } else {
        Err(Reason::FailAfter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is a list of names, with `!` before those that fail. `0` is the exit code.
    fn graded(before: &[&str], after: &[&str]) -> Result<[String; 2], Reason> {
        let run = |listed: &&str| {
            let line = |name: &str| {
                let (status, name) = name.strip_prefix('!').map_or(("PASS", name), |name| ("FAIL", name));
                format!("{status}\t{}\t\n", if name == "0" { EXIT_CODE } else { name })
            };
            Results::read(listed.split(' ').map(line).collect::<String>().as_bytes(), "")
        };
        let [before, after] = [before, after].map(|runs| Vec::from_iter(runs.iter().map(run)));
        let Grading { mended, passing } = grade(&before, &after, &["old".into()].into(), |name| name == "inline")?;
        Ok([mended, passing].map(|names| Vec::from_iter(names).join(" ")))
    }

    #[test]
    fn a_task_is_graded_on_what_was_mended_and_what_passed_already() {
        let ok = |mended: &str, passing: &str| Ok([mended.into(), passing.into()]);
        assert_eq!(graded(&["a !new !old !0"; 2], &["a new !old !0"; 2]), ok("new", "a"));
        assert_eq!(graded(&["!0"; 2], &["a inline new 0"; 2]), ok("a new", ""));
        assert_eq!(graded(&["!0"; 2], &["0"; 2]), ok(EXIT_CODE, ""));
        assert_eq!(graded(&["coin !new !0"; 2], &["coin new 0", "!coin new !0"]), ok("new", ""));
    }

    #[test]
    fn a_commit_that_mends_nothing_for_sure_makes_no_task() {
        assert_eq!(graded(&["a !old !0"], &["a !old !0"]), Err(Reason::PassBefore));
        assert_eq!(graded(&["a !new !0"], &["a !new !0"]), Err(Reason::FailAfter));
        assert_eq!(graded(&["!coin !0", "coin 0"], &["coin 0"; 2]), Err(Reason::Flaky));
        assert_eq!(graded(&["!0"; 2], &["0", "!0"]), Err(Reason::Flaky));
    }

    #[test]
    fn tests_inside_the_solution_are_known_by_their_names() {
        let is_brought = brought_by("+fn merge() {}\n+    fn is_empty() {}\n+def nth(a):\n", "+fn merge() {\n+nth(1)");
        for name in ["tests::is_empty", "src/lib.rs - nth", "nth (pkg.more)", "pkg/a.py::pkg.a.nth"] {
            assert!(is_brought(name), "{name}");
        }
        for name in ["merge", "tests/a.py::test_nth[1]", "test_nth (tests.A.test_nth)", "it can nth", "p TestNth/nth"] {
            assert!(!is_brought(name), "{name}");
        }
    }
}
