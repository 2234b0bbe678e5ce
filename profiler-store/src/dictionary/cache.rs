//! The IDs of the hashes that were met lately.

use foldhash::HashMap;

/// Just fills a table of 2^16 slots; the two generations then take 2.2 MB.
const GENERATION: usize = 56_000;

/// When the young generation is full the old one is dropped, so what is in use stays.
#[derive(Default)]
pub(super) struct Cache {
    young: HashMap<u64, u64>,
    old: HashMap<u64, u64>,
}

impl Cache {
    pub(super) fn get(&mut self, hash: u64) -> Option<u64> {
        if let Some(&id) = self.young.get(&hash) {
            return Some(id);
        }
        let id = *self.old.get(&hash)?;
        self.insert(hash, id);
        Some(id)
    }

    pub(super) fn insert(&mut self, hash: u64, id: u64) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash, id);
    }
}
