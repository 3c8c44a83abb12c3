//! Where model-written commands run: in Linux namespaces, in Docker, or in an environment of Harbor's.
//!
//! [`Sandboxes`] chooses the kind for each task and starts it, and [`Sandbox`] is all that a caller sees of it.
//!
//! This crate is a part of `harnest`. Programs should depend on that one, whose interface is stable.

// Each group depends only on the groups below it.
mod sandboxes;

mod docker;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod embedded;
mod harbor;
mod logged;

mod audit;
mod install;
mod readiness;
mod relay;
mod sandbox;
mod shell;

mod archive;
mod blueprint;
mod diff;
mod executed;
mod layout;
mod placement;
mod surroundings;

mod bash;
pub mod container;
mod ends;
mod entry;
mod error;
mod limits;
mod listener;
mod once;

pub use archive::{from_tar, to_tar};
pub use audit::{Audit, Changes, Moment, Undo};
pub use bash::{exports, quote};
pub use blueprint::{Blueprint, Notes};
pub use diff::between as diff;
pub use entry::{Entry, IGNORE_FILE, Kind, placed_in};
pub use error::SandboxError;
pub use executed::Executed;
pub use layout::{PORTABLE_PATH, WORKSPACE};
pub use listener::{Connection, Listener};
pub use placement::{Choice, Placement, Runner};
pub use sandbox::{Graded, Sandbox, Script, Stage};
pub use sandboxes::{Sandboxes, interrupt, serve_if_asked, shut_down};
pub use surroundings::{GIT_FOLDER, History, REPOSITORY, Shared, Surroundings};
