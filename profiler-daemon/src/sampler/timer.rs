//! The sampling timer, whose period keeps moving so that no workload stays in step with it.

use std::collections::HashMap;

use perf_event_open_sys::bindings as sys;
use profiler_model::Quality;
use profiler_model::quality::Loss;

use crate::clock::{self, Every, SECOND};
use crate::perf::{self, EventSet, Fields, Scope};

/// A change drops the period in progress and interrupts every CPU, so changes are rare.
const PERIODS_BETWEEN_CHANGES: u64 = 200;
/// In thousandths of the period. In 200 periods, each sweeps a workload at the nominal rate
/// through its whole cycle once, twice or three times. They average to nothing.
const SHIFTS: [i64; 6] = [5, -10, 15, -5, 10, -15];

pub(super) struct Timer {
    nominal: u64,
    changes: usize,
    changed_at: u64,
    next_change: Every,
    next_check: Every,
    /// By CPU.
    throttled_since: HashMap<u32, u64>,
    throttled_ticks: u64,
}

impl Timer {
    pub(super) fn new(nominal: u64) -> Self {
        Self {
            nominal,
            changes: 0,
            changed_at: 0,
            next_change: Every::new(SECOND.next_multiple_of(PERIODS_BETWEEN_CHANGES * nominal)),
            next_check: Every::new(2 * SECOND),
            throttled_since: HashMap::new(),
            throttled_ticks: 0,
        }
    }

    pub(super) fn attributes(&self) -> sys::perf_event_attr {
        let mut attributes = perf::software_event(sys::PERF_COUNT_SW_CPU_CLOCK);
        attributes.__bindgen_anon_1.sample_period = shifted(self.nominal, 0);
        attributes.set_exclude_idle(1);
        attributes
    }

    /// The period that was in force at `time`, which is after the last change but one.
    pub(super) fn period_at(&self, time: u64) -> u64 {
        shifted(self.nominal, self.changes - usize::from(time < self.changed_at))
    }

    /// Takes any record of the timer's events.
    pub(super) fn note_throttle(&mut self, cpu: u32, kind: u32, body: &[u8]) {
        match (kind, Fields(body).next::<u64>()) {
            (sys::PERF_RECORD_THROTTLE, Some(time)) => drop(self.throttled_since.insert(cpu, time)),
            (sys::PERF_RECORD_UNTHROTTLE, Some(time)) => {
                // A CPU that went idle meanwhile is let go much later, and lost no more than a tick's worth.
                let since = self.throttled_since.remove(&cpu).unwrap_or(time);
                self.throttled_ticks += time.saturating_sub(since).min(SECOND / 100) / self.nominal;
            }
            _ => {}
        }
    }

    /// Moves the period and revives CPUs, when due.
    pub(super) fn tend(&mut self, events: &mut EventSet) {
        // A task's timer runs only while the task does, and its children's copies cannot be changed.
        if events.scope() == Scope::Host && self.next_change.is_due() {
            self.changes += 1;
            events.set_period(shifted(self.nominal, self.changes));
            self.changed_at = clock::now();
        }
        if self.next_check.is_due() {
            events.reopen_dead();
        }
    }

    pub(super) fn count_losses(&mut self, quality: &mut Quality) {
        quality.add_lost(Loss::Throttled, std::mem::take(&mut self.throttled_ticks));
    }
}

fn shifted(nominal: u64, changes: usize) -> u64 {
    nominal.saturating_add_signed(nominal as i64 / 1000 * SHIFTS[changes % SHIFTS.len()])
}
