//! `harnest run`: one spec on a task set, on a folder, or from a handoff.

mod check;
pub mod harbor_agent;
mod origin;
mod runner;
mod task_set;
mod work;

use super::options::{Options, check_forks};
use super::resume;
use crate::error::{Error, Result};
use crate::plugin::Registry;
use crate::study::{CONFIG_FILE, build_harness, load_harness};
use crate::trial::Harness;
use crate::trial::handoff::Handoff;
use origin::{Folder, Origin, Work};
use runner::Runner;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The harness to run [with --resume, default: the handoff's]
    #[arg(required_unless_present = "resume")]
    spec: Option<PathBuf>,
    /// Trials of each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeats: u32,
    /// Keep the trials in this folder, for `compare` and `show`, and to resume
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Work on a copy of this folder, and leave a patch
    #[arg(long, value_name = "DIR", requires = "instruction", conflicts_with_all = ["tasks", "repeats", "resume", "runner"])]
    workspace: Option<PathBuf>,
    /// With --workspace, what to do
    #[arg(long, value_name = "TEXT", requires = "workspace", allow_hyphen_values = true)]
    instruction: Option<String>,
    /// With --workspace, the command that decides: it exits with 0 once the work is done
    #[arg(long, value_name = "COMMAND", requires = "workspace")]
    check: Option<String>,
    /// With --workspace, a Docker image to work in, for tools that this system lacks
    #[arg(long, value_name = "NAME", requires = "workspace")]
    image: Option<String>,
    /// Apply the work to the folder, all or nothing, if it is accepted
    #[arg(long)]
    apply: bool,
    /// Go on from a handoff
    #[arg(long, value_name = "HANDOFF", conflicts_with_all = ["tasks", "repeats"])]
    resume: Option<PathBuf>,
    /// With --resume, your answer to its question
    #[arg(long, value_name = "TEXT", requires = "resume", allow_hyphen_values = true)]
    hint: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args) -> Result<()> {
    let Args { spec, repeats, out, workspace, instruction, check, image, apply, resume, hint, options } = args;
    out.as_deref()
        .map(|out| super::out::check(out, &[super::trials_file::FILE_NAME, crate::report::CALLS_FILE]))
        .transpose()?;
    let mut resumes = resume.as_deref().map(Handoff::read).transpose()?;
    let file = spec.as_ref().or(resume.as_ref()).expect("one of them is required");
    let origin =
        resumes.as_ref().map(|(handoff, _)| serde_json::from_value::<Origin>(handoff.origin.clone())).transpose();
    let origin = origin.map_err(|cause| Error::in_file(file, format!("its origin is damaged: {cause}")))?;
    if let Some(((handoff, _), hint)) = resumes.as_mut().zip(hint) {
        handoff.feedback += &format!("\n\nA person gives this hint: {hint}");
    }

    let mut config =
        options.config_or(origin.as_ref().and_then(|it| it.config.as_deref()).unwrap_or(Path::new(CONFIG_FILE)))?;
    if let Some(out) = &out
        && let Some(earlier) = resume::earlier_configs(&config, out, 0).await.pop()
    {
        resume::announce(out);
        config = earlier;
    }
    let (mut registry, models) = (Registry::new(&config.plugins).await?, config.model_names());
    let mut harness = match origin.as_ref().filter(|_| spec.is_none()) {
        Some(origin) => build_harness(origin.spec.clone(), file, &mut registry, Some(&models)).await?,
        None => load_harness(file, &mut registry, Some(&models)).await?,
    };
    check_forks(&harness, file, &config)?;
    let folder =
        workspace.zip(instruction).map(|(dir, instruction)| Folder { dir, instruction, check, image, before: None });
    let work = origin.map(|origin| origin.work).or(folder.map(Work::Workspace));
    if let Some(Work::Workspace(Folder { check: Some(_), .. })) = &work
        && let Some(spec) = check::appended(&harness)
    {
        let checked = Harness::build(spec, &registry, Some(&models)).await;
        harness =
            checked.map_err(|problem| Error::in_file(file, format!("with --check at its end: {problem}")))?.into();
    }
    if let Some(Work::Task(dir)) = &work {
        (config.tasks, config.select) = (Some(dir.clone()), Default::default());
    }
    let runner = Runner { config, registry, harness, resumes, out, jobs: options.jobs.into(), json: options.json };
    match work {
        Some(Work::Workspace(folder)) => work::run(runner, folder, apply).await,
        _ if apply => Err(Error::Input("--apply needs --workspace, or a handoff from one".into())),
        _ => task_set::run(runner, repeats).await,
    }
}
