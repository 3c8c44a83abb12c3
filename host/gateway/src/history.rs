//! The latest request of each conversation that one node holds, against which its next calls are stored.

use crate::body::{Body, Packed};
use crate::lock::lock;
use std::sync::{Arc, Mutex};

/// An agent with more at once has the one that it left longest ago stored whole again.
const MAX_CONVERSATIONS: usize = 32;

/// Clones share their requests. Each is there with its call's key, the latest last.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Vec<(String, Body)>>>);

impl History {
    /// A copy that shares no later request.
    pub fn separate(&self) -> Self {
        Self(Arc::new(Mutex::new(lock(&self.0).clone())))
    }

    /// `body` as what it adds to the nearest earlier request.
    pub fn pack(&self, body: &Body) -> Packed {
        let known = lock(&self.0);
        let nearest = body.nearest(known.iter().map(|(_, body)| body)).map(|index| &known[index]);
        body.pack(nearest.map(|(key, body)| (key.as_str(), body)))
    }

    /// Takes in a request, once its call is stored under `key`. `after` is the call that it was packed against.
    pub fn add(&self, key: &str, body: Body, after: Option<&str>) {
        let mut known = lock(&self.0);
        known.retain(|(earlier, old)| Some(earlier.as_str()) != after || !body.continues(old));
        if known.len() == MAX_CONVERSATIONS {
            known.remove(0);
        }
        known.push((key.into(), body));
    }
}
