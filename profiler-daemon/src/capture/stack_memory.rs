//! What a sample knows of its stack: the kernel's chain, and copies of parts of it.

use profiler_common::{BLOCK, FrameRecord};

#[derive(Clone, Copy, Default)]
pub(crate) struct StackMemory<'a> {
    pub(crate) chain: &'a [FrameRecord],
    /// The frame pointer that the last record saved.
    pub(crate) chain_next: u64,
    pub(crate) top: Copied<'a>,
    /// What lies just above the last record, unless `top` holds it.
    pub(crate) base: Copied<'a>,
    /// The outer end of the thread's own stack, if the chain may not get there.
    pub(crate) far: Copied<'a>,
}

impl StackMemory<'_> {
    pub(crate) fn copied_word(&self, address: u64) -> Option<u64> {
        [&self.top, &self.base, &self.far].into_iter().find_map(|copy| copy.word(address))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Copied<'a> {
    pub(crate) start: u64,
    pub(crate) bytes: &'a [u8],
    /// Bit n is set when the n-th block that it touches could not be read.
    pub(crate) holes: u64,
}

impl Copied<'_> {
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        let word = self.bytes.get(address.checked_sub(self.start)? as usize..)?.first_chunk()?;
        let is_hole = |address: u64| {
            self.holes >> ((address / BLOCK as u64 - self.start / BLOCK as u64) % 64) & 1 != 0
        };
        (!is_hole(address) && !is_hole(address.saturating_add(7)))
            .then(|| u64::from_ne_bytes(*word))
    }
}
