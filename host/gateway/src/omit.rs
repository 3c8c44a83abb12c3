//! Whether a call may go ahead without a setting that its model does not take.

use crate::chat::ModelError;
use crate::config::ModelConfig;
use harnest_base::text::printable;

/// Which of a request's settings may be left out, where a model does not take them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Omit {
    /// A plugin reads in the reply what was left out.
    Any,
    /// An agent cannot, so only what the model's `ignore` lists.
    Listed,
}

impl Omit {
    /// Fails unless all of `names` may be left out. `why` they cannot be carried.
    pub fn allows(
        self,
        config: &ModelConfig,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        why: &str,
    ) -> Result<(), ModelError> {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        let lost: Vec<String> = names.filter(|name| self == Self::Listed && !config.ignore.contains(name)).collect();
        if lost.is_empty() {
            return Ok(());
        }
        Err(ModelError::Untranslatable(printable(&format!(
            "the agent's calls are translated for `{}`, and `{}` cannot be carried ({why}); turn that off in the \
             agent, choose a model that speaks the agent's API, or, if the agent can work without it, add {lost:?} to `ignore` in \
             that model's table",
            config.name,
            lost.join("`, `"),
        ))))
    }
}
