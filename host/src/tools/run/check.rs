//! `--check`: it has the last word in any spec, and it is tried before a model is paid.

use crate::spec::{NodeSpec, Spec};
use crate::trial::{CHECK, ReadySpec};
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use harnest_sandbox::{Executed, Sandbox};
use std::time::Duration;

/// A check that runs this long has started.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn runs_the_given_check(node: &NodeSpec) -> bool {
    node.uses == CHECK && !node.with.contains_key("command")
}

/// The spec with a node at its end that runs the check. None if it ends in one.
pub fn appended(harness: &ReadySpec) -> Option<Spec> {
    (!runs_the_given_check(harness.last_node())).then(|| harness.with_check())
}

/// Runs it in a sandbox that is then thrown away. It may fail, but it must start.
pub async fn try_out(check: &str, instruction: &str, sandbox: &dyn Sandbox) -> Result<()> {
    let executed = sandbox.exec(check, PATIENCE).await.map_err(|cause| Error::Failed(cause.to_string()))?;
    match why_it_cannot_start(check, instruction, &executed) {
        None => Ok(()),
        Some(complaint) => Err(Error::Input(format!(
            "--check cannot start in the sandbox, so no model was called: {}\n\
             Activate the project's environment, or name an image that has its tools with --image. If the work is to \
             make what is missing, test for that first, as in: test -e tool && ./tool",
            clip(complaint, 300)
        ))),
    }
}

fn why_it_cannot_start<'a>(check: &str, instruction: &str, executed: &'a Executed) -> Option<&'a str> {
    if executed.exit_code == 0 || executed.timed_out {
        return None;
    }
    let lines = || executed.stderr.lines().chain(executed.stdout.lines());
    // A traceback's line starts with the error's name, and that is the code's own failure.
    let module = |line: &'a str| {
        let (who, rest) = line.split_once(": No module named ")?;
        who.contains("python").then(|| rest.trim_matches('\'').split(['.', ';']).next())?
    };
    let is_shells = |line: &str| {
        line.starts_with("bash: ")
            && (line.contains("syntax error") || line.contains("unexpected EOF") || line.ends_with("command not found"))
    };
    let is_makes = |line: &str| line.starts_with("make") && line.ends_with("] Error 127");
    let cannot_run = matches!(executed.exit_code, 126 | 127)
        .then(|| executed.stderr.lines().last().unwrap_or("it exits with 126 or 127"));
    let complaint = lines().find(|line| module(line).is_some() || is_shells(line) || is_makes(line)).or(cannot_run)?;

    // A script or a module that the instruction names is the work's to write or to mend.
    let words = check.split(|c: char| c.is_whitespace() || "&|;()<>'\"".contains(c));
    let mut scripts = words.filter(|word| word.contains(['.', '/']) && executed.stderr.contains(word));
    let is_named = |script: &str| {
        let name = script.rsplit('/').next().filter(|name| name.contains('.'));
        instruction.contains(name.unwrap_or(script.trim_start_matches("./")))
    };
    let is_the_work = match module(complaint) {
        Some(name) => {
            complaint.contains("__main__")
                || [".py", "/"].iter().any(|end| instruction.contains(&format!("{name}{end}")))
        }
        None => scripts.any(is_named),
    };
    (!is_the_work).then_some(complaint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(check: &str, instruction: &str) -> bool {
        let output = std::process::Command::new("bash").args(["-c", check]).env("LC_ALL", "C").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let executed =
            Executed { exit_code: output.status.code().unwrap(), stdout, stderr, timed_out: false, seconds: 0.0 };
        why_it_cannot_start(check, instruction, &executed).is_none()
    }

    #[test]
    fn a_check_that_fails_has_started_and_one_whose_program_is_missing_has_not() {
        let failing = ["false", "grep -q x missing", "python3 -c 'import missing'", "test -e tool && ./tool"];
        for check in failing.into_iter().chain(["./hello.sh&&true", "bin/deploy", "python3 -m wc"]) {
            assert!(starts(check, "Write hello.sh, bin/deploy and wc.py."), "{check}");
        }
        let missing =
            ["no-such-tool -q", "no-such-tool | grep ok", ".venv/bin/no-such-tool", "./other.sh", "/etc/passwd"];
        for check in missing.into_iter().chain(["python3 -m missing", "echo (", "echo 'a:;no-such-tool' | make -f -"]) {
            assert!(!starts(check, "Make no-such-tool and python3 -m missing pass."), "{check}");
        }
    }
}
