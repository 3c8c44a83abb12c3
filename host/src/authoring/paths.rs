//! Tells a repository's tests from its code and its documents, by their paths.

use globset::{GlobBuilder, GlobSet};
use std::path::Path;
use std::sync::LazyLock;

const TEST_FOLDERS: &str = "test tests spec testdata test_data __tests__ __snapshots__ __mocks__ Tests";
const TEST_FILES: &str = "test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *.spec.* *_spec.* \
                          *Test.java *Tests.java *Test.kt *Tests.cs *Test.php conftest.py *.bats *.t";
const DOCUMENTS: &str = "**/*.md **/*.rst **/*.adoc doc/** docs/** .github/** **/README* **/CHANGE* **/NEWS* \
                         **/HISTORY* **/AUTHORS* **/LICENSE*";
const INTERPRETERS: &str = "sh bash python python3 node perl ruby";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Test,
    Code,
    Document,
}

fn test_globs() -> Vec<String> {
    let folders = TEST_FOLDERS.split(' ').map(|name| format!("**/{name}/**"));
    folders.chain(TEST_FILES.split(' ').map(|name| format!("**/{name}"))).collect()
}

/// The scripts that a test command runs, as in `./check` or `python3 run_all.py`. They are tests whatever their names,
/// since a harness that could edit them could pass by doing so.
#[derive(Debug, Clone, Default)]
pub struct Runners(Vec<String>);

impl Runners {
    pub fn of(command: &str) -> Self {
        let script = |simple: &str| {
            let mut words = simple.split_whitespace().skip_while(|word| word.contains('='));
            let first = words.next()?;
            let is_interpreter = INTERPRETERS.split(' ').any(|name| first.rsplit('/').next() == Some(name));
            let script = match is_interpreter {
                true => words.take_while(|word| !["-m", "-c"].contains(word)).find(|word| !word.starts_with('-'))?,
                false => Some(first).filter(|first| first.contains('/'))?,
            };
            let script = script.trim_matches(['"', '\'']).trim_start_matches("./");
            let is_plain = script.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c));
            // After an option such as `node --test`, a folder may follow.
            let is_file = !is_interpreter || !simple.contains("--test");
            (is_plain && is_file && !script.starts_with(['/', '.']) && !script.is_empty()).then(|| script.to_owned())
        };
        Self(command.split([';', '&', '|', '\n', '(', ')']).filter_map(script).collect())
    }

    /// All that [`role`](Self::role) takes for tests, as git is told it.
    pub fn test_pathspecs(&self) -> Vec<String> {
        let own = self.0.iter().map(|script| format!("**/{script}"));
        test_globs().into_iter().chain(own).map(|glob| format!(":(glob){glob}")).collect()
    }

    pub fn role(&self, path: &Path) -> Role {
        if self.0.iter().any(|script| path.ends_with(script)) { Role::Test } else { role(path) }
    }
}

/// The files in which a test command finds what to run. A solution may have good reason to change them.
pub fn recipes(command: &str) -> impl Iterator<Item = &'static str> {
    let files = [("make", "Makefile"), ("npm", "package.json"), ("yarn", "package.json"), ("pnpm", "package.json")];
    files.into_iter().filter(|(tool, _)| command.split_whitespace().any(|word| word == *tool)).map(|(_, file)| file)
}

fn matcher<S: AsRef<str>>(globs: impl IntoIterator<Item = S>) -> GlobSet {
    let glob = |glob: S| GlobBuilder::new(glob.as_ref()).literal_separator(true).build().expect("a valid glob");
    GlobSet::new(globs.into_iter().map(glob)).expect("valid globs")
}

pub fn role(path: &Path) -> Role {
    static TESTS: LazyLock<GlobSet> = LazyLock::new(|| matcher(test_globs()));
    static PROSE: LazyLock<GlobSet> = LazyLock::new(|| matcher(DOCUMENTS.split(' ')));
    if TESTS.is_match(path) {
        Role::Test
    } else if PROSE.is_match(path) {
        Role::Document
    } else {
        Role::Code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_says_what_a_file_is() {
        let are = |wanted, paths: &str| paths.split(' ').for_each(|it| assert_eq!(role(Path::new(it)), wanted, "{it}"));
        are(Role::Test, "tests/a.png pkg/a_test.go test_a.py src/a.spec.ts src/test/java/A.java src/x/tests.rs t/a.t");
        are(Role::Code, "src/contest.py testing/helpers.py test_kit/a.py latest.go CMakeLists.txt");
        are(Role::Document, "README.md docs/conf.py CHANGELOG");
    }

    #[test]
    fn the_scripts_that_a_command_runs_are_known_and_its_other_files_are_not() {
        for (command, scripts) in [
            ("A=1 ./check && bash -e ci/all.sh; /usr/bin/python3 run.py x.py", &["check", "ci/all.sh", "run.py"][..]),
            ("python -m pytest src; cc a.c && make; node --test lib; .venv/bin/pytest; /opt/run", &[]),
        ] {
            assert_eq!(Runners::of(command).0, scripts);
        }
    }
}
