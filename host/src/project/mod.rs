//! A project: a config with its spec and tasks, and the study that is run on it.

mod experiment;
mod folder;
pub mod inputs;
mod loaded;
pub mod measured;
mod optimize;
mod options;
pub mod out;
pub mod resume;

pub use loaded::LoadedProject;
pub use optimize::{Project, Report};
pub use options::{Options, within};
