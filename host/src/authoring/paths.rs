//! Tells a repository's tests from its code and its documents, by their paths.

use globset::{GlobBuilder, GlobSet};
use std::path::Path;
use std::sync::LazyLock;

const TEST_FOLDERS: &str = "test tests spec testdata test_data __tests__ __snapshots__ __mocks__ Tests";
const TEST_FILES: &str = "test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *.spec.* *_spec.* \
                          *Test.java *Tests.java *Test.kt *Tests.cs *Test.php conftest.py *.bats *.t";
const DOCUMENTS: &str = "**/*.md **/*.rst **/*.adoc doc/** docs/** .github/** **/README* **/CHANGE* **/NEWS* \
                         **/HISTORY* **/AUTHORS* **/LICENSE*";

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

/// What [`role`] takes for tests, as git is told it.
pub fn test_pathspecs() -> Vec<String> {
    test_globs().iter().map(|glob| format!(":(glob){glob}")).collect()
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
}
