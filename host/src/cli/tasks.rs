//! `harnest tasks`: lists a folder of tasks, and checks that each one tells a solution from none.

use super::progress::{Progress, note};
use super::{print, print_json};
use crate::error::{Error, Result};
use crate::report::Table;
use crate::sandbox::{Executed, Placement, SandboxError, Sandboxes};
use crate::study::{CONFIG_FILE, Config};
use crate::task::{self, Access, Selection, Task, TaskSet};
use crate::text::clip;
use crate::trial::{environment, verifier};
use futures::StreamExt;
use serde::Serialize;
use serde_json::json;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the tasks, and those that are set aside
    List(Target),
    /// Check that each reference solution scores 1 and passes the visible check, and that doing nothing scores 0
    Check {
        #[command(flatten)]
        target: Target,
        /// How many tasks to check at once [default: the number of cores]
        #[arg(long, value_name = "N")]
        jobs: Option<NonZeroUsize>,
        #[command(flatten)]
        placement: Placement,
    },
}

#[derive(Debug, clap::Args)]
struct Target {
    /// A folder of tasks, one task, or a git URL[#REVISION[:FOLDER]]
    dir: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// The config whose `pass_env` and `trusted_tasks` count, in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Target {
    fn config(&self) -> Result<Config> {
        Config::find(self.config.as_deref(), CONFIG_FILE)
    }
}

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

pub async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::List(target) => {
            let access = Access { only_lists: true, ..target.config()?.access() };
            let obstacle = |task: &Task| Placement::default().obstacle(&task.container);
            list(&task::load(&target.dir, &target.selection, &access, obstacle)?, target.json)
        }
        Command::Check { target, jobs, placement } => {
            let jobs = jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
            let config = target.config()?;
            let set = task::load(&target.dir, &target.selection, &config.access(), |task| {
                placement.obstacle(&task.container)
            })?;
            super::options::note_withheld(&set.tasks);
            check(
                &set,
                &Placement { withheld: crate::model::key_variables(config.models.values()), ..placement },
                jobs,
                target.json,
            )
            .await
        }
    }
}

fn list(set: &TaskSet, as_json: bool) -> Result<()> {
    if as_json {
        let describe = |task: &Task| json!({"name": task.name, "family": task.family, "check": task.check, "category": task.category, "difficulty": task.difficulty, "portable": task.container.portable, "digest": task.digest});
        let tasks: Vec<_> = set.tasks.iter().map(|task| describe(task)).collect();
        return print_json(&json!({"tasks": tasks, "set_aside": set.set_aside}));
    }
    let rows = set.tasks.iter().map(|task| {
        let check = if task.check.is_some() { "yes" } else { "no" };
        [task.name.clone(), task.family.clone(), check.into(), opening(&task.instruction)]
    });
    let table = Table::new(["task", "family", "visible check", "instruction"], rows).text();
    print(&format!("{table}\n{}Tasks: {}. Set aside: {}.", set_aside(set), set.tasks.len(), set.set_aside.len()))
}

async fn check(set: &TaskSet, placement: &Placement, jobs: usize, as_json: bool) -> Result<()> {
    let containers: Vec<_> = set.tasks.iter().map(|task| &*task.container).collect();
    let sandboxes = Sandboxes::open(placement, &containers).await.map_err(Error::Failed)?;
    sandboxes.notice.iter().for_each(|notice| note(notice));
    let findings = examine_all(set, &sandboxes, jobs).await;
    let (total, faulty) = (findings.len(), findings.iter().filter(|finding| !finding.problems.is_empty()).count());
    if as_json {
        print_json(&json!({"tasks": findings, "set_aside": set.set_aside}))?;
    } else {
        print(&format!("{}{}Sound tasks: {} of {total}.", report(&findings), set_aside(set), total - faulty))?;
    }
    if faulty == 0 { Ok(()) } else { Err(Error::Failed(format!("{faulty} of {total} tasks failed the check"))) }
}

async fn examine_all(set: &TaskSet, sandboxes: &Sandboxes, jobs: usize) -> Vec<Finding> {
    let progress = Progress::new("checking tasks", set.tasks.len());
    let one = async |task: &Task| {
        let unrun = |cause: SandboxError| Finding {
            name: task.name.clone(),
            problems: vec![cause.to_string()],
            ..Finding::default()
        };
        examine(task, sandboxes).await.unwrap_or_else(unrun)
    };
    let mut examined = futures::stream::iter(&set.tasks).map(|task| one(task)).buffer_unordered(jobs);
    let mut findings = Vec::new();
    while let Some(finding) = examined.next().await {
        findings.push(finding);
        progress.tick();
    }
    findings.sort_by(|a, b| a.name.cmp(&b.name));
    findings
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
