//! The graph runner. It knows nodes only through [`Runnable`], and hands finished runs to a [`Sink`].

mod agent;
mod chat;
mod context;
mod conversation;
mod halt;
mod memo;
mod middleware;
mod node;
mod parts;
mod routes;
mod runner;
mod scope;
mod script;
mod trace;
mod watch;
mod workspaces;

pub use agent::{ModelMap, http};
pub use context::{Caps, Context, NodeState, Recollection};
pub use conversation::{ConversationTrace, ToolTrace};
pub use halt::Halt;
pub use middleware::{Chain, Estimate, Middleware, Passage, Recorded};
pub use node::{Feeder, Input, Runnable, Sink};
pub use runner::{Finished, Flow, Progress, Stage};
pub use scope::Scope;
pub use script::Script;
pub use trace::{CallTrace, CommandTrace, EditTrace, NodeVerdict, Output, Run, Step};
