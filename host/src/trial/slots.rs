//! The slots for trials that run at once. A trial that hands off is parked, and revisited after the rest.
//!
//! A parked trial keeps its sandbox, and so its slot. While others wait for a slot, it is revisited at once.

use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

#[derive(Clone, Copy)]
struct Counts {
    unstarted: usize,
    /// With those that are parked.
    alive: usize,
    parked: usize,
}

pub struct Slots {
    free: Arc<Semaphore>,
    count: usize,
    revisits: bool,
    counts: watch::Sender<Counts>,
}

pub struct Slot {
    _permit: Option<OwnedSemaphorePermit>,
    count: usize,
    revisits: bool,
    counts: watch::Sender<Counts>,
}

impl Slots {
    /// `count` of them, for this many `trials`.
    pub fn new(count: usize, trials: usize, revisits: bool) -> Self {
        let counts = watch::Sender::new(Counts { unstarted: trials, alive: 0, parked: 0 });
        Self { free: Arc::new(Semaphore::new(count)), count, revisits, counts }
    }

    pub async fn take(&self) -> Slot {
        let _permit = self.free.clone().acquire_owned().await.ok();
        self.counts.send_modify(|counts| {
            (counts.unstarted, counts.alive) = (counts.unstarted.saturating_sub(1), counts.alive + 1)
        });
        Slot { _permit, count: self.count, revisits: self.revisits, counts: self.counts.clone() }
    }

    /// No further trial starts.
    pub fn close(&self) {
        self.counts.send_modify(|counts| counts.unstarted = 0);
    }
}

impl Slot {
    /// Waits for the revisit. False, at once, if there is none.
    pub(super) async fn park(&self) -> bool {
        let Counts { unstarted, alive, .. } = *self.counts.borrow();
        if self.revisits && unstarted + alive <= self.count {
            self.counts.send_modify(|counts| counts.parked += 1);
            drop(self.counts.subscribe().wait_for(|now| now.unstarted == 0 && now.parked >= now.alive).await);
        }
        self.revisits
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.counts.send_modify(|counts| counts.alive -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn a_trial_waits_for_the_others_only_if_none_needs_its_slot() {
        let slots = Slots::new(2, 3, true);
        let (first, second) = (slots.take().await, slots.take().await);
        assert_eq!(first.park().now_or_never(), Some(true));
        assert!(slots.take().now_or_never().is_none());
        drop(first);
        let mut parked = Box::pin(second.park());
        assert_eq!(parked.as_mut().now_or_never(), None);
        let third = slots.take().await;
        assert_eq!(parked.as_mut().now_or_never(), None);
        drop(third);
        assert_eq!(parked.now_or_never(), Some(true));
    }
}
