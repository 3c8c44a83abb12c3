//! The graph runner. It knows nodes only through [`Runnable`], and hands finished runs to a [`Sink`].

mod agent;
mod context;
mod halt;
mod node;
mod runner;
mod scope;
mod script;
mod trace;
mod workspaces;

pub use agent::ModelMap;
pub use context::{Caps, Context, NodeState};
pub use halt::Halt;
pub use node::{Feeder, Input, Runnable, Sink};
pub use runner::{Finished, Flow, Stage};
pub use scope::Scope;
pub use script::Script;
pub use trace::{CallTrace, CommandTrace, NodeVerdict, Output, Run, Step};
