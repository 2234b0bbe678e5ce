//! How much of its stack a process sends with each sample.
//!
//! It starts generous, so that a short process is whole too. It shrinks while the kernel's chain
//! proves enough, and grows at once when a walk wants more.

use profiler_common::MAX_TOP_BYTES;

/// Enough for a leaf of the C library.
const SMALLEST: u32 = 512;
const LARGEST: u32 = MAX_TOP_BYTES as u32;
const FIRST_TRIAL: u32 = 256;
const LONGEST_TRIAL: u32 = 1 << 16;
/// A wish further up than this is for another stack, which no budget reaches.
const SAME_STACK: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    /// None until the first decision.
    bytes: Option<u32>,
    most_wanted: u32,
    samples: u32,
    /// How many samples must agree before it shrinks.
    trial: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes: None, most_wanted: 0, samples: 0, trial: FIRST_TRIAL }
    }
}

impl Budget {
    pub(crate) fn is_decided(&self) -> bool {
        self.bytes.is_some()
    }

    /// Notes what a walk wanted and what its sample had. Returns the new budget, if it changes.
    pub(crate) fn observe(&mut self, wanted: u64, copied: usize) -> Option<u32> {
        let wanted = if wanted > SAME_STACK { 0 } else { wanted as u32 };
        self.most_wanted = self.most_wanted.max(wanted);
        self.samples += 1;
        let fell_short = wanted as usize > copied;
        let bytes = if fell_short && self.bytes.is_none_or(|bytes| bytes < wanted.min(LARGEST)) {
            // Each shrinking that proves hasty costs stacks, so the next takes longer.
            self.trial = (self.trial * 8).min(LONGEST_TRIAL);
            LARGEST
        } else if self.samples >= self.trial {
            (self.most_wanted * 2).next_power_of_two().clamp(SMALLEST, LARGEST)
        } else {
            return None;
        };
        // What a walk once wanted fades slowly.
        (self.samples, self.most_wanted) = (0, self.most_wanted / 8 * 7);
        (self.bytes.replace(bytes) != Some(bytes)).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(budget: &mut Budget, wanted: u64, copied: usize, samples: usize) -> Vec<u32> {
        (0..samples).filter_map(|_| budget.observe(wanted, copied)).collect()
    }

    #[test]
    fn shrinks_for_frame_pointer_code_and_grows_at_the_first_cut() {
        let mut budget = Budget::default();
        assert_eq!(changes(&mut budget, 8, 4096, 1000), [512]);
        assert_eq!(changes(&mut budget, 3000, 512, 10), [128 * 1024]);
        assert_eq!(changes(&mut budget, 3000, 8192, 2000).len(), 0, "the second trial is longer");
        assert_eq!(changes(&mut budget, 3000, 8192, 100), [8192]);
    }

    #[test]
    fn a_wish_for_another_stack_costs_nothing() {
        assert_eq!(changes(&mut Budget::default(), 1 << 40, 512, 1000), [512]);
    }
}
