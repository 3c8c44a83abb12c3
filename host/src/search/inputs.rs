//! What every part of a search works from.

use crate::plugin::{Configured, Registry};
use crate::study::{Config, Study};
use crate::trial::ReadySpec;
use std::sync::Arc;

/// A search with all its input loaded and checked.
pub struct Search<'a> {
    pub config: &'a Config,
    pub registry: &'a Registry,
    pub study: &'a Study,
    pub baseline: Arc<ReadySpec>,
    /// The user's own specs, each with the name of its file.
    pub given: Vec<(String, Arc<ReadySpec>)>,
    pub moves: Vec<Configured>,
    /// For a search that is one arm of an experiment: the question that all arms put to the held-out tasks together.
    pub question: Option<String>,
}

/// Does arithmetic on rayon, without holding up the threads that wait for models and sandboxes.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (send, receive) = tokio::sync::oneshot::channel();
    rayon::spawn(move || drop(send.send(work())));
    receive.await.expect("rayon runs what it is given")
}
