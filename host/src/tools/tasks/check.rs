//! Lists a folder of tasks, and checks that each one tells a solution from none.

use crate::events::{Event, Listener};
use crate::project::Options;
use crate::project::inputs::note_withheld;
use crate::report::{Printout, Table};
use crate::study::{Config, open_sandboxes};
use crate::task::{self, Access, Task, TaskSet};
use crate::trial::rehearsal::{self, Actor, Rehearsed, rehearse};
use futures::StreamExt;
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use harnest_sandbox::{Executed, Placement, SandboxError, Sandboxes};
use serde::Serialize;
use serde_json::json;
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

/// `harnest tasks list`: the tasks in a folder, at a git URL or in a dataset, and those that are set aside.
pub fn list_tasks(dir: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let access = Access { only_lists: true, ..options.find_config()?.access() };
    let obstacle = |task: &Task| Placement::default().obstacle(&task.container);
    let set = &task::load(dir.as_ref(), &options.select, &access, obstacle)?;
    set.notes.iter().for_each(|note| options.listener.note(note));
    let entry = |task: &Task| {
        json!({
            "name": task.name, "family": task.family, "check": task.check, "category": task.category,
            "difficulty": task.difficulty, "portable": task.container.portable, "digest": task.digest,
            "steps": Vec::from_iter(task.steps.iter().filter_map(|step| step.name.as_ref())),
        })
    };
    let entries: Vec<_> = set.tasks.iter().map(|task| entry(task)).collect();
    let rows = set.tasks.iter().map(|task| {
        let check = if task.check.is_some() { "yes" } else { "no" };
        [task.name.clone(), task.family.clone(), check.into(), opening(&task.instruction())]
    });
    let table = Table::new(["task", "family", "visible check", "instruction"], rows).text();
    let text = format!("{table}\n{}Tasks: {}. Set aside: {}.", set_aside(set), set.tasks.len(), set.set_aside.len());
    Ok(Printout::new(text, json!({ "tasks": entries, "set_aside": set.set_aside })))
}

/// `harnest tasks check`: checks that each task's reference solution scores 1 and passes the visible check, and that
/// doing nothing scores 0. Unless the options say how many, it checks as many at once as there are cores.
pub async fn check_tasks(dir: impl AsRef<Path>, options: &Options) -> Result<Printout> {
    let Options { select, placement, listener, .. } = options;
    let jobs = options.jobs_or_cores()?;
    let config = Config { placement: placement.clone(), ..options.find_config()? };
    let set = &task::load(dir.as_ref(), select, &config.access(), |task| placement.obstacle(&task.container))?;
    set.notes.iter().for_each(|note| listener.note(note));
    note_withheld(&set.tasks, listener);
    let sandboxes = open_sandboxes(&config, &set.tasks, listener).await?;
    let findings =
        examine_all(set, &sandboxes, options.reward_key.as_deref().or(config.reward_key.as_deref()), jobs, listener)
            .await;
    let broken = set.set_aside.iter().filter(|aside| aside.broken).count();
    let (total, faulty) =
        (findings.len() + broken, findings.iter().filter(|it| !it.problems.is_empty()).count() + broken);
    let text = format!("{}{}Sound tasks: {} of {total}.", report(&findings), set_aside(set), total - faulty);
    let failure = (faulty > 0).then(|| Error::Failed(format!("{faulty} of {total} tasks failed the check")));
    Ok(Printout::new(text, json!({ "tasks": findings, "set_aside": set.set_aside })).failing(failure))
}

