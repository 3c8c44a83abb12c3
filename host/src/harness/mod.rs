//! A harness that a program builds and runs itself, with no project, task or study.

mod builder;
mod built;
mod native;
mod session;

pub use builder::{Builder, Plugin};
pub use built::Harness;
pub use native::{Host, Node, NodeError};
pub use session::Session;
