//! What is kept of a block's first bytes, to tell later whether it is still the same block.

use foldhash::HashMap;
use profiler_common::MIXER;
use profiler_common::heap::{DIGEST_WORDS, digest};

#[derive(Clone, Copy, Default)]
pub(super) struct Digest {
    pub(super) whole: u64,
    /// One for each word. The BPF program, which takes the digests of pages, gives none.
    words: [u16; DIGEST_WORDS],
    /// Whether a word tells the block from the others, as a pointer to its key does.
    is_unique: [bool; DIGEST_WORDS],
    /// Whether the first word may be the link that most allocators put into a freed block.
    may_be_free: bool,
}

impl Digest {
    /// `is_glibc` says that no other allocator can have made the block at `address`.
    pub(super) fn of(words: &[u64; DIGEST_WORDS], address: u64, is_glibc: bool) -> Self {
        let short = |word: u64| (word.wrapping_mul(MIXER) >> 48) as u16;
        // glibc hides its links by the number of their page, which tells them from a program's own.
        let link = words[0] ^ address >> 12;
        let is_near = link.abs_diff(address) < words[0].abs_diff(address).min(1 << 32);
        let may_be_free = !is_glibc || link == 0 || is_near;
        Self { words: words.map(short), may_be_free, ..Self::of_page(digest(words)) }
    }

    pub(super) fn of_page(whole: u64) -> Self {
        Self { whole, ..Self::default() }
    }

    /// For the blocks of one burst.
    pub(super) fn find_unique_words(digests: &mut [&mut Self]) {
        let mut counts = HashMap::<(usize, u16), u32>::default();
        for word in digests.iter().flat_map(|digest| digest.words.into_iter().enumerate()) {
            *counts.entry(word).or_default() += 1;
        }
        for Self { words, is_unique, .. } in digests {
            *is_unique = std::array::from_fn(|at| words[at] != 0 && counts[&(at, words[at])] == 1);
        }
    }

    /// Whether the block may only have got a new link, count or time: at least half of its words are
    /// the same, and one of those is its own.
    pub(super) fn resembles(&self, later: &Self, size: u64) -> bool {
        let words = DIGEST_WORDS.min(size.div_ceil(8) as usize);
        let is_same = |&at: &usize| self.words[at] == later.words[at];
        // glibc's other lists link both ways.
        let is_freed = !is_same(&0) && (later.may_be_free || !is_same(&1));
        let mut same = (0..words).filter(is_same);
        !is_freed && 2 * same.clone().count() >= words && same.any(|at| self.is_unique[at])
    }
}
