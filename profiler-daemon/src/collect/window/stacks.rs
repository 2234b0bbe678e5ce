//! The distinct stacks of a window, as lists of site numbers.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// The lists lie end to end. Finding one then misses the cache about twice, where a tree of frames
/// misses at every branch: the collector wakes to cold caches.
#[derive(Default)]
pub(crate) struct Stacks {
    /// For each stack, its length and then its sites. Its number is the place of the former.
    words: Vec<u32>,
    /// (number, hash), so that growing reads no stack.
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
}

impl Stacks {
    pub(super) fn intern(&mut self, sites: &[u32]) -> u32 {
        let Self { words, index, hasher } = self;
        let hash = hasher.hash_one(sites) as u32;
        // The table uses both ends of a 64-bit hash.
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_same = |&(stack, its): &(u32, u32)| its == hash && sites_at(words, stack) == sites;
        let entry = index.entry(widen(hash), is_same, |&(_, hash)| widen(hash));
        let add = || {
            let stack = words.len() as u32;
            words.push(sites.len() as u32);
            words.extend_from_slice(sites);
            (stack, hash)
        };
        entry.or_insert_with(add).get().0
    }

    /// From the leaf.
    pub(crate) fn sites(&self, stack: u32) -> &[u32] {
        sites_at(&self.words, stack)
    }

    pub(super) fn frames(&self) -> usize {
        self.words.len()
    }
}

fn sites_at(words: &[u32], stack: u32) -> &[u32] {
    &words[stack as usize + 1..][..words[stack as usize] as usize]
}