async fn examine_all(
    set: &TaskSet,
    sandboxes: &Sandboxes,
    key: Option<&str>,
    jobs: usize,
    listener: &Listener,
) -> Vec<Finding> {
    let _batch = listener.batch("checking tasks", set.tasks.len());
    let each = Vec::from_iter(set.tasks.iter().map(|task| examine_or_blame(task, sandboxes, key)));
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
async fn examine_or_blame(task: &Task, sandboxes: &Sandboxes, key: Option<&str>) -> Finding {
    let unrun = |cause: SandboxError| Finding {
        name: task.name.clone(),
        problems: vec![cause.to_string()],
        ..Finding::default()
    };
    Box::pin(examine(task, sandboxes, key)).await.unwrap_or_else(unrun)
}

async fn examine(task: &Task, sandboxes: &Sandboxes, key: Option<&str>) -> Result<Finding, SandboxError> {
    let untouched = rehearse(sandboxes, task, Actor::Nobody).await?;
    let nothing = rehearsal::score(task, &untouched, key);
    let problems = Vec::from_iter(wrong_score("doing nothing", &nothing, &untouched, 0.0));
    let mut finding = Finding { name: task.name.clone(), solution: None, nothing: nothing.ok(), check: None, problems };
    if let Some(step) = task.steps.iter().find(|step| step.solution.is_none()) {
        let whose = step.name.as_ref().map_or("it".into(), |name| format!("its step `{name}`"));
        finding.problems.push(format!("{whose} has no solution script, so nothing shows that it can be solved"));
        if task.steps.iter().all(|step| step.solution.is_none()) {
            return Ok(finding);
        }
    }

    let steps = rehearse(sandboxes, task, Actor::CheckedSolution).await?;
    let checks = || steps.iter().filter_map(|step| step.checked.as_ref());
    finding.check = checks().map(|checked| checked.exit_code == 0).reduce(|all, one| all && one);
    finding.problems.extend(checks().filter_map(|checked| failure("after the solution, the visible check", checked)));
    let is_graded = steps.iter().all(|step| step.verification.rewards.is_ok());
    if let Some(name) = task.steps.get(steps.len()).and_then(|step| step.name.as_ref()).filter(|_| is_graded) {
        finding
            .problems
            .push(format!("the solution does not get to the step `{name}`; see the `min_reward` before it"));
    }
    let score = rehearsal::score(task, &steps, key);
    if let Some(problem) = wrong_score("the solution", &score, &steps, 1.0) {
        finding.problems.push(problem);
        finding.problems.extend(steps.iter().filter_map(|step| failure("the solution", step.solved.as_ref()?)));
    }
    finding.solution = score.ok();
    Ok(finding)
}

/// With the output of the first step whose rewards are not the `expected` ones.
fn wrong_score(attempt: &str, score: &Result<f64, String>, steps: &[Rehearsed], expected: f64) -> Option<String> {
    let problem = match score {
        Ok(reward) if *reward == expected => return None,
        Ok(reward) => format!("{attempt} scores {}, not {expected}", rounded(*reward)),
        Err(cause) => format!("{attempt} gets no score: {cause}"),
    };
    let is_right =
        |step: &&Rehearsed| step.verification.rewards.as_ref().is_ok_and(|all| all.values().all(|it| *it == expected));
    let wrong = &steps.iter().find(|step| !is_right(step)).or(steps.last())?.verification;
    let fault = wrong.rewards.as_ref().err().filter(|_| score.is_ok()).map(|fault| format!(": {fault}"));
    Some(problem + &fault.unwrap_or_default() + &quoted(&wrong.output))
}

fn failure(what: &str, executed: &Executed) -> Option<String> {
    let ending = if executed.timed_out { "timed out".into() } else { format!("exits with {}", executed.exit_code) };
    (executed.exit_code != 0)
        .then(|| format!("{what} {ending}{}", quoted(&format!("{}{}", executed.stdout, executed.stderr))))
}

fn rounded(reward: f64) -> f64 {
    (reward * 1e6).round() / 1e6
}

fn quoted(output: &str) -> String {
    clip(output.trim(), 600).lines().map(|line| format!("\n    {line}")).collect()
}

fn report(findings: &[Finding]) -> String {
    let score = |reward: Option<f64>| reward.map_or("-".into(), |reward| rounded(reward).to_string());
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
