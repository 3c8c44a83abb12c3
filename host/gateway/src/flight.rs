//! Work that is done once for all who ask for it at the same time, and that outlives them.

use crate::lock::lock;
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

/// Each caller holds a receiver, so the channel knows when all of them have gone.
type Channels<T> = Mutex<HashMap<String, watch::Sender<Option<T>>>>;

/// The work under way, by key. Finished work leaves nothing behind.
pub struct Flights<T> {
    channels: Arc<Channels<T>>,
    /// Each running task holds a receiver of this.
    running: watch::Sender<()>,
}

impl<T: Clone + Send + Sync + 'static> Flights<T> {
    pub fn new() -> Self {
        Self { channels: Arc::default(), running: watch::Sender::new(()) }
    }

    /// The result of the work under way for `key`, started by `work` if there is none.
    /// `None` means that the work ended without one, as by a panic.
    pub async fn share<F>(&self, key: &str, work: impl FnOnce(Flight<T>) -> F) -> Option<T>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (mut receiver, to_start) = {
            let mut channels = lock(&self.channels);
            match channels.get(key) {
                Some(sender) => (sender.subscribe(), None),
                None => {
                    let (sender, receiver) = watch::channel(None);
                    channels.insert(key.to_owned(), sender.clone());
                    (receiver, Some(Flight { key: key.to_owned(), sender, channels: self.channels.clone() }))
                }
            }
        };
        if let Some(flight) = to_start {
            let (work, running) = (work(flight), self.running.subscribe());
            // Its log lines belong to the trial that asked first.
            let work = tracing::Instrument::in_current_span(work);
            tokio::spawn(async move {
                work.await;
                drop(running);
            });
        }
        receiver.wait_for(Option::is_some).await.ok()?.clone()
    }

    /// Waits until no work is under way.
    pub async fn settle(&self) {
        self.running.closed().await;
    }
}

/// The worker's end of one piece of work.
pub struct Flight<T> {
    key: String,
    sender: watch::Sender<Option<T>>,
    channels: Arc<Channels<T>>,
}

impl<T> Flight<T> {
    /// Waits for `turn`, unless every caller goes first. After `None`, nobody can join this flight.
    pub async fn while_wanted<R>(&self, turn: impl Future<Output = R>) -> Option<R> {
        let mut turn = pin!(turn);
        loop {
            let reached = tokio::select! {
                value = &mut turn => Some(value),
                () = self.sender.closed() => None,
            };
            // Callers join under this lock, so none can slip in between the count and the removal.
            let mut channels = lock(&self.channels);
            if self.sender.is_closed() {
                channels.remove(&self.key);
                return None;
            }
            if reached.is_some() {
                return reached;
            }
        }
    }

    pub fn finish(self, result: T) {
        // Closed first: a caller who has the result and asks again must start anew, not get it again.
        self.close();
        self.sender.send_replace(Some(result));
    }

    fn close(&self) {
        let mut channels = lock(&self.channels);
        if channels.get(&self.key).is_some_and(|sender| sender.same_channel(&self.sender)) {
            channels.remove(&self.key);
        }
    }
}

impl<T> Drop for Flight<T> {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_leaves_nothing_behind_whether_it_finishes_or_panics() {
        let flights = Flights::new();
        assert_eq!(flights.share("a", |flight| async move { flight.finish(1) }).await, Some(1));
        let broken = |flight| async move {
            let _held = flight;
            panic!("a bug in a backend")
        };
        assert_eq!(flights.share("b", broken).await, None);
        flights.settle().await;
        assert!(lock(&flights.channels).is_empty());
    }
}
