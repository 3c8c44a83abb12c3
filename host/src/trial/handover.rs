//! The way by which one trial's first attempt reaches the trials that begin with the same.

use crate::flow::{Progress, Recollection};
use std::sync::Mutex;
use tokio::sync::oneshot::{Receiver, Sender, channel};

/// A first attempt whose nodes have run, with a sandbox of its own, and all that its nodes remember.
pub struct Begun {
    pub progress: Progress,
    pub recollection: Recollection,
}

/// One trial's ends of the way. By default it has none.
#[derive(Default)]
pub struct Handover {
    followers: Mutex<Vec<Sender<Begun>>>,
    awaited: Option<Receiver<Begun>>,
    received: Mutex<Option<Begun>>,
}

impl Handover {
    pub fn add_follower(&mut self) -> Self {
        let (sender, receiver) = channel();
        self.followers.get_mut().expect("no holder panics").push(sender);
        Self { awaited: Some(receiver), ..Self::default() }
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.is_some()
    }

    /// Waits until the attempt has come, or never will. False, at once, if none is awaited.
    pub async fn wait(&mut self) -> bool {
        let Some(awaited) = self.awaited.take() else { return false };
        self.received = Mutex::new(awaited.await.ok());
        true
    }

    /// Only once, as is [`Self::take_followers`].
    pub(super) fn take_received(&self) -> Option<Begun> {
        self.received.lock().expect("no holder panics").take()
    }

    /// One that is dropped makes its own first attempt.
    pub(super) fn take_followers(&self) -> Vec<Sender<Begun>> {
        std::mem::take(&mut self.followers.lock().expect("no holder panics"))
    }
}
