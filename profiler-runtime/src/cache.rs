//! What has been read from all processes, within one bound.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use lru::LruCache;

use crate::function::Function;

const MOST_BYTES: usize = 16 << 20;
/// What an entry takes beyond its value: its key, its links, and its share of the table.
const BYTES_AN_ENTRY: usize = 112;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) process: u64,
    pub(crate) address: u64,
    /// Tells apart what has had the address over time.
    pub(crate) stamp: u64,
}

pub struct Cache {
    /// Each with its size. A runtime keeps values of its own types.
    entries: LruCache<Key, (Box<dyn Any + Send>, usize), RandomState>,
    bytes: usize,
    /// Workers that run the same code share its names and lines.
    functions: HashSet<Arc<Function>>,
    /// The size of the functions that are new since the last entry, which is charged for them.
    uncharged: usize,
    /// When `functions` is this large, those that nobody uses are dropped.
    sweep_at: usize,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            entries: LruCache::unbounded_with_hasher(RandomState::default()),
            bytes: 0,
            functions: HashSet::default(),
            uncharged: 0,
            sweep_at: 0,
        }
    }
}

impl Cache {
    pub(crate) fn get<T: Any>(&mut self, key: Key) -> Option<&mut T> {
        self.entries.get_mut(&key)?.0.downcast_mut()
    }

    /// `heap_bytes` is what the value owns, functions aside.
    pub(crate) fn put<T: Any + Send>(&mut self, key: Key, value: T, heap_bytes: usize) {
        let bytes =
            BYTES_AN_ENTRY + size_of::<T>() + heap_bytes + std::mem::take(&mut self.uncharged);
        self.bytes += bytes;
        if let Some((_, replaced)) = self.entries.put(key, (Box::new(value), bytes)) {
            self.bytes -= replaced;
        }
        while self.bytes > MOST_BYTES
            && let Some((_, (_, dropped))) = self.entries.pop_lru()
        {
            self.bytes -= dropped;
        }
    }

    pub(crate) fn intern(&mut self, function: Function) -> Arc<Function> {
        if let Some(known) = self.functions.get(&function) {
            return known.clone();
        }
        if self.functions.len() >= self.sweep_at {
            self.functions.retain(|function| Arc::strong_count(function) > 1);
            self.sweep_at = self.functions.len() * 5 / 4 + 256;
        }
        self.uncharged += function.bytes();
        let function = Arc::new(function);
        self.functions.insert(function.clone());
        function
    }
}

#[test]
fn endless_new_functions_take_bounded_room_and_spare_the_one_in_use() {
    let mut cache = Cache::default();
    let key = |address| Key { process: 1, address, stamp: 0 };
    for number in 0..40_000 {
        let function = cache.intern(Function::stub(&format!("{number:2000}")));
        cache.put(key(number), function, 0);
        assert!(cache.get::<Arc<Function>>(key(0)).is_some());
    }
    let held: usize = cache.functions.iter().map(|function| function.bytes()).sum();
    assert!(held < MOST_BYTES * 3 / 2, "{held}");
}
