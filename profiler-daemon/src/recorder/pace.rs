//! How long the recorder sleeps between drains. Waking costs it more than a hundred samples do.

use std::time::Duration;

use crate::clock::SECOND;

const SHORTEST: u64 = SECOND / 20;
const LONGEST: u64 = SECOND / 2;

/// Stack budgets and perf maps want a prompt reader. The longer neither has needed one
/// (`calm_for`), the later it may come: a change then costs at most 2% of the time before it.
pub(super) fn pause(period: u64, calm_for: u64, is_idle: bool) -> Duration {
    let usual = (10 * period).clamp(SHORTEST, LONGEST);
    let pause = if is_idle && calm_for > 2 * SECOND {
        10 * usual
    } else {
        (calm_for / 50).clamp(usual, LONGEST)
    };
    Duration::from_nanos(pause)
}
