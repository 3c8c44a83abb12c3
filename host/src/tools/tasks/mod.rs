//! `harnest tasks`: makes tasks, lists them and checks them.

mod check;
mod from_git;
mod import;
mod maker;
mod new;
mod repository;
mod summary;

pub use check::{check_tasks, list_tasks};
pub use from_git::tasks_from_git;
pub use import::import_tasks;
pub use new::new_task;
pub use repository::RepositoryOptions;
