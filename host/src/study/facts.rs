//! What a study holds beside its calls and trials. Each fact has one name and one type, and both are part of the
//! stored format. Those of a search are in `search/facts.rs`.

use super::config::Config;
use super::db::Fact;
use super::identity::Identity;
use crate::plugin::Description;
use crate::spec::Spec;
use harnest_stats::Unit;
use std::collections::{BTreeMap, BTreeSet};

pub const IDENTITY: Fact<Identity> = Fact::new("identity");
/// Without its secrets.
pub const CONFIG: Fact<Config> = Fact::new("config");
pub const UNIT: Fact<Unit> = Fact::new("unit");
/// The release that last ran the study.
pub const VERSION: Fact<String> = Fact::new("version");
/// Each plugin's digest, by how a spec names it.
pub const PLUGINS: Fact<BTreeMap<String, String>> = Fact::new("plugins");
/// What each plugin says of itself, by the same names.
pub const DESCRIPTIONS: Fact<BTreeMap<String, Description>> = Fact::new("descriptions");
/// The absolute path or the URL of the tasks, if there was a set of them.
pub const TASKS: Fact<Option<String>> = Fact::new("tasks");
/// The same for `search.tasks`.
pub const SEARCH_TASKS: Fact<Option<String>> = Fact::new("search-tasks");
/// Whether its sandboxes could give a branch a copy of the workspace.
pub const CAN_FORK: Fact<bool> = Fact::new("can-fork");
/// Under `seconds`, the random number that goes into the gate's seeds.
pub const TIMING: Fact<u64> = Fact::new("timing");
/// The id of each Docker image that trials ran in, by its name.
pub const IMAGES: Fact<BTreeMap<String, String>> = Fact::new("images");
/// An agent ran where it could have reached a model past the meter.
pub const OPEN_METER: Fact<bool> = Fact::new("open-meter");
/// What a reader must know of how the trials ran.
pub const NOTICES: Fact<BTreeSet<String>> = Fact::new("notices");
/// Running it again can call no model.
pub const FINISHED: Fact<bool> = Fact::new("finished");

/// The spec with this id.
pub fn spec(id: &str) -> Fact<Spec> {
    Fact::named(format!("spec/{id}"))
}
