//! What the Harbor agent of `harnest_harbor` starts: one trial, whose commands go to that agent over stdin and stdout.

use super::runner::Runner;
use crate::error::{Error, Result};
use crate::files;
use crate::model::Call;
use crate::plugin::Registry;
use crate::sandbox;
use crate::study::{Config, Job, Phase, load_harness};
use crate::task::{Task, refusal_under_harbor};
use crate::trial::Status;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, clap::Args)]
pub struct Args {
    spec: PathBuf,
    #[arg(long)]
    config: Option<PathBuf>,
    /// A model of the config, or a name for its default one
    #[arg(long)]
    model: Option<String>,
    /// Holds task.json, and gets trajectory.json
    #[arg(long)]
    logs: PathBuf,
    /// Run nothing, and fail if the task in this folder asks for more of the host than the config allows
    #[arg(long)]
    vet: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Assignment {
    instruction: String,
    check: Option<String>,
}

pub async fn run(Args { spec, config, model, logs, vet }: Args) -> Result<()> {
    let mut config = config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    if let Some(task) = vet {
        return refusal_under_harbor(&task, &config.access())?.map_or(Ok(()), |reason| Err(Error::Input(reason)));
    }
    let known = model.as_ref().and_then(|model| config.models.get(model)).cloned();
    config.set_default_model(model.filter(|_| known.is_none()), None)?;
    config.models.extend(known.map(|known| ("default".into(), known)));
    config.check()?;
    // Harbor's repeats of one task must not be one trial.
    (config.seed, config.placement.runner) = (rand::random(), sandbox::Runner::Agent);
    let mut registry = Registry::new(&config.plugins).await?;
    let harness = load_harness(&spec, &mut registry, Some(&config.model_names())).await?;
    if harness.needs_another_workspace() {
        let problem =
            "forks or resets its workspace, and Harbor gives an agent only one; use `harnest run --runner harbor`";
        return Err(Error::in_file(&spec, problem));
    }

    // The environment can write to this folder, so all is read before any command runs, and the study is kept elsewhere.
    let file = logs.join("task.json");
    let Assignment { instruction, check } =
        serde_json::from_str(&files::read_text(&file, 8 * files::MAX_DOCUMENT_BYTES)?)
            .map_err(|cause| Error::in_file(&file, cause))?;
    let task = Arc::new(Task::unverified(None, instruction, check, None));
    let job = Job::new(&harness, &task, Phase::Run, 1);
    let lab = Runner { config, registry, harness, resumes: None, out: None, jobs: 1, json: false }.lab(&[task]).await?;
    let trial = lab.run("trial", vec![job.clone()]).await.map(|mut trials| trials.remove(0));

    let calls =
        lab.db.fold_calls(|calls: &mut BTreeMap<_, _>, call: Call| drop(calls.insert(call.key.clone(), call))).await?;
    let trajectory = crate::report::atif(&job.harness.id, trial.as_ref().ok(), &lab.db.runs(&job.key()).await?, &calls);
    files::write_whole(&logs.join("trajectory.json"), format!("{trajectory:#}\n"))?;
    match trial? {
        trial if trial.status == Status::Missing => Err(Error::Failed(trial.note.unwrap_or_default())),
        _ => Ok(()),
    }
}
