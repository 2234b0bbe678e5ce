//! Lengths of time in nanoseconds, and times in nanoseconds since 1970.

use std::time::Duration;

use jiff::Timestamp;

pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Times outside the years 1678 to 2262 are held at those limits.
pub fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

pub fn timestamp(nanoseconds: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default()
}

pub fn length(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub fn duration(nanoseconds: i64) -> Duration {
    Duration::from_nanos(nanoseconds.max(0) as u64)
}

/// How much time lies within any of `spans`, which are in order of start.
pub fn covered(spans: impl IntoIterator<Item = (i64, i64)>) -> i64 {
    let (mut covered, mut reached) = (0i64, i64::MIN);
    for (start, end) in spans {
        covered = covered.saturating_add(end.saturating_sub(start.max(reached)).max(0));
        reached = reached.max(end);
    }
    covered
}
