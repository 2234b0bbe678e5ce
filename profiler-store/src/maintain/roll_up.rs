//! Choosing when windows are summed into minutes, minutes into hours and hours into days.
//!
//! A summary is made as soon as its time is over, and its children stay until they expire: so a
//! long range is quick to read, and disk can be freed at any moment without summing anything.

use rusqlite::params;

use super::maintenance::{MAINTAINED, Maintenance, SPANS};
use super::summary::summarize;
use crate::dictionary::Interner;
use crate::error::Result;
use crate::time;
use crate::window::{MAX_WINDOW_GAP, WindowRow};

const MAX_CHILDREN: usize = 600;

impl Maintenance<'_> {
    /// Makes one summary, if any is due.
    pub(super) fn roll_up(&self, interner: &mut Interner) -> Result<bool> {
        let tiers = self.top_tier();
        for (recording, mut is_over) in self.recordings_to_roll_up(tiers)? {
            for (tier, &span) in SPANS.iter().enumerate().take(tiers) {
                let sql = "parent IS NULL AND recording = ? AND tier = ? ORDER BY id LIMIT ?";
                let waiting =
                    WindowRow::select(self.db, sql, params![recording, tier, MAX_CHILDREN + 1])?;
                let together = |a: &WindowRow, b: &WindowRow| belong_together(a, b, span);
                let Some(group) = waiting.chunk_by(together).next() else { continue };
                if is_over || group.len() < waiting.len() || group.len() > MAX_CHILDREN {
                    summarize(self.db, interner, group)?;
                    return Ok(true);
                }
                is_over = false;
            }
        }
        Ok(false)
    }

    /// The recordings with windows that have no summary, each with whether its recorder is gone.
    /// Commands and short recordings stay as they are, with all their labels and blocks for a diff.
    fn recordings_to_roll_up(&self, tiers: usize) -> Result<Vec<(i64, bool)>> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT id, id != ?1 AND (finished OR alive_until < ?3) FROM recording AS this
             WHERE id IN ({MAINTAINED}) AND (kind = 'service' OR kind = 'attached' AND recorded > ?4)
             AND EXISTS (SELECT 1 FROM window
                         WHERE parent IS NULL AND recording = this.id AND tier < ?5)"
        ))?;
        let long = time::length(self.retention.windows_for);
        let with = params![self.recording, self.is_service, self.now, long, tiers];
        Ok(query.query_map(with, |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

/// Whether `next` follows `window` within one summary of this span.
pub(super) fn belong_together(window: &WindowRow, next: &WindowRow, span: i64) -> bool {
    window.middle().div_euclid(span) == next.middle().div_euclid(span)
        && window.end.abs_diff(next.start) <= MAX_WINDOW_GAP as u64
}
