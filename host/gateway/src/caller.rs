//! What a backend needs from whoever makes a call, while the call is under way.

use crate::chat::{ModelError, Reply};
use crate::rejection::Rejection;
use std::time::Duration;

/// Whoever pays for a call, and decides whether it is sent again.
pub trait Caller: Sync {
    /// Waits before a request is sent again, or fails if it should not be.
    fn pause(&self, wait: Duration) -> impl Future<Output = Result<(), ModelError>> + Send;
    /// Takes the provider's answer to the last try, just before the call fails.
    fn rejected(&self, rejection: Rejection);
    /// Takes a try that failed and is billed all the same.
    fn charge(&self, failed: Reply) -> impl Future<Output = Result<(), ModelError>> + Send;
}
