//! When a process's probes are on. They stay on while they cost less than the budget. Otherwise they
//! come in bursts at random times, as often as the budget pays for.

use crate::system::clock::SECOND;

const MILLISECOND: f64 = 1e6;
/// What a burst may cost its process, and how long it lasts at most.
const BURST: f64 = 10.0 * MILLISECOND;
const LONGEST_BURST: u64 = SECOND / 100;
/// What can be saved up, and so what a sudden flood of calls costs before the probes come off.
pub(super) const MOST_CREDIT: f64 = 16.0 * MILLISECOND;
/// How quickly the means follow the last burst.
const FORGETTING: f64 = 0.25;

/// Costs are in nanoseconds of the process's CPU time.
pub(super) struct Budget {
    /// What may be spent in each nanosecond.
    pub(super) rate: f64,
    credit: f64,
    refilled_at: u64,
    /// The means of the last bursts: their cost, and that of their traps for each nanosecond.
    cost: f64,
    load: f64,
}

impl Budget {
    /// With too little `credit`, it starts as if after a full burst.
    pub(super) fn new(rate: f64, credit: f64, now: u64) -> Self {
        Self { rate, credit, refilled_at: now, cost: BURST, load: f64::from(credit < BURST) }
    }

    pub(super) fn is_steady(&self) -> bool {
        self.load < 0.8 * self.rate
    }

    pub(super) fn spend(&mut self, cost: f64, now: u64) {
        let earned = self.rate * now.saturating_sub(self.refilled_at) as f64;
        self.credit = (self.credit + earned).min(MOST_CREDIT) - cost;
        self.refilled_at = now.max(self.refilled_at);
    }

    /// Whether probes that have cost this much in this long must come off.
    pub(super) fn is_spent(&self, cost: f64, length: u64) -> bool {
        // Without a limit, a probe that has lost its CPU for long is paid for at once.
        let is_in_debt = self.credit + self.rate * MILLISECOND < 0.0;
        if self.is_steady() { is_in_debt } else { cost >= BURST || length >= LONGEST_BURST }
    }

    /// Notes a burst, and returns the pause until the next. That follows the mean cost: if it followed
    /// the last, probes would lie in wait for a busy moment, and only ever see its start.
    pub(super) fn pause_after(&mut self, cost: f64, load: f64) -> u64 {
        if self.is_steady() {
            (self.cost, self.load) = (BURST, 1.0);
        } else {
            self.cost += (cost - self.cost) * FORGETTING;
            self.load += (load - self.load) * FORGETTING;
        }
        self.pause(fastrand::f64())
    }

    /// `lot` is from 0 to 1.
    pub(super) fn pause(&self, lot: f64) -> u64 {
        let debt = -self.credit - if self.is_steady() { -BURST } else { BURST };
        ((self.cost * (0.5 + lot)).max(debt) / self.rate) as u64
    }
}
