//! The slots for trials that run at once. A trial that hands off gives up its slot, and is revisited after the rest.

use std::sync::Arc;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};

pub struct Slots {
    free: Arc<Semaphore>,
    count: u32,
    /// None where no trial is revisited.
    revisiting: Option<watch::Sender<bool>>,
}

pub struct Slot {
    permit: Mutex<Option<OwnedSemaphorePermit>>,
    free: Arc<Semaphore>,
    revisiting: Option<watch::Receiver<bool>>,
}

impl Slots {
    pub fn new(count: usize, revisits: bool) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count)),
            count: count as u32,
            revisiting: revisits.then(|| watch::Sender::new(false)),
        }
    }

    pub async fn take(&self) -> Slot {
        let permit = Mutex::new(self.free.clone().acquire_owned().await.ok());
        Slot { permit, free: self.free.clone(), revisiting: self.revisiting.as_ref().map(watch::Sender::subscribe) }
    }

    /// Waits until every trial has ended or is parked, and lets the parked ones go on.
    pub async fn revisit(&self) {
        drop(self.free.acquire_many(self.count).await);
        if let Some(revisiting) = &self.revisiting {
            revisiting.send_replace(true);
        }
    }
}

impl Slot {
    /// Waits for the revisit. False, at once, if there is none.
    pub(super) async fn park(&self) -> bool {
        let Some(mut revisiting) = self.revisiting.clone() else { return false };
        let mut permit = self.permit.lock().await;
        *permit = None;
        drop(revisiting.wait_for(|open| *open).await);
        *permit = self.free.clone().acquire_owned().await.ok();
        true
    }
}
