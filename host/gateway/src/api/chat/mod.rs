//! OpenAI's Chat Completions, which most other servers speak too.

mod reply;
mod request;
mod stream;

pub use reply::{read_reply, tool_calls, write_reply};
pub use request::{provider_tools, read_request, tool_json, write_request};
pub use stream::{Stream, events};
