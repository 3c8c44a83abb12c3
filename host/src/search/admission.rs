//! The checks that a move's proposal must pass to be tried. The search, `plugin try` and `plugin check` all use these.

use super::leaks::Leaks;
use super::split::SearchTasks;
use crate::plugin::{Kind, Plugin, Registry};
use crate::spec::Spec;
use crate::trial::ReadySpec;
use harnest_base::text::clip;
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Admission<'a> {
    registry: &'a Registry,
    /// The names that the config defines.
    models: Vec<String>,
    can_fork: bool,
    leaks: Leaks,
    /// The nodes, policies and middleware that a spec may use, as a move gets them.
    pub(super) catalog: Value,
}

impl<'a> Admission<'a> {
    /// `tasks` are those of which a proposal may give nothing away.
    pub fn new(registry: &'a Registry, models: Vec<String>, can_fork: bool, tasks: Option<&SearchTasks>) -> Self {
        let entry = |plugin: &Arc<Plugin>| {
            let mut entry = json!(plugin.description);
            entry["uses"] = json!(plugin.uses);
            entry
        };
        let kinds = [Kind::Node, Kind::Policy, Kind::Middleware];
        let catalog = kinds.into_iter().flat_map(|kind| registry.usable(kind)).map(entry).collect();
        Self { registry, models, can_fork, leaks: tasks.map(Leaks::new).unwrap_or_default(), catalog }
    }

    /// An edit of `parent`, ready to run; or why it is refused. `proposed` is an error if it was not even a spec.
    pub(super) async fn check(&self, proposed: Result<Spec, String>, parent: &Spec) -> Result<ReadySpec, String> {
        let checked = async {
            let harness = ReadySpec::build(proposed?, self.registry, Some(&self.models)).await?;
            if harness.forks() && !self.can_fork {
                return Err("its branches need forks, which under Harbor take --copy-forks".into());
            }
            self.leaks.check(&harness.spec, parent, &self.catalog).map(|()| harness)
        };
        checked.await.map_err(|problem| clip(&problem, 500))
    }
}
