//! What each kind of run starts from: a spec with its config, and the study that keeps its trials.

use crate::cli::progress::Console;
use crate::error::Result;
use crate::plugin::Registry;
use crate::sandbox::Entry;
use crate::study::{Config, Identity, Lab, LabSetup};
use crate::task::Task;
use crate::trial::Harness;
use crate::trial::handoff::Handoff;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Runner {
    pub config: Config,
    pub registry: Registry,
    pub harness: Arc<Harness>,
    pub resumes: Option<(Handoff, Vec<Entry>)>,
    pub out: Option<PathBuf>,
    pub jobs: usize,
    pub json: bool,
}

impl Runner {
    pub async fn lab(&self, tasks: &[Arc<Task>]) -> Result<Lab> {
        let Self { config, registry, harness, .. } = self;
        let mut identity = Identity::new(config, registry, tasks);
        identity.add("the harness", &harness.id);
        self.resumes.iter().for_each(|(handoff, _)| identity.add("the handoff", &crate::text::seed_of(handoff)));
        let (dir, models, observer) = (self.out.as_deref(), harness.models(), Arc::new(Console));
        Lab::open(LabSetup { config, registry, identity: &identity, tasks, dir, models, jobs: self.jobs, observer })
            .await
    }
}
