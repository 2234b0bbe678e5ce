//! Deleting windows that are too old, or that there is no room for.

use rusqlite::{Connection, params};

use super::{Chore, IN_CARE};
use crate::database::number;
use crate::error::Result;
use crate::time;
use crate::window::{HOUR_TIER, Window};

/// Left for the write-ahead log, and 3% more for what is written between two calls.
const LOG_BYTES: u64 = 2_000_000;
/// However much the named recordings take, history may have this much of the size limit.
const MIN_HISTORY_PERCENT: u64 = 10;

impl Chore<'_> {
    /// Deletes one window or the children of one, if any is too old.
    pub(super) fn expire_by_age(&self) -> Result<bool> {
        let before = |age| self.now.saturating_sub(time::length(age));
        let keep = self.retention;
        if let Some(old) = self.oldest("parent IS NULL", before(keep.max_age))? {
            return self.delete(&old).map(|()| true);
        }
        for (tier, age) in [(1, keep.windows_for), (HOUR_TIER, keep.minutes_for)] {
            if let Some(summary) = self.oldest_with_children(tier, before(age))? {
                return self.delete_children(&summary).map(|()| true);
            }
        }
        self.forget_empty_recordings(before(keep.max_age))
    }

    pub(super) fn is_too_large(&self) -> Result<bool> {
        let pragma = |sql| number::<u64>(self.db, sql);
        let pages = pragma("PRAGMA page_count")?.saturating_sub(pragma("PRAGMA freelist_count")?);
        let max_bytes = self.retention.max_bytes;
        let limit = (max_bytes / 100 * 97).saturating_sub(LOG_BYTES).max(max_bytes / 2);
        Ok(pages * pragma("PRAGMA page_size")? > limit)
    }

    /// Deletes what is missed least. Each tier may keep a part of the room; the one that is furthest
    /// over its part loses its oldest windows, which leaves their summary.
    pub(super) fn expire_by_size(&self) -> Result<bool> {
        /// In percent: as `bytes_by_tier` divides them.
        const SHARES: [u64; 4] = [10, 20, 40, 30];
        let bytes = self.bytes_by_tier()?;
        if self.has_others()?
            && bytes.iter().sum::<u64>() <= self.retention.max_bytes / 100 * MIN_HISTORY_PERCENT
        {
            return Ok(false);
        }
        let mut tiers = [0, 1, 2, 3];
        tiers.sort_by_key(|&tier| std::cmp::Reverse(bytes[tier] / SHARES[tier]));
        for tier in tiers.into_iter().take_while(|&tier| tier != 3) {
            if let Some(summary) = self.oldest_with_children(tier as u8 + 1, i64::MAX)? {
                return self.delete_children(&summary).map(|()| true);
            }
        }
        let not_newest = "parent IS NULL AND sequence IS NOT (SELECT windows_written FROM store)";
        let Some(oldest) = self.oldest(not_newest, i64::MAX)? else { return Ok(false) };
        self.delete(&oldest).map(|()| true)
    }

    /// The bytes of windows that have a summary or wait for one, by tier; and last, of the others.
    fn bytes_by_tier(&self) -> Result<[u64; 4]> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT iif(parent IS NOT NULL OR recording = ?1 AND tier < ?3, tier, 3), sum(bytes)
             FROM window WHERE recording IN ({IN_CARE}) GROUP BY 1"
        ))?;
        let mut bytes = [0; 4];
        let with = params![self.care.0, self.care.1, self.top_tier()];
        for row in query.query_map(with, |row| <(usize, u64)>::try_from(row))? {
            let (tier, sum) = row?;
            bytes[tier.min(3)] = sum;
        }
        Ok(bytes)
    }

    /// Whether the store holds recordings that this recorder may not delete.
    fn has_others(&self) -> Result<bool> {
        let sql = format!("SELECT 1 FROM recording WHERE id NOT IN ({IN_CARE})");
        Ok(self.db.prepare_cached(&sql)?.exists(self.care)?)
    }

    fn oldest_with_children(&self, tier: u8, before: i64) -> Result<Option<Window>> {
        self.oldest(&format!("children > 0 AND tier = {tier}"), before)
    }

    fn oldest(&self, condition: &str, before: i64) -> Result<Option<Window>> {
        let sql =
            format!("{condition} AND end < ?3 AND +recording IN ({IN_CARE}) ORDER BY end LIMIT 1");
        Ok(Window::select(self.db, &sql, params![self.care.0, self.care.1, before])?.pop())
    }

    fn delete(&self, window: &Window) -> Result<()> {
        self.db.prepare_cached("DELETE FROM window WHERE id = ?")?.execute([window.id])?;
        count_as_garbage(self.db, &[*window])
    }

    fn delete_children(&self, summary: &Window) -> Result<()> {
        let id = [summary.id];
        self.db.prepare_cached("DELETE FROM window WHERE parent = ?")?.execute(id)?;
        self.db.prepare_cached("UPDATE window SET children = 0 WHERE id = ?")?.execute(id)?;
        // The summary uses the same stacks; only label sets with a process ID fall out of use.
        if summary.tier == HOUR_TIER { count_as_garbage(self.db, &[*summary]) } else { Ok(()) }
    }

    /// Those that ended and have lost all their windows, or that were killed long ago.
    fn forget_empty_recordings(&self, long_ago: i64) -> Result<bool> {
        let mut delete = self.db.prepare_cached(&format!(
            "DELETE FROM recording AS this WHERE id IN ({IN_CARE}) AND id != ?1
             AND (finished AND recorded > 0 OR alive_until < ?3)
             AND NOT EXISTS (SELECT 1 FROM window WHERE parent IS NULL AND recording = this.id)"
        ))?;
        Ok(delete.execute(params![self.care.0, self.care.1, long_ago])? > 0)
    }
}

/// Notes that dictionary rows of these windows may be unused now.
pub(super) fn count_as_garbage(db: &Connection, windows: &[Window]) -> Result<()> {
    let samples = windows.iter().fold(0u64, |sum, window| sum.saturating_add(window.count));
    let sql = "UPDATE store SET garbage = garbage + ?";
    db.prepare_cached(sql)?.execute([samples.min(1 << 48)])?;
    Ok(())
}
