//! OpenAI's Responses.

mod reply;
mod request;
mod stream;
mod tools;

pub use reply::{client_call, flat_name, read_reply, write_reply};
pub use request::{provider_tools, read_request, write_request};
pub use stream::{Stream, events};
pub use tools::all_tools;
