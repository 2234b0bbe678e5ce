//! How long the collector sleeps between drains. Waking costs it more than a hundred samples do.

use std::time::Duration;

use crate::system::clock::SECOND;

const SHORTEST: u64 = SECOND / 20;
const LONGEST: u64 = SECOND / 2;

pub(super) struct Pace {
    usual: u64,
    drained_at: u64,
}

#[derive(Debug, PartialEq)]
pub(super) struct Pause {
    pub(super) length: Duration,
    /// Such a pause is long, so the first few samples must end it.
    pub(super) is_idle: bool,
}

impl Pace {
    pub(super) fn new(period: u64) -> Self {
        Self { usual: (10 * period).clamp(SHORTEST, LONGEST), drained_at: 0 }
    }

    /// Stack budgets and perf maps want a prompt reader. The longer neither has needed one, since
    /// `calm_since`, the later it may come: a change then costs at most 2% of the time before it.
    pub(super) fn after_drain(&mut self, now: u64, calm_since: u64, was_quiet: bool) -> Pause {
        let calm_for = now.saturating_sub(calm_since);
        // A short sleep is quiet on a busy host too.
        let slept = now - std::mem::replace(&mut self.drained_at, now);
        let is_idle = was_quiet && slept >= self.usual && calm_for > 2 * SECOND;
        let length =
            if is_idle { 10 * self.usual } else { (calm_for / 50).clamp(self.usual, LONGEST) };
        Pause { length: Duration::from_nanos(length), is_idle }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_ends_an_idle_pause_does_not_begin_another() {
        let mut pace = Pace::new(SECOND / 20);
        let idle = Pause { length: Duration::from_secs(5), is_idle: true };
        assert_eq!(pace.after_drain(60 * SECOND, 0, true), idle);
        let busy = Pause { length: Duration::from_millis(500), is_idle: false };
        assert_eq!(pace.after_drain(60 * SECOND + SECOND / 20, 0, true), busy);
    }
}
