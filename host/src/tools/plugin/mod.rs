//! The tools for writing a plugin, and for looking at someone else's.

mod check;
mod dry_call;
mod find;
mod list;
mod new;
mod sample;
mod sample_conversation;
mod try_middleware;
mod try_move;
mod words;

pub use check::check_plugin;
pub use list::list_plugins;
pub use new::{Language, new_plugin};
pub use try_move::try_move;
