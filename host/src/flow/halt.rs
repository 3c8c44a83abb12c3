//! The ways in which a trial is stopped, and whose doing each is.

use harnest_gateway::ModelError;
use harnest_sandbox::SandboxError;

/// Why a trial cannot go on. The first three are the harness's own doing, and it is scored as it stands.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("the task's time ran out")]
    Timeout,
    #[error("the trial spent its budget (budget.trial_usd)")]
    OverBudget,
    #[error("{0}")]
    Broken(String),
    /// A fault of the infrastructure: the trial is missing.
    #[error("{0}")]
    Missing(String),
    /// No trial can go on.
    #[error("{0}")]
    Fatal(String),
}

impl Halt {
    pub fn is_own_doing(&self) -> bool {
        !matches!(self, Self::Missing(_) | Self::Fatal(_))
    }
}

impl From<SandboxError> for Halt {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Unavailable(_) => Self::Missing(error.to_string()),
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Refused(cause) => Self::Broken(cause),
            ModelError::Unavailable(cause) => Self::Missing(cause),
            ModelError::Fatal(cause) | ModelError::Untranslatable(cause) => Self::Fatal(cause),
        }
    }
}
