//! A function for each job of the `harnest` command other than `optimize`, which is [`Project`](crate::Project).
//!
//! Each does what its command does, and gives a [`Printout`](crate::Printout) with the command's text and JSON. Errors
//! name the command's flags, which are the fields of [`Options`](crate::Options) or the function's arguments.

mod apply;
mod compare;
mod diagnose;
mod doctor;
mod export;
mod graph;
mod init;
mod panel;
mod plugin;
mod replay;
mod report;
mod review;
mod run;
mod show;
mod tasks;

pub use crate::plugin::Kind as PluginKind;
pub use crate::serve::{ServeOptions, Served, Server};
pub use crate::slice::DEFAULT_BUDGET as DEFAULT_SLICE;
pub use apply::{apply, undo};
pub use compare::{CompareOptions, compare};
pub use diagnose::{diagnose, slice};
pub use doctor::doctor;
pub use export::export;
pub use graph::graph;
pub use init::init;
pub use plugin::{Language, check_plugin, list_plugins, new_plugin, try_move};
pub use replay::{ReplayMode, replay};
pub use report::{report, watch_report};
pub use review::{install_review_hook, review, review_push, review_push_to};
pub use run::{FolderWork, resume, run, run_in_folder};
#[doc(hidden)]
pub use run::{harbor_agent, install_for_harbor, vet_for_harbor};
pub use show::{show, show_failures, trajectory};
pub use tasks::{RepositoryOptions, check_tasks, import_tasks, list_tasks, new_task, tasks_from_git};
