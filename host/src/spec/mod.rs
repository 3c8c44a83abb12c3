//! A harness written down: nodes, edges and retry. Pure data, with no I/O.

mod data;
mod draw;
mod edits;
mod forks;
mod graph;

pub use data::{MAX_ATTEMPTS, MAX_MIDDLEWARE, MiddlewareSpec, NodeSpec, Retry, Settings, Spec, Workspace};
pub use draw::{Format, draw, middleware_label, retry_label};
pub use edits::Edits;
pub use forks::Forks;
pub use graph::Graph;
