//! The plugin host. Every node, extractor, move, policy and middleware is a WebAssembly component, the built-ins too.

mod binary;
mod bindings;
mod cache;
mod calls;
mod component;
mod description;
mod error;
mod imports;
mod interface;
mod json;
mod limits;
mod log;
mod middleware;
mod registry;
mod settings;
mod store;
mod wasi;
mod watchdog;

pub use binary::{Binary, current_built_ins};
pub use calls::Proposal;
pub use description::{Description, Kind, Need, Traits};
pub use registry::{
    MAX_COMPONENT_BYTES, Plugin, PluginConfig, Registry, component_file, namesake, plugin_name, resolve_path,
};
pub use settings::{Configured, fill_placeholders};
