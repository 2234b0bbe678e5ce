//! A bounded map from the hashes that were met lately.

use foldhash::HashMap;

/// Just fills a table of 2^16 slots. With IDs as values, the two generations then take 2.2 MB.
const GENERATION: usize = 56_000;

/// When the young generation is full the old one is dropped, so what is in use stays. Unlike a
/// list in order of use, that needs no links and no allocation for each entry.
#[derive(Default)]
pub struct RecentHashes<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
}

impl<V: Copy> RecentHashes<V> {
    pub fn get(&mut self, hash: u64) -> Option<V> {
        if let Some(&value) = self.young.get(&hash) {
            return Some(value);
        }
        let value = *self.old.get(&hash)?;
        self.insert(hash, value);
        Some(value)
    }

    pub fn insert(&mut self, hash: u64, value: V) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash, value);
    }
}

#[test]
fn a_hash_that_is_in_use_outlasts_any_number_of_others() {
    let mut recent = RecentHashes::default();
    recent.insert(0, 'a');
    for hash in 1..5 * GENERATION as u64 {
        recent.insert(hash, 'b');
        if hash % 1000 == 0 {
            assert_eq!(recent.get(0), Some('a'));
        }
    }
    assert_eq!(recent.get(1), None);
    assert!(recent.young.len() + recent.old.len() <= 2 * GENERATION);
}
