//! Reads a sample's stack for the unwinder, from the kernel's chain or from the copies.

use profiler_common::{BASE_BYTES, FrameRecord, MAX_TOP_BYTES};

use super::budget::{Needs, SAME_STACK};
use crate::capture::StackMemory;

/// Reads words for one walk, and notes how much of the top that took.
pub(crate) struct StackReader<'a> {
    memory: &'a StackMemory<'a>,
    /// The record that was last read. A walk meets them in order.
    cursor: usize,
    has_used_chain: bool,
    /// The highest address that was not in the chain.
    highest: u64,
    needs: Needs,
}

impl<'a> StackReader<'a> {
    pub(crate) fn new(memory: &'a StackMemory<'a>) -> Self {
        Self { memory, cursor: 0, has_used_chain: false, highest: 0, needs: Needs::default() }
    }

    /// `is_whole` says whether the walk has reached its root.
    pub(crate) fn needs(&self, is_whole: bool) -> Needs {
        let last = self.memory.chain.get(self.cursor).filter(|_| is_whole && self.has_used_chain);
        let root =
            last.filter(|last| self.highest < last.address.saturating_add(BASE_BYTES as u64));
        Needs { chain_root: root.map(|root| root.return_address), ..self.needs }
    }

    pub(super) fn is_in_top(&self, address: u64) -> bool {
        self.memory.top.word(address).is_some()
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
        (self.cursor, self.has_used_chain) = (at, true);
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
        self.has_used_chain = true;
        Some(match chain[self.cursor] {
            record if address != record.address => record.return_address,
            _ => self.saved_frame_pointer(),
        })
    }

    fn in_copies(&mut self, address: u64) -> Option<u64> {
        let StackMemory { chain, top, .. } = self.memory;
        let copied = self.memory.copied_word(address);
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
            let offset = address.wrapping_sub(top.start);
            self.needs.has_other_stack |= offset >= MAX_TOP_BYTES as u64;
            if offset < SAME_STACK {
                self.needs.top_bytes = self.needs.top_bytes.max(offset + 8);
            }
        }
        self.highest = self.highest.max(address);
        copied
    }
}
