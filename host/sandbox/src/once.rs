//! Slow work that many trials ask for at once, and that is done once in a process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::sync::OnceCell;

pub struct Once<T>(Mutex<BTreeMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone> Once<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// What `work` gave, or gives, for the first caller with this `key`.
    pub async fn get(&self, key: &str, work: impl Future<Output = T>) -> T {
        let cell = self.0.lock().expect("no holder panics").entry(key.to_owned()).or_default().clone();
        cell.get_or_init(|| work).await.clone()
    }
}
