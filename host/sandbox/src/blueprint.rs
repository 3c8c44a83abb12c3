//! What a new sandbox is made from.

use crate::container::Container;
use crate::entry::Entry;
use crate::surroundings::Surroundings;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

/// What a new sandbox starts with.
#[derive(Clone, Default)]
pub struct Blueprint {
    /// The workspace's first files, by relative path, each folder before its contents.
    pub files: Vec<Entry>,
    /// Variables for every command.
    pub env: BTreeMap<String, String>,
    /// Folders of the host that must stay unseen even if they lie among the system's programs.
    pub hidden: Vec<PathBuf>,
    pub container: Arc<Container>,
    /// The task's folder, for Harbor to read.
    pub task: PathBuf,
    /// The commands that `install` may be given. What they install is mounted from the start.
    pub installs: BTreeSet<String>,
    pub notes: Notes,
    /// Set if the files are a copy of a user's folder.
    pub surroundings: Option<Surroundings>,
}

/// Where a sandbox says what keeps a trial waiting. By default, nowhere.
#[derive(Clone, Default)]
pub struct Notes(Option<Arc<Reader>>);

type Reader = dyn Fn(&str) + Send + Sync;

impl Notes {
    pub fn to(reader: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(reader)))
    }

    pub(crate) fn say(&self, text: &str) {
        self.0.iter().for_each(|reader| reader(text));
    }
}
