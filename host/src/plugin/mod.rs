//! The plugin host. Every node, extractor, move and policy is a WebAssembly component, the built-ins too.

mod binary;
mod bindings;
mod cache;
mod calls;
mod component;
mod description;
mod imports;
mod interface;
mod limits;
mod log;
mod registry;
mod settings;
mod store;
mod wasi;
mod watchdog;

pub use binary::{Binary, current_built_ins};
pub use description::{Description, Kind, Need, Traits};
pub use registry::{MAX_COMPONENT_BYTES, Plugin, PluginConfig, Registry, component_file, resolve_path};
pub use settings::{Configured, fill_placeholders};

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
