//! How much history is kept.

use std::time::Duration;

/// How much history is kept. Named recordings are kept whole, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub max_age: Duration,
    /// Over this size, old history first loses its detail, and then goes.
    pub max_bytes: u64,
    /// How long windows are kept as they were recorded.
    pub windows_for: Duration,
    /// How long minutes are kept. After that, hours remain, without `pid` and `thread`.
    pub minutes_for: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_age: Duration::from_hours(30 * 24),
            max_bytes: 1_000_000_000,
            windows_for: Duration::from_hours(2),
            minutes_for: Duration::from_hours(48),
        }
    }
}
