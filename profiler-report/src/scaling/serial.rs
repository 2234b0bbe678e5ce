//! Tells serial code from the tail of uneven work.
//!
//! To the scheduler both are one thread running alone. But a straggler runs code that the program
//! also runs beside other threads, on the same path, and serial code never does.

use profiler_model::{Profile, StackId};

/// So many samples must have run alone before a stack counts as serial.
const LEAST_SAMPLES: u64 = 3;
/// A few parallel samples, as when a helper thread wakes, do not make code parallel.
const MOST_PARALLEL: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub(super) struct SampleCounts {
    pub(super) alone: u64,
    pub(super) parallel: u64,
}

/// Takes the samples by stack. Gives, for each stack, whether it is serial code.
pub(super) fn serial_stacks(profile: &Profile, mut seen: Vec<SampleCounts>) -> Vec<bool> {
    let parent = |stack| profile.split_leaf(stack).map(|(parent, _): (StackId, _)| parent.index());
    for stack in profile.stack_ids().rev() {
        if let Some(parent) = parent(stack) {
            let SampleCounts { alone, parallel } = seen[stack.index()];
            seen[parent].alone = seen[parent].alone.saturating_add(alone);
            seen[parent].parallel = seen[parent].parallel.saturating_add(parallel);
        }
    }
    let mut is_serial = vec![false; seen.len()];
    for stack in profile.stack_ids() {
        let SampleCounts { alone, parallel } = seen[stack.index()];
        // Where parallel samples are rare anyway, it takes more samples to rule them out.
        let expected = alone as f64 * seen[0].parallel as f64 / seen[0].alone.max(1) as f64;
        let is_telling =
            parent(stack).is_none() || alone >= LEAST_SAMPLES && expected >= LEAST_SAMPLES as f64;
        is_serial[stack.index()] = parent(stack).is_some_and(|parent| is_serial[parent])
            || is_telling && parallel as f64 <= MOST_PARALLEL * alone as f64;
    }
    is_serial
}
