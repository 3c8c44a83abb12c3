//! Where edits and reasoning wait for their conversation's next call.

use crate::lock::lock;
use sha2::{Digest, Sha256};
use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

/// A digest of a conversation up to some point. Only someone who has that conversation can know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

impl Key {
    pub fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }

    /// The key of this followed by `more`.
    pub fn then(self, more: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(more).finalize().into())
    }
}

/// A store that may forget. Each value is all that a conversation needs, so what is found is whole.
pub trait Memory: Send + Sync {
    fn get(&self, key: Key) -> Option<Vec<u8>>;
    fn put(&self, key: Key, value: Vec<u8>);
}

/// Holds the values that were put last.
#[derive(Default)]
pub struct Recent(Mutex<Values>);

#[derive(Clone, Default)]
struct Values {
    by_key: HashMap<Key, Vec<u8>>,
    /// The oldest first.
    order: VecDeque<Key>,
    bytes: usize,
}

impl Clone for Recent {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

impl Memory for Recent {
    fn get(&self, key: Key) -> Option<Vec<u8>> {
        lock(&self.0).by_key.get(&key).cloned()
    }

    fn put(&self, key: Key, value: Vec<u8>) {
        /// Thousands of calls' worth, which a subagent may make before the main conversation goes on.
        const MAX_BYTES: usize = 32 << 20;
        let Values { by_key, order, bytes } = &mut *lock(&self.0);
        *bytes += value.len();
        match by_key.insert(key, value) {
            Some(old) => *bytes -= old.len(),
            None => order.push_back(key),
        }
        while *bytes > MAX_BYTES && order.len() > 1 {
            *bytes -= order.pop_front().and_then(|oldest| by_key.remove(&oldest)).map_or(0, |old| old.len());
        }
    }
}
