//! What each API's reader of streams offers.

use serde_json::Value;

/// What one event of a stream means for it.
#[derive(Debug, PartialEq)]
pub enum Progress {
    More,
    /// The reply is whole, though its usage may still follow.
    Ending,
    Ended,
    /// With the provider's error.
    Failed(Value),
}

/// Puts a streamed reply together, as it would have come without a stream.
pub trait Assembler: Send {
    fn add(&mut self, event: &Value) -> Progress;
    /// As far as it has come.
    fn whole(&mut self) -> Value;
}
