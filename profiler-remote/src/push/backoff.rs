//! How long to wait before trying a server again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(120);
/// Whatever a server asks for, it is tried again within this.
const LONGEST_ASKED: Duration = Duration::from_secs(600);

/// Doubles with each failure in a row. Half of it is random, so that the hosts which
/// lost a server together do not all return together.
pub(super) fn pause(failures: u32, asked: Option<Duration>) -> Duration {
    let most = FIRST.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST);
    let jitter = (RandomState::new().hash_one(failures) % 1000) as u32;
    asked.unwrap_or_default().min(LONGEST_ASKED).max(most / 2) + most / 2000 * jitter
}

#[test]
fn pauses_double_up_to_two_minutes_and_respect_the_servers_wish() {
    let seconds = |failures, asked: Option<u64>| {
        pause(failures, asked.map(Duration::from_secs)).as_secs_f64()
    };
    for (failures, most) in [(1, 0.5), (2, 1.0), (5, 8.0), (9, 120.0), (u32::MAX, 120.0)] {
        assert!((most / 2.0..=most).contains(&seconds(failures, None)));
    }
    assert!((30.0..31.0).contains(&seconds(1, Some(30))));
    assert!(seconds(1, Some(u64::MAX)) < 601.0);
}
