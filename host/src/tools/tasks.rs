//! Lists a folder of tasks, and checks that each one tells a solution from none.

use crate::events::{Event, Listener};
use crate::project::Options;
use crate::project::inputs::note_withheld;
use crate::report::{Printout, Table};
use crate::study::{Config, open_sandboxes};
use crate::task::{self, Access, Task, TaskSet};
use crate::trial::{environment, verifier};
use futures::StreamExt;
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use harnest_sandbox::{Executed, Placement, SandboxError, Sandboxes};
use serde::Serialize;
use serde_json::json;
use std::num::NonZeroUsize;
use std::path::Path;

/// What checking one task found. A score is absent where the verifier gave none.
#[derive(Default, Serialize)]
struct Finding {
    name: String,
    solution: Option<f64>,
    nothing: Option<f64>,
    /// Whether the visible check passes after the solution, if the task has both.
    check: Option<bool>,
    problems: Vec<String>,
}

/// `harnest tasks list`: the tasks in a folder or at a git URL, and those that are set aside.
pub fn list_tasks(dir: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let access = Access { only_lists: true, ..options.find_config()?.access() };
    let obstacle = |task: &Task| Placement::default().obstacle(&task.container);
    let set = &task::load(dir.as_ref(), &options.select, &access, obstacle)?;
    let entry = |task: &Task| {
        json!({
            "name": task.name, "family": task.family, "check": task.check, "category": task.category,
            "difficulty": task.difficulty, "portable": task.container.portable, "digest": task.digest,
        })
    };
    let entries: Vec<_> = set.tasks.iter().map(|task| entry(task)).collect();
    let rows = set.tasks.iter().map(|task| {
        let check = if task.check.is_some() { "yes" } else { "no" };
        [task.name.clone(), task.family.clone(), check.into(), opening(&task.instruction)]
    });
    let table = Table::new(["task", "family", "visible check", "instruction"], rows).text();
    let text = format!("{table}\n{}Tasks: {}. Set aside: {}.", set_aside(set), set.tasks.len(), set.set_aside.len());
    Ok(Printout::new(text, json!({ "tasks": entries, "set_aside": set.set_aside })))
}

/// `harnest tasks check`: checks that each task's reference solution scores 1 and passes the visible check, and that
/// doing nothing scores 0. Unless the options say how many, it checks as many at once as there are cores.
pub async fn check_tasks(dir: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let Options { select, placement, listener, .. } = options;
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let jobs = NonZeroUsize::new(options.jobs.unwrap_or(cores));
    let jobs = jobs.ok_or_else(|| Error::Input("--jobs is 0; give 1 or more".into()))?.get();
    let config = Config { placement: placement.clone(), ..options.find_config()? };
    let set = &task::load(dir.as_ref(), select, &config.access(), |task| placement.obstacle(&task.container))?;
    note_withheld(&set.tasks, listener);
    let sandboxes = open_sandboxes(&config, &set.tasks, listener).await?;
    let findings = examine_all(set, &sandboxes, jobs, listener).await;
    let (total, faulty) = (findings.len(), findings.iter().filter(|finding| !finding.problems.is_empty()).count());
    let text = format!("{}{}Sound tasks: {} of {total}.", report(&findings), set_aside(set), total - faulty);
    let failure = (faulty > 0).then(|| Error::Failed(format!("{faulty} of {total} tasks failed the check")));
    Ok(Printout::new(text, json!({ "tasks": findings, "set_aside": set.set_aside })).failing(failure))
}

async fn examine_all(set: &TaskSet, sandboxes: &Sandboxes, jobs: usize, listener: &Listener) -> Vec<Finding> {
    let _batch = listener.batch("checking tasks", set.tasks.len());
    let each = Vec::from_iter(set.tasks.iter().map(|task| examine_or_blame(task, sandboxes)));
    let mut examined = futures::stream::iter(each).buffer_unordered(jobs);
    let mut findings = Vec::new();
    while let Some(finding) = examined.next().await {
        findings.push(finding);
        listener.send(Event::BatchAdvanced);
    }
    findings.sort_by(|a, b| a.name.cmp(&b.name));
    findings
}

