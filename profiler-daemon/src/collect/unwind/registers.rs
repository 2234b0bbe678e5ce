//! Keeps track of the general registers from one frame to the next.

use profiler_binary::unwind::{Others, Register};

/// A saved register is read only when a rule needs it: it may lie beyond the copy.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Known(u64),
    At(u64),
    Lost,
}

/// One that no rule mentions keeps its value. Assembly relies on that in its own subroutines.
pub(super) struct OtherRegisters {
    /// A bit for each register whose word is its value, and for each whose word is its address.
    known: u32,
    saved: u32,
    words: [u64; 32],
}

impl OtherRegisters {
    pub(super) fn new(values: [u64; 32]) -> Self {
        Self { known: u32::MAX, saved: 0, words: values }
    }

    pub(super) fn saved_at(addresses: [u64; 32]) -> Self {
        Self { known: 0, saved: u32::MAX, words: addresses }
    }

    pub(super) fn get(&self, Register(number): Register) -> Value {
        match self.words.get(usize::from(number)) {
            Some(&address) if self.saved >> number & 1 != 0 => Value::At(address),
            Some(&value) if self.known >> number & 1 != 0 => Value::Known(value),
            _ => Value::Lost,
        }
    }

    #[inline]
    pub(super) fn restore(&mut self, rule: &Others, cfa: u64, sp: u64) {
        let lost = rule.changed & !rule.saved;
        (self.known, self.saved) = (self.known & !lost, self.saved & !lost);
        for (Register(number), offset) in rule.slots() {
            let slot = cfa.wrapping_add_signed(offset.into());
            // One below the stack pointer has been popped.
            if slot >= sp || cfa < sp {
                self.words[usize::from(number) % 32] = slot;
                self.saved |= 1 << number;
            }
        }
    }
}
