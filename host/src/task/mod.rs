//! Tasks in Harbor's format or the older one of Terminal-Bench: an instruction, an environment and a hidden verifier, in one folder each.
//!
//! A task is read whole when it is loaded, so that every trial gets the files that its digest describes.

// Each group depends only on the groups below it.
mod set;

mod newer;
mod older;
mod selection;

mod containers;
mod model;
mod source;

mod config;

mod artifacts;
mod offers;

mod access;

mod compose;
mod scripts;

mod dataset;
mod folder;
mod instruction;
mod pitfalls;
mod repository;
mod scalars;
pub mod starter;
mod variables;

#[cfg(test)]
mod tests;

pub use access::Access;
pub use folder::{Content, File};
pub use model::{Grading, Part, SOLUTION_SCRIPT, Step, Task};
pub use offers::Offers;
pub use repository::is_url;
pub use selection::Selection;
pub use set::{TaskSet, load, refusal_under_harbor};
pub use source::{is_remote, pinned, without_password};
