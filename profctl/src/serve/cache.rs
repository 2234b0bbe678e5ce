//! The last few things that were loaded. Requests that want the same one wait for one load.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lru::LruCache;

use super::failure::Result;

type Slot<T> = Arc<OnceLock<Result<Arc<T>>>>;

pub(super) struct Cache<K, T>(Mutex<LruCache<K, Slot<T>>>);

impl<K: Hash + Eq, T> Cache<K, T> {
    pub(super) fn new(capacity: NonZeroUsize) -> Self {
        Self(Mutex::new(LruCache::new(capacity)))
    }

    /// Without a key, nothing is kept.
    pub(super) fn get(&self, key: Option<K>, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = key.map(|key| self.slot(key)).unwrap_or_default();
        slot.get_or_init(|| load().map(Arc::new)).clone()
    }

    fn slot(&self, key: K) -> Slot<T> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.get_or_insert(key, Slot::default).clone()
    }
}
