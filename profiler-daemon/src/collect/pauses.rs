//! Tells whether a thread has paused between two of its samples.
//!
//! Samples alone cannot. A loop whose period is close to the timer's is caught at work many times
//! in a row, and then looks just like a thread that is stuck.

use foldhash::HashMap;
use profiler_common::RunCounts;
use profiler_model::EventKind;

use crate::system::clock::SECOND;

/// A thread that has blocked, but run for this part of the time, has not paused. A collector that
/// waits for its helpers does that.
const LEAST_BUSY_PERCENT: u64 = 70;
/// A thread that blocks more often than this is serving requests, however short its waits are.
const BETWEEN_BLOCKS: u64 = SECOND / 1000;
/// A thread that has had no sample for this long is forgotten.
const MEMORY: u64 = 2 * SECOND;

#[derive(Default)]
pub(super) struct Pauses {
    /// By thread, the time and the counts of its last sample.
    last: HashMap<u32, (u64, RunCounts)>,
}

impl Pauses {
    #[inline]
    pub(super) fn kind_of(&mut self, tid: u32, time: u64, counts: Option<RunCounts>) -> EventKind {
        let Some(counts) = counts else { return EventKind::Sample };
        let has_kept_running = |(then, before): (u64, RunCounts)| {
            let ran = u64::from(counts.cpu_time.wrapping_sub(before.cpu_time));
            let passed = time.saturating_sub(then) >> RunCounts::TIME_SHIFT;
            let blocks = u64::from(counts.blocks.wrapping_sub(before.blocks));
            let is_seldom = blocks <= 2 + time.saturating_sub(then) / BETWEEN_BLOCKS;
            blocks == 0 || is_seldom && 100 * ran >= LEAST_BUSY_PERCENT * passed
        };
        match self.last.insert(tid, (time, counts)).is_some_and(has_kept_running) {
            true => EventKind::SampleWithoutPause,
            false => EventKind::SampleAfterPause,
        }
    }

    /// Called for each window, which so bounds the table.
    pub(super) fn forget_old(&mut self, now: u64) {
        self.last.retain(|_, (time, _)| now.saturating_sub(*time) < MEMORY);
    }
}