/// A sandbox's error is the task's one problem.
async fn examine_or_blame(task: &Task, sandboxes: &Sandboxes) -> Finding {
    let unrun = |cause: SandboxError| Finding {
        name: task.name.clone(),
        problems: vec![cause.to_string()],
        ..Finding::default()
    };
    examine(task, sandboxes).await.unwrap_or_else(unrun)
}

async fn examine(task: &Task, sandboxes: &Sandboxes) -> Result<Finding, SandboxError> {
    let mut problems = Vec::new();
    let untouched = verifier::verify(task, &*environment::start(sandboxes, task).await?).await?;
    problems.extend(wrong_score("doing nothing", &untouched, 0.0));
    let mut finding =
        Finding { name: task.name.clone(), solution: None, nothing: untouched.reward.ok(), check: None, problems };

    let sandbox = environment::start(sandboxes, task).await?;
    let Some(solved) = environment::solve(task, &*sandbox).await? else {
        finding.problems.push("it has no solution script, so nothing shows that it can be solved".into());
        return Ok(finding);
    };
    // The check comes first, as in a trial: one that spoils the workspace must show up here.
    if let Some(check) = &task.check {
        let checked = sandbox.exec(check, task.verifier_timeout).await?;
        finding.check = Some(checked.exit_code == 0);
        finding.problems.extend(failure("after the solution, the visible check", &checked));
    }
    let verified = verifier::verify(task, &*sandbox).await?;
    if let Some(problem) = wrong_score("the solution", &verified, 1.0) {
        finding.problems.push(problem);
        finding.problems.extend(failure("the solution", &solved));
    }
    finding.solution = verified.reward.ok();
    Ok(finding)
}

fn wrong_score(attempt: &str, verification: &verifier::Verification, expected: f64) -> Option<String> {
    let problem = match &verification.reward {
        Ok(reward) if *reward == expected => return None,
        Ok(reward) => format!("{attempt} scores {reward}, not {expected}"),
        Err(cause) => format!("{attempt} gets no score: {cause}"),
    };
    Some(problem + &quoted(&verification.output))
}

fn failure(what: &str, executed: &Executed) -> Option<String> {
    let ending = if executed.timed_out { "timed out".into() } else { format!("exits with {}", executed.exit_code) };
    (executed.exit_code != 0)
        .then(|| format!("{what} {ending}{}", quoted(&format!("{}{}", executed.stdout, executed.stderr))))
}

fn quoted(output: &str) -> String {
    clip(output.trim(), 600).lines().map(|line| format!("\n    {line}")).collect()
}

fn report(findings: &[Finding]) -> String {
    let score = |reward: Option<f64>| reward.map_or("-".into(), |reward| reward.to_string());
    let rows = findings.iter().map(|finding| {
        let check = finding.check.map_or("-", |passes| if passes { "passes" } else { "fails" });
        [finding.name.clone(), score(finding.solution), score(finding.nothing), check.into()]
    });
    let mut report = Table::new(["task", "solution", "doing nothing", "visible check"], rows).text() + "\n";
    for Finding { name, problems, .. } in findings {
        report.extend(problems.iter().map(|problem| format!("{name}: {problem}\n")));
    }
    report
}

fn set_aside(set: &TaskSet) -> String {
    set.set_aside.iter().map(|aside| format!("{} is set aside: {}\n", aside.name, aside.reason)).collect()
}

/// As much of an instruction as fits in a table.
fn opening(instruction: &str) -> String {
    let line = instruction.lines().next().unwrap_or_default();
    let shown = &line[..line.floor_char_boundary(60)];
    if shown == instruction { shown.into() } else { format!("{shown}...") }
}
