//! Reads a sample's stack for the unwinder, from the kernel's chain or from the copies.

use profiler_common::{BASE_BYTES, FrameRecord};

use crate::capture::StackMemory;

/// Reads words for one walk, and notes how much of the top that took.
pub(crate) struct StackReader<'a> {
    memory: &'a StackMemory<'a>,
    /// The record that was last read. A walk meets them in order.
    cursor: usize,
    /// The size of a copy of the top that would have served every read, failed ones too.
    pub(crate) wanted: u64,
}

impl<'a> StackReader<'a> {
    pub(crate) fn new(memory: &'a StackMemory<'a>) -> Self {
        Self { memory, cursor: 0, wanted: 0 }
    }

    #[inline(never)]
    pub(crate) fn read(&mut self, address: u64) -> Option<u64> {
        let near = (self.cursor + 2).min(self.memory.chain.len());
        self.in_chain(address, near).or_else(|| self.in_copies(address))
    }

    /// The saved frame pointer and the return address at `address`, if it is the chain's next record.
    #[inline]
    pub(super) fn next_record(&mut self, address: u64) -> Option<(u64, u64)> {
        let chain = self.memory.chain;
        let at = self.cursor + usize::from(chain.get(self.cursor)?.address != address);
        let record = chain.get(at).filter(|record| record.address == address)?;
        self.cursor = at;
        Some((self.saved_frame_pointer(), record.return_address))
    }

    fn saved_frame_pointer(&self) -> u64 {
        self.memory.chain.get(self.cursor + 1).map_or(self.memory.chain_next, |next| next.address)
    }

    fn in_chain(&mut self, address: u64, end: usize) -> Option<u64> {
        let chain = self.memory.chain;
        let holds = |record: &FrameRecord| {
            address == record.address || address == record.address.wrapping_add(8)
        };
        self.cursor += chain.get(self.cursor..end)?.iter().position(holds)?;
        Some(match chain[self.cursor] {
            record if address != record.address => record.return_address,
            _ => self.saved_frame_pointer(),
        })
    }

    fn in_copies(&mut self, address: u64) -> Option<u64> {
        let StackMemory { chain, top, base, .. } = *self.memory;
        let copied = top.word(address).or_else(|| base.word(address));
        // The far search comes last: code without frame pointers would pay for it at each read.
        if copied.is_none()
            && let Some(word) = self.in_chain(address, chain.len())
        {
            return Some(word);
        }
        // What lies just above the last record comes with any budget.
        let above_chain =
            chain.last().and_then(|last| address.checked_sub(last.address.checked_add(16)?));
        if copied.is_none() || above_chain.is_none_or(|offset| offset > BASE_BYTES as u64 - 8) {
            self.wanted = self.wanted.max(address.saturating_sub(top.start).saturating_add(8));
        }
        copied
    }
}
