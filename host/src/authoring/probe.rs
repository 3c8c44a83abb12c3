//! Runs the tests of a task that is being made, with the very scripts and sandbox that its trials will use.

use super::grading::{self, Grading};
use super::reason::Reason;
use super::results::{Names, Results};
use super::scripts::HOME;
use crate::task::{self, Access, Selection, Task};
use crate::trial::environment;
use harnest_base::clock::Stopwatch;
use harnest_base::error::{Error, Result};
use harnest_sandbox::{Sandbox, SandboxError, Sandboxes};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What the verifier writes beside its reward.
const RESULTS: &str = "results.txt";
/// The tests run twice with the change. Quick ones run again within these limits, to show more of the flaky ones.
const MOST_RUNS: usize = 8;
const REPEAT_FOR: Duration = Duration::from_secs(3);

/// What came of trying a commit.
pub struct Tried {
    pub grading: Result<Grading, Reason>,
    pub flaky: Names,
    /// The tests that failed by name without the change.
    pub failed_before: Names,
    /// The parent's own tests, with the change.
    pub parents_tests: Results,
    /// What the run that decided it printed.
    pub output: String,
}

pub fn load(draft: &Path) -> Result<Arc<Task>> {
    Ok(task::load(draft, &Selection::default(), &Access::reading(), |_| None)?.tasks.remove(0))
}

/// A container that holds a task's workspace.
pub struct Checkout<'a> {
    task: &'a Task,
    sandbox: Arc<dyn Sandbox>,
}

fn failed(error: SandboxError) -> Error {
    Error::Failed(format!("{}\nRun the same command again to go on.", error.cause()))
}

impl<'a> Checkout<'a> {
    pub async fn start(sandboxes: &Sandboxes, task: &'a Task) -> Result<Self, SandboxError> {
        Ok(Self { task, sandbox: environment::start(sandboxes, task).await? })
    }

    /// Runs the verifier. None if the hidden tests cannot be put in place.
    pub async fn run_hidden_tests(&self) -> Result<Option<Results>> {
        let step = &self.task.steps[0];
        let script = environment::script(&step.tests, self.task.verifier_script(), step.verifier_timeout);
        let graded = self.sandbox.grade(script, &[RESULTS]).await.map_err(failed)?;
        let output = graded.executed.stdout + &graded.executed.stderr;
        Ok(graded.reports.get(RESULTS).map(|file| Results::read(file, &output)))
    }

    /// Runs the workspace's tests, as the visible check does.
    async fn run_own_tests(&self) -> Result<Results> {
        let command = format!("bash {HOME}/run-tests /tmp/{RESULTS}");
        let ran = self.sandbox.exec(&command, self.task.steps[0].verifier_timeout).await.map_err(failed)?;
        if ran.timed_out {
            return Ok(Results::default());
        }
        Ok(Results::read(&self.sandbox.read_file(&format!("/tmp/{RESULTS}")).await.map_err(failed)?, &ran.stdout))
    }

    /// The workspace's files of which the image has a copy, each with the copy's path.
    pub async fn copies(&self) -> Result<BTreeMap<PathBuf, String>> {
        let command = format!("bash {HOME}/find-copies >/tmp/copies");
        let ran = self.sandbox.exec(&command, Duration::from_secs(600)).await.map_err(failed)?;
        if ran.exit_code != 0 {
            return Err(Error::Failed(format!("the image cannot be searched for copies of the code: {}", ran.stderr)));
        }
        let listed = self.sandbox.read_file("/tmp/copies").await.map_err(failed)?;
        let listed = String::from_utf8_lossy(&listed);
        Ok(listed.lines().filter_map(|line| line.split_once('\t')).map(|(own, it)| (own.into(), it.into())).collect())
    }
}

/// Runs the commit's tests without its change and with it, and stops as soon as it is clear that no task comes of it.
pub async fn try_commit(sandboxes: &Sandboxes, task: &Task, is_brought: impl Fn(&str) -> bool) -> Result<Tried> {
    let left_out = |reason, output: &str| Tried {
        grading: Err(reason),
        flaky: Names::new(),
        failed_before: Names::new(),
        parents_tests: Results::default(),
        output: output.into(),
    };
    let unchanged = Checkout::start(sandboxes, task).await.map_err(failed)?;
    let Some(first) = unchanged.run_hidden_tests().await? else { return Ok(left_out(Reason::DoesNotApply, "")) };
    if grading::needs_no_change(&first) {
        return Ok(left_out(Reason::PassBefore, &first.output));
    }

    let changed = Checkout::start(sandboxes, task).await.map_err(failed)?;
    let solved = environment::solve(&task.steps[0], &*changed.sandbox).await.map_err(failed)?;
    if let Some(solved) = solved.filter(|solved| solved.exit_code != 0) {
        return Ok(left_out(Reason::DoesNotApply, &solved.stderr));
    }
    let parents_tests = changed.run_own_tests().await?;
    let started = Stopwatch::start();
    let (mut before, mut after) = (vec![first], vec![changed.run_hidden_tests().await?.unwrap_or_default()]);
    let old_failures = parents_tests.failed_tests();
    let grade = |before: &[Results], after: &[Results]| grading::grade(before, after, &old_failures, &is_brought);

    while grade(&before, &after).is_ok()
        && (after.len() < 2 || (after.len() < MOST_RUNS && started.elapsed() < REPEAT_FOR))
    {
        after.push(changed.run_hidden_tests().await?.unwrap_or_default());
    }
    if grade(&before, &after).is_ok() {
        before.push(unchanged.run_hidden_tests().await?.unwrap_or_default());
    }
    Ok(Tried {
        grading: grade(&before, &after),
        flaky: &grading::flaky(&before) | &grading::flaky(&after),
        failed_before: before[0].failed_tests(),
        parents_tests,
        output: after.pop().unwrap_or_default().output,
    })
}
