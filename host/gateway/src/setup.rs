//! What the models of one command start from.

use crate::call::{CallStore, NoStore};
use crate::config::ModelConfig;
use crate::recording::Recording;
use crate::spend::{Budget, Spent};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The models, where their calls are kept, and what they may spend.
pub struct Setup {
    /// By alias, the name that specs use.
    pub configs: BTreeMap<String, ModelConfig>,
    pub store: Arc<dyn CallStore>,
    pub recording: Option<Recording>,
    pub budget: Budget,
    pub already_spent: Spent,
    /// The calls are those of anyone's agents, and of no study: none is stored, and no fault stops the later ones.
    pub is_serving: bool,
    /// Says whether a model may be called live. Asked once for each model, one at a time, and may block.
    pub on_first_live: Box<dyn Fn(LiveNotice) -> bool + Send + Sync>,
}

impl Setup {
    /// With no recording and no budget, and with no live call allowed.
    pub fn new(configs: BTreeMap<String, ModelConfig>, store: Arc<dyn CallStore>) -> Self {
        let (budget, already_spent) = Default::default();
        Self {
            configs,
            store,
            recording: None,
            budget,
            already_spent,
            is_serving: false,
            on_first_live: Box::new(|_| false),
        }
    }

    /// For calls that are all live, and of which nothing is kept.
    pub fn serving(configs: BTreeMap<String, ModelConfig>) -> Self {
        Self { is_serving: true, on_first_live: Box::new(|_| true), ..Self::new(configs, Arc::new(NoStore)) }
    }
}

/// What a user should know before the first live call to a model.
#[derive(Debug, Clone, PartialEq)]
pub struct LiveNotice {
    /// The model's name, not its alias.
    pub model: String,
    /// There is a recording, and it lacks the call.
    pub missed_recording: bool,
    /// The model's weights must be downloaded first.
    pub needs_download: bool,
}
