//! Samples a stream of events at a bounded rate. The stream is cut into strata, and of each one
//! event is drawn by lot and stands for all. So no event is favoured, and the total is right to within
//! the last stratum.

use aya_ebpf::helpers::{bpf_get_prandom_u32, bpf_ktime_get_ns};

/// A stratum is at most this small a part of all events so far.
const LEAST_STRATA: u64 = 200;

#[repr(C)]
pub struct Strata {
    length: u64,
    left: u64,
    drawn: u64,
    began: u64,
    total: u64,
}

impl Strata {
    /// For how many events this one stands; mostly 0. A stratum should last `interval` nanoseconds.
    #[inline(always)]
    pub fn weight(&mut self, interval: u64) -> u64 {
        if self.left == 0 {
            // SAFETY: the helpers have no preconditions.
            let (now, lot) = unsafe { (bpf_ktime_get_ns(), bpf_get_prandom_u32()) };
            let fitting = self.length * interval / (now - self.began).max(1);
            let length = fitting.min(2 * self.length).min(self.total / LEAST_STRATA).max(1);
            let (drawn, total) = (u64::from(lot) % length, self.total + length);
            *self = Self { length, left: length, drawn, began: now, total };
        }
        self.left -= 1;
        if self.left == self.drawn { self.length } else { 0 }
    }
}
