//! What each step of upkeep works with.

use rusqlite::Connection;

use super::retention::Retention;
use crate::time::{self, DAY, HOUR, MINUTE};

/// What a summary of tier 0, 1 and 2 spans. They are aligned in UTC, which has no summer time.
pub(super) const SPANS: [i64; 3] = [MINUTE, HOUR, DAY];
/// A summary expires whole, so its span must be small beside the age that is kept.
const MIN_SUMMARIES_KEPT: i64 = 12;

/// The recordings that a recorder looks after. ?1 is its own, and ?2 whether it is a service.
pub(super) const MAINTAINED: &str = "SELECT id FROM recording WHERE name IS NULL
                                     AND (id = ?1 OR ?2 OR kind != 'service')";

pub(super) struct Maintenance<'a> {
    pub(super) db: &'a Connection,
    pub(super) retention: &'a Retention,
    pub(super) now: i64,
    /// The row of the recorder's own recording.
    pub(super) recording: i64,
    pub(super) is_service: bool,
}

impl Maintenance<'_> {
    /// The coarsest tier that is made.
    pub(super) fn top_tier(&self) -> usize {
        let max_span = time::length(self.retention.max_age) / MIN_SUMMARIES_KEPT;
        SPANS.iter().take_while(|&&span| span <= max_span).count()
    }
}
