//! What middleware sees of a request, and what its edits do to it. Nothing here calls a plugin or a model.
//!
//! A [`Draft`] is one request under edit. It reads the request as items, finds in a [`Memory`](crate::Memory) the edits of the
//! conversation's earlier calls, takes new ones, and writes the request that is sent.

// Each group depends only on the groups below it.
mod account;
mod bill;
mod edit;

mod rewrite;
mod view;

mod content;
mod draft;

mod recall;

mod conversation;
mod settings;
mod turns;

mod kept;

mod items;
mod source;

#[cfg(test)]
mod tests;

pub use bill::Bill;
pub use draft::{Cache, Draft, Target};
pub use edit::Edit;
pub use items::{Kind, exit_code};
pub use rewrite::Rewritten;
pub use source::Source;
pub use view::{ReplyView, View};
