//! The error of one call of a plugin.

/// Why a plugin gave no answer. Neither kind stops a study.
#[derive(Debug, Clone, thiserror::Error)]
pub enum PluginError {
    /// The plugin's own `result`.
    #[error("plugin `{plugin}` failed while {phase}: {message}")]
    Failed { plugin: String, phase: &'static str, message: String },
    /// A trap, a limit, or a capability that it was not granted.
    #[error("plugin `{plugin}` was stopped while {phase}: {cause}")]
    Stopped { plugin: String, phase: &'static str, cause: String },
}
