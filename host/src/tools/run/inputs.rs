//! What each kind of run starts from: a spec with its config, and the study that keeps its trials.

use crate::events::Listener;
use crate::plugin::Registry;
use crate::project::inputs::check_forks;
use crate::project::measured::Measured;
use crate::project::{Options, out, resume};
use crate::report::{CALLS_FILE, trials_file};
use crate::spec::Spec;
use crate::study::{CONFIG_FILE, Config, Identity, Study, StudySetup, build_harness, load_harness};
use crate::task::Task;
use crate::trial::ReadySpec;
use crate::trial::handoff::Handoff;
use harnest_base::error::Result;
use harnest_base::text::seed_of;
use harnest_sandbox::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Inputs {
    pub config: Config,
    pub registry: Registry,
    pub harness: Arc<ReadySpec>,
    /// The file that the spec came from.
    pub file: PathBuf,
    pub resumes: Option<(Handoff, Vec<Entry>)>,
    pub out: Option<PathBuf>,
    pub jobs: usize,
    pub listener: Listener,
}

/// Refuses an `out` in which a run would overwrite someone else's file.
pub fn check_out(options: &Options) -> Result<()> {
    options.out.as_deref().map_or(Ok(()), |out| out::check(out, &[trials_file::FILE_NAME, CALLS_FILE]))
}

impl Inputs {
    /// For the spec in `file`; or where that is a handoff, for the spec that it `holds` and with its `config`.
    pub async fn load(file: &Path, holds: Option<Spec>, config: Option<&Path>, options: &Options) -> Result<Self> {
        let Options { out, listener, .. } = options.clone();
        let measured = holds.is_none().then(|| Measured::of(file, options)).transpose()?;
        let usual = config.or(measured.as_ref().map(|it| &*it.config)).unwrap_or(Path::new(CONFIG_FILE));
        let is_chosen = options.config.is_some() || options.model.is_some() || usual.exists();
        let mut config = options.config_or(usual)?;
        if let Some(out) = &out
            && let Some(earlier) = resume::earlier_configs(&config, out, 0).await.pop()
        {
            resume::announce(out, &earlier, &listener);
            config = earlier;
        }
        let (mut registry, models) = (Registry::new(&config.plugins).await?, config.model_names());
        let harness = match holds {
            Some(spec) => build_harness(spec, file, &mut registry, Some(&models)).await?,
            None => load_harness(file, &mut registry, Some(&models)).await?,
        };
        match measured {
            Some(measured) if is_chosen => {
                measured.check(&harness, &config).unwrap_or_else(|difference| listener.note(&format!("{difference}.")));
            }
            Some(measured) => measured.require(&harness, &config)?,
            None => {}
        }
        check_forks(&harness, file, &config)?;
        Ok(Self { config, registry, harness, file: file.into(), resumes: None, out, jobs: options.jobs()?, listener })
    }

    pub async fn open_study(&self, tasks: &[Arc<Task>]) -> Result<Study> {
        let Self { config, registry, harness, .. } = self;
        let mut identity = Identity::new(config, registry, tasks);
        identity.add("the harness", &harness.id);
        self.resumes.iter().for_each(|(handoff, _)| identity.add("the handoff", &seed_of(handoff)));
        let (dir, models, listener) = (self.out.as_deref(), harness.models(), self.listener.clone());
        let jobs = self.jobs;
        Study::open(StudySetup { config, registry, identity: &identity, tasks, dir, models, jobs, listener }).await
    }
}
