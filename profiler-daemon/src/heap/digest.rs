//! What is kept of a block's first bytes, to tell later whether it is still the same block.

use profiler_common::MIXER;
use profiler_common::heap::{DIGEST_WORDS, digest};

#[derive(Clone, Copy, Default)]
pub(super) struct Digest {
    pub(super) whole: u64,
    /// A byte for each word. The BPF program, which takes the digests of pages, gives none.
    words: [u8; DIGEST_WORDS],
}

impl Digest {
    pub(super) fn of(words: &[u64; DIGEST_WORDS]) -> Self {
        let byte = |word: u64| (word.wrapping_mul(MIXER) >> 56) as u8;
        Self { whole: digest(words), words: words.map(byte) }
    }

    pub(super) fn of_page(whole: u64) -> Self {
        Self { whole, ..Self::default() }
    }

    /// Whether at least half of the words are the same, as after a new link, count or time.
    pub(super) fn resembles(&self, other: &Self, size: u64) -> bool {
        let words = DIGEST_WORDS.min(size.div_ceil(8) as usize);
        let pairs = self.words.iter().zip(other.words).take(words);
        2 * pairs.filter(|&(&own, other)| own == other).count() >= words
    }
}
