//! The model's nanoseconds, in which stores hold times, with the clock and time ranges.

use std::ops::Range;

use jiff::Timestamp;
pub use profiler_model::time::*;

use crate::TimeRange;

pub fn now() -> i64 {
    nanoseconds(Timestamp::now())
}

/// The latest time that a store can hold unless the clock was set back since.
pub(crate) fn horizon() -> i64 {
    now().saturating_add(15 * SECOND)
}

impl TimeRange {
    /// Undoes [`span`].
    pub fn nanoseconds(&self) -> Range<i64> {
        nanoseconds(self.start)..nanoseconds(self.end)
    }
}

pub fn span(start: i64, end: i64) -> TimeRange {
    TimeRange { start: timestamp(start), end: timestamp(end) }
}
