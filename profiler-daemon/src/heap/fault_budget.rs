//! Keeps the sampling of page faults within its budget. Its program runs at each fault on the host, so
//! where those are many it is on only for some slots of time, drawn by lot.

use crate::system::clock::SECOND;
use crate::system::perf::EventSet;

/// What the program adds to a fault, in nanoseconds.
const COST: f64 = 400.0;
const SLOT: u64 = SECOND / 50;
const FORGETTING: f64 = 0.5;

pub(super) struct FaultBudget {
    events: EventSet,
    /// What may be spent in each nanosecond.
    pub(super) rate: f64,
    /// What it costs in each nanosecond while it is on.
    load: f64,
    /// That with which the last slot in which it was on was drawn.
    pub(super) chance: f64,
    slot_start: u64,
    /// The count of faults at the slot's start, if it is on.
    count: Option<u64>,
}

impl FaultBudget {
    pub(super) fn new(events: EventSet, rate: f64, now: u64) -> Self {
        Self { count: Some(events.count()), events, rate, load: 0.0, chance: 1.0, slot_start: now }
    }

    /// Until the next call of `work`.
    pub(super) fn pause(&mut self) {
        self.events.set_enabled(false);
        self.count = None;
    }

    /// Returns when the slot ends.
    pub(super) fn work(&mut self, now: u64) -> u64 {
        if now < self.slot_start + SLOT {
            return self.slot_start + SLOT;
        }
        let (count, length) = (self.events.count(), now - self.slot_start);
        if let Some(before) = self.count {
            let load = COST * count.saturating_sub(before) as f64 / length as f64;
            self.load += (load - self.load) * FORGETTING;
        }
        let chance = (self.rate / self.load).min(1.0);
        let is_on = fastrand::f64() < chance;
        if is_on != self.count.is_some() {
            self.events.set_enabled(is_on);
        }
        if is_on {
            self.chance = chance;
        }
        (self.count, self.slot_start) = (is_on.then_some(count), now);
        now + SLOT
    }
}
