//! What one run of a repository's tests found, as `run-tests` writes it.

use std::collections::BTreeSet;

/// The name under which the command's own exit code stands among the tests.
pub const EXIT_CODE: &str = "(exit code)";

const LINES_SHOWN: usize = 6;
/// How the verifier's own lines start.
const UNPASSED: &str = "Did not pass: ";

pub type Names = BTreeSet<String>;

#[derive(Debug, Clone, Default)]
pub struct Results {
    pub passed: Names,
    pub failed: Names,
    /// The shell could not find or start the command.
    pub was_not_found: bool,
    /// The first errors that the tests printed, and their last lines.
    pub output: String,
}

impl Results {
    pub fn read(file: &[u8], output: &str) -> Self {
        let mut results = Self { output: excerpt(output), ..Self::default() };
        // A name that is not text could not be written down again, and so is never graded.
        for line in file.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line).ok()) {
            match Vec::from_iter(line.split('\t'))[..] {
                ["PASS", name, _] => results.passed.insert(name.into()),
                ["FAIL", name, code] => {
                    results.was_not_found |= name == EXIT_CODE && ["126", "127"].contains(&code);
                    results.failed.insert(name.into())
                }
                _ => false,
            };
        }
        results
    }

    pub fn succeeded(&self) -> bool {
        self.passed.contains(EXIT_CODE)
    }

    /// Without the exit code.
    pub fn failed_tests(&self) -> Names {
        self.failed.iter().filter(|name| *name != EXIT_CODE).cloned().collect()
    }
}

fn excerpt(output: &str) -> String {
    let plain = anstream::adapter::strip_str(output).to_string();
    let lines = Vec::from_iter(plain.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(UNPASSED)));
    let (start, end) = lines.split_at(lines.len().saturating_sub(LINES_SHOWN));
    let mut seen = BTreeSet::new();
    let is_error = |line: &&&str| ["Error: ", "error: ", "error[", "panic"].iter().any(|word| line.contains(word));
    let errors = start.iter().filter(is_error).filter(|line| seen.insert(**line)).take(LINES_SHOWN);
    let shown = errors.chain(start.first().map(|_| &"...")).chain(end);
    Vec::from_iter(shown.map(|line| harnest_base::text::beginning(line, 200))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authoring::scripts::script;
    use std::io::Write;
    use std::process::{Command, Stdio};

    fn read(output: &[u8]) -> Results {
        let mut awk = Command::new("awk");
        awk.arg(script("results.awk")).env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut awk = awk.spawn().unwrap();
        awk.stdin.take().unwrap().write_all(output).unwrap();
        let done = awk.wait_with_output().unwrap();
        assert!(done.status.success());
        Results::read(&done.stdout, "")
    }

    /// In each, real runners ran tests named `good…`, `bad…` and `skipped…`.
    #[test]
    fn the_output_of_real_runners_is_read() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/test-runners");
        for (runner, passed, failed) in [
            ("pytest", 3, 3),
            ("unittest", 3, 3),
            ("cargo", 3, 1),
            ("go", 4, 3),
            ("node-tap", 2, 1),
            ("node-spec", 2, 1),
            ("bats", 1, 1),
            ("ctest", 1, 1),
            ("sympy", 1, 2),
        ] {
            let results = read(&std::fs::read(format!("{folder}/{runner}.txt")).unwrap());
            let are = |names: &Names, word| names.iter().all(|name| name.to_lowercase().contains(word));
            assert_eq!((results.passed.len(), results.failed.len()), (passed, failed), "{runner}: {results:?}");
            assert!(are(&results.passed, "good") && are(&results.failed, "bad"), "{runner}: {results:?}");
            assert!(!results.passed.iter().any(|name| name.contains("ms)") || name.contains("line ")), "{results:?}");
        }
    }

    #[test]
    fn the_first_error_of_a_long_and_coloured_output_is_kept() {
        let output =
            format!("start\n{}{}", "\x1b[31mE ImportError: no x\x1b[0m\nframe\n".repeat(500), "end\n".repeat(6));
        assert_eq!(excerpt(&output), format!("E ImportError: no x\n...{}", "\nend".repeat(6)));
    }

    #[test]
    fn a_script_may_name_its_own_tests_and_noise_is_no_test() {
        let results =
            read(b"PASS: a b\r\n\x1b[31mFAIL\x1b[0m c\nPASS d\nPASS d\nFAILED (failures=1)\nERROR x\n\xff\0\n");
        assert_eq!(Vec::from_iter(&results.passed), ["a b", "d", "d #2"]);
        assert_eq!(Vec::from_iter(&results.failed), ["c"]);
    }
}
