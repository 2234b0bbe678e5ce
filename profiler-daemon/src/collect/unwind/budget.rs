//! How much of its stack a process sends with each sample.
//!
//! It starts generous, so that a short process is whole too. It shrinks while the kernel's chain
//! proves enough, and grows at once when a walk wants more. A budget binds only the samples whose
//! chain reaches a known root, so a burst of code without frame pointers is whole from its start.

use profiler_common::{CopyPlan, MAX_TOP_BYTES};

/// Enough for a leaf of the C library.
const SMALLEST: u32 = 512;
const LARGEST: u32 = MAX_TOP_BYTES as u32;
const FIRST_TRIAL: u32 = 256;
const LONGEST_TRIAL: u32 = 1 << 16;
/// A wish further up than this is for another stack, which no budget reaches.
pub(super) const SAME_STACK: u64 = 8 << 20;

/// What one walk asked of its sample, whether or not that held it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) top_bytes: u64,
    /// Whether it read where no copy of the top reaches.
    pub(crate) has_other_stack: bool,
    /// The last return address in the chain, if the chain led to the root.
    pub(crate) chain_root: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    plan: CopyPlan,
    most_wanted: u32,
    has_other_stacks: bool,
    samples: u32,
    /// How many samples must agree before it shrinks.
    trial: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            plan: CopyPlan::UNDECIDED,
            most_wanted: 0,
            has_other_stacks: false,
            samples: 0,
            trial: FIRST_TRIAL,
        }
    }
}

impl Budget {
    pub(crate) fn is_decided(&self) -> bool {
        self.plan != CopyPlan::UNDECIDED
    }

    /// Notes what a walk wanted and what its sample had. Returns the new plan, if it changes.
    pub(crate) fn observe(&mut self, needs: Needs, copied: usize) -> Option<CopyPlan> {
        let before = self.plan;
        self.observe_top(
            if needs.top_bytes > SAME_STACK { 0 } else { needs.top_bytes as u32 },
            copied,
        );
        self.has_other_stacks |= needs.has_other_stack;
        self.plan.has_other_stacks |= u32::from(self.has_other_stacks);
        // A short process is not worth a call to the kernel.
        if let Some(root) = needs.chain_root.filter(|_| self.plan.bytes != 0) {
            let mut roots = self.plan.chain_roots.iter_mut();
            if let Some(slot) = roots.find(|slot| [0, root].contains(slot)) {
                *slot = root;
            }
        }
        (self.plan != before).then_some(self.plan)
    }

    fn observe_top(&mut self, wanted: u32, copied: usize) {
        self.most_wanted = self.most_wanted.max(wanted);
        self.samples += 1;
        if wanted as usize > copied && self.plan.bytes < wanted.min(LARGEST) {
            // Each shrinking that proves hasty costs stacks, so the next takes longer.
            self.trial = (self.trial * 8).min(LONGEST_TRIAL);
            self.plan.bytes = LARGEST;
        } else if self.samples >= self.trial {
            let bytes = (self.most_wanted * 2).next_power_of_two().clamp(SMALLEST, LARGEST);
            // A need that comes once in a few trials would move the budget to and fro for ever.
            if (SMALLEST..bytes).contains(&self.plan.bytes) {
                self.trial = (self.trial * 4).min(LONGEST_TRIAL);
            }
            self.plan.bytes = bytes;
            self.plan.has_other_stacks = std::mem::take(&mut self.has_other_stacks).into();
        } else {
            return;
        }
        // What a walk once wanted fades slowly.
        (self.samples, self.most_wanted) = (0, self.most_wanted / 8 * 7);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(budget: &mut Budget, top_bytes: u64, copied: usize, samples: usize) -> Vec<u32> {
        let needs = Needs { top_bytes, ..Needs::default() };
        (0..samples).filter_map(|_| Some(budget.observe(needs, copied)?.bytes)).collect()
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
    fn a_rare_need_lets_it_settle() {
        let mut budget = Budget::default();
        let mut round =
            || changes(&mut budget, 280, 512, 1).len() + changes(&mut budget, 8, 512, 999).len();
        let all: Vec<_> = (0..100).map(|_| round()).collect();
        assert_eq!(all[10..].iter().sum::<usize>(), 0, "{all:?}");
    }

    #[test]
    fn a_wish_for_another_stack_gets_that_and_no_more_of_the_top_until_it_is_over() {
        let mut budget = Budget::default();
        let elsewhere = Needs { has_other_stack: true, ..Needs::default() };
        let plans = [elsewhere].into_iter().chain([Needs::default(); 1000]);
        let plans = plans.filter_map(|needs| budget.observe(needs, 512));
        let plans: Vec<_> = plans.map(|plan| (plan.bytes, plan.has_other_stacks)).collect();
        assert_eq!(plans, [(0, 1), (512, 1), (512, 0)]);
    }
}
