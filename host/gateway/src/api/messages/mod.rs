//! Anthropic's Messages.

mod reply;
mod request;
mod stream;

pub use reply::{read_reply, write_reply};
pub use request::{ATTRIBUTION, provider_tools, read_request, write_request};
pub use stream::{Stream, events};
