//! The sampling timer, whose period keeps moving so that no workload stays in step with it.

use std::collections::HashMap;

use byteorder::NativeEndian;
use linux_perf_event_reader::{RawData, ThrottleRecord};
use perf_event_open_sys::bindings as sys;
use profiler_model::Losses;
use profiler_model::reasons::Loss;

use crate::system::clock::{self, Interval, SECOND};
use crate::system::perf::{self, EventSet, Scope};

/// A change drops the period in progress and interrupts every CPU, so changes are rare.
const PERIODS_BETWEEN_CHANGES: u64 = 200;
/// In thousandths of the period. In 200 periods, each sweeps a workload at the nominal rate
/// through its whole cycle once, twice or three times. They average to nothing.
const SHIFTS: [i64; 6] = [5, -10, 15, -5, 10, -15];

pub(super) struct Timer {
    nominal: u64,
    changes: usize,
    changed_at: u64,
    next_change: Interval,
    next_check: Interval,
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
            next_change: Interval::new(SECOND.next_multiple_of(PERIODS_BETWEEN_CHANGES * nominal)),
            next_check: Interval::new(2 * SECOND),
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
        let record = ThrottleRecord::parse::<NativeEndian>(RawData::Single(body));
        let Ok(ThrottleRecord { timestamp: time, .. }) = record else { return };
        match kind {
            sys::PERF_RECORD_THROTTLE => {
                self.throttled_since.insert(cpu, time);
            }
            sys::PERF_RECORD_UNTHROTTLE => {
                // A CPU that went idle meanwhile is let go much later, and lost no more than a tick's worth.
                let since = self.throttled_since.remove(&cpu).unwrap_or(time);
                self.throttled_ticks += time.saturating_sub(since).min(SECOND / 100) / self.nominal;
            }
            _ => {}
        }
    }

    /// Moves the period and revives CPUs, when due. Returns the period if it has moved.
    pub(super) fn maintain(&mut self, events: &mut EventSet) -> Option<u64> {
        let now = clock::now();
        if self.next_check.is_due(now) {
            events.reopen_dead();
        }
        // A task's timer runs only while the task does, and its children's copies cannot be changed.
        if events.scope() != Scope::Host || !self.next_change.is_due(now) {
            return None;
        }
        self.changes += 1;
        let period = shifted(self.nominal, self.changes);
        events.set_period(period);
        self.changed_at = clock::now();
        Some(period)
    }

    pub(super) fn count_losses(&mut self, losses: &mut Losses) {
        losses.add_lost(Loss::Throttled, std::mem::take(&mut self.throttled_ticks));
    }
}

fn shifted(nominal: u64, changes: usize) -> u64 {
    nominal.saturating_add_signed(nominal as i64 / 1000 * SHIFTS[changes % SHIFTS.len()])
}
