//! Makes tasks in Harbor's format from a repository: from its commits, or from rows in SWE-bench's format.
//!
//! The scripts that such a task runs are in `templates/tasks/repository`.

// Each group depends only on the groups below it.
pub mod journal;
pub mod probe;

pub mod families;
pub mod grading;
pub mod image;
pub mod rewrite;
pub mod swe_bench;

pub mod folder;
pub mod history;

pub mod message;
pub mod patch;
pub mod paths;
pub mod reason;
pub mod results;
pub mod scripts;
