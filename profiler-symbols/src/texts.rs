//! A sorted table of names by numbers, such as addresses, which a scratch file keeps.

use crate::scratch::{Scratch, Stored};

pub(crate) struct Texts {
    /// Each key, and where its text ends.
    entries: Stored<[u64; 2]>,
    bytes: Stored<u8>,
}

impl Texts {
    /// Texts with the same key keep their order.
    pub(crate) fn new(mut texts: Vec<(u64, &[u8])>, scratch: &Scratch) -> Self {
        texts.sort_by_key(|&(key, _)| key);
        let mut bytes = Vec::new();
        let entry = |(key, text)| {
            bytes.extend_from_slice(String::from_utf8_lossy(text).as_bytes());
            [key, bytes.len() as u64]
        };
        let entries = scratch.store(texts.into_iter().map(entry).collect());
        Self { entries, bytes: scratch.store(bytes) }
    }

    pub(crate) fn get(&self, key: u64) -> impl Iterator<Item = &str> {
        let first = self.entries.partition_point(|entry| entry[0] < key);
        let places = (first..self.entries.len()).take_while(move |&at| self.entries[at][0] == key);
        places.filter_map(|at| {
            let start = at.checked_sub(1).map_or(0, |before| self.entries[before][1]);
            str::from_utf8(&self.bytes[start as usize..self.entries[at][1] as usize]).ok()
        })
    }
}

/// The reverse: addresses by name. It keeps only a hash of each name, of 64 bits.
pub(crate) struct Addresses(Stored<[u64; 2]>);

impl Addresses {
    pub(crate) fn new(
        named: impl Iterator<Item = (impl AsRef<[u8]>, u64)>,
        scratch: &Scratch,
    ) -> Self {
        let mut entries: Vec<_> = named.map(|(name, at)| [hash(name.as_ref()), at]).collect();
        entries.sort_unstable();
        Self(scratch.store(entries))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lowest first.
    pub(crate) fn get(&self, name: &str) -> impl Iterator<Item = u64> {
        let key = hash(name.as_bytes());
        let from = &self.0[self.0.partition_point(|entry| entry[0] < key)..];
        from.iter().take_while(move |entry| entry[0] == key).map(|entry| entry[1])
    }
}

fn hash(name: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), name)
}
