//! Deleting windows that are too old, or that there is no room for.

use std::time::Duration;

use foldhash::HashSet;
use rusqlite::{Connection, params};

use super::age::{Ages, PROBATION};
use super::maintenance::{MAINTAINED, Maintenance};
use super::notices::Notices;
use super::sweep;
use crate::database::number;
use crate::error::Result;
use crate::time;
use crate::window::{HOUR_TIER, WindowRow};

/// Left for the write-ahead log, and 3% more for what is written between two calls.
const LOG_BYTES: u64 = 2_000_000;
/// However much the named recordings take, history may have this much of the size limit.
const MIN_HISTORY_PERCENT: u64 = 10;
/// How much of the history's bytes the size limit takes before it weighs the tiers again.
const MAX_PERCENT_A_STEP: u64 = 2;
/// A step ends with the window that takes it past this many, counting their children.
const WINDOWS_A_STEP: usize = 256;

impl Maintenance<'_> {
    /// Deletes some windows or the children of some, if any are too old.
    pub(super) fn expire_by_age(&self, notices: &mut Notices) -> Result<bool> {
        let keep = self.retention;
        let long_ago = self.now.saturating_sub(time::length(keep.max_age));
        let detail_limits = [(1, keep.windows_for), (HOUR_TIER, keep.minutes_for)];
        // The indexes tell cheaply whether the clock suspects any window.
        let mut is_suspect = self.has_outside("parent IS NULL", keep.max_age)?;
        for (tier, limit) in detail_limits {
            is_suspect |= self.has_outside(&format!("children > 0 AND tier = {tier}"), limit)?;
        }
        if !is_suspect {
            return self.forget_empty_recordings(long_ago);
        }
        let ages = self.ages()?;
        let mut deleted = 0;
        for aged in ages.windows.iter().filter(|aged| aged.window.parent.is_none()) {
            if !ages.is_older(aged, keep.max_age) {
                notices.spared.is_met |=
                    self.is_service && aged.window.end < long_ago.saturating_sub(PROBATION);
            } else if deleted < WINDOWS_A_STEP {
                self.delete(&aged.window)?;
                notices.too_old.add(&aged.window);
                deleted += 1 + aged.window.children;
            }
        }
        for (tier, limit) in detail_limits {
            if deleted > 0 {
                break;
            }
            for aged in &ages.windows {
                let has_detail = aged.window.tier == tier && aged.window.children > 0;
                if has_detail && deleted < WINDOWS_A_STEP && ages.is_older(aged, limit) {
                    self.delete_children(&aged.window)?;
                    deleted += aged.window.children;
                }
            }
        }
        Ok(deleted > 0 || self.forget_empty_recordings(long_ago)?)
    }

    pub(super) fn is_too_large(&self) -> Result<bool> {
        Ok(self.bytes_in_use()? > self.size_limit())
    }

    fn size_limit(&self) -> u64 {
        let max_bytes = self.retention.max_bytes;
        (max_bytes / 100 * 97).saturating_sub(LOG_BYTES).max(max_bytes / 2)
    }

    fn bytes_in_use(&self) -> Result<u64> {
        let pragma = |sql| number::<u64>(self.db, sql);
        let pages = pragma("PRAGMA page_count")?.saturating_sub(pragma("PRAGMA freelist_count")?);
        Ok(pages * pragma("PRAGMA page_size")?)
    }

    /// Deletes what is missed least. Each tier may keep a part of the room; the one that is furthest
    /// over its part loses its oldest windows, which leaves their summary.
    pub(super) fn expire_by_size(&self, notices: &mut Notices) -> Result<bool> {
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
        let ages = self.ages()?;
        let from_oldest = || ages.windows.iter().map(|aged| &aged.window);
        let history_bytes = bytes.iter().sum();
        for tier in tiers.into_iter().take_while(|&tier| tier != 3) {
            let has_detail = |one: &&WindowRow| one.children > 0 && one.tier == tier as u8 + 1;
            let summaries = from_oldest().filter(has_detail);
            if self.make_room(summaries, history_bytes, |summary| self.delete_children(summary))? {
                notices.lost_detail.is_met = true;
                return Ok(true);
            }
        }
        let newest = Some(number(self.db, "SELECT windows_written FROM store")?);
        let may_go =
            |one: &&WindowRow| one.parent.is_none() && (one.tier > 0 || one.sequence != newest);
        self.make_room(from_oldest().filter(may_go), history_bytes, |oldest| {
            notices.no_room.add(oldest);
            self.delete(oldest)
        })
    }

    /// Calls `delete` for a batch of `windows`, and returns whether there were any. The batch ends
    /// when the store fits, when a sweep may free the rest, or when the tiers must be weighed anew.
    fn make_room<'w>(
        &self,
        windows: impl Iterator<Item = &'w WindowRow>,
        history_bytes: u64,
        mut delete: impl FnMut(&WindowRow) -> Result<()>,
    ) -> Result<bool> {
        let most_bytes = history_bytes / 100 * MAX_PERCENT_A_STEP;
        let enough = self.size_limit().max(self.bytes_in_use()?.saturating_sub(most_bytes));
        let garbage_limit = sweep::garbage_limit(self.db, true)?;
        let mut deleted = 0;
        for window in windows {
            delete(window)?;
            deleted += 1 + window.children;
            if deleted >= WINDOWS_A_STEP
                || self.bytes_in_use()? <= enough
                || number::<u64>(self.db, "SELECT garbage FROM store")? >= garbage_limit
            {
                break;
            }
        }
        Ok(deleted > 0)
    }

    /// The bytes of windows that have a summary or wait for one, by tier; and last, of the others.
    fn bytes_by_tier(&self) -> Result<[u64; 4]> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT iif(parent IS NOT NULL OR recording = ?1 AND tier < ?3, tier, 3), sum(bytes)
             FROM window WHERE recording IN ({MAINTAINED}) GROUP BY 1"
        ))?;
        let mut bytes = [0; 4];
        let with = params![self.recording, self.is_service, self.top_tier()];
        for row in query.query_map(with, |row| <(usize, u64)>::try_from(row))? {
            let (tier, sum) = row?;
            bytes[tier.min(3)] = sum;
        }
        Ok(bytes)
    }

    /// Whether the store holds recordings that this recorder may not delete.
    fn has_others(&self) -> Result<bool> {
        let sql = format!("SELECT 1 FROM recording WHERE id NOT IN ({MAINTAINED})");
        Ok(self.db.prepare_cached(&sql)?.exists((self.recording, self.is_service))?)
    }

    /// The ages of the windows that this recorder looks after. All windows are evidence.
    fn ages(&self) -> Result<Ages> {
        let mut query = self.db.prepare_cached(MAINTAINED)?;
        let maintained: HashSet<i64> = query
            .query_map((self.recording, self.is_service), |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut ages = Ages::read(self.db, self.now, self.retention.max_age)?;
        ages.windows.retain(|aged| maintained.contains(&aged.window.recording));
        Ok(ages)
    }

    /// Whether a window that passes `condition` is dated over `limit` ago, or in the future.
    fn has_outside(&self, condition: &str, limit: Duration) -> Result<bool> {
        let before = self.now.saturating_sub(time::length(limit));
        let select =
            format!("SELECT 1 FROM window WHERE {condition} AND +recording IN ({MAINTAINED})");
        let sql = format!("{select} AND end < ?3 UNION ALL {select} AND end > ?4");
        let with = params![self.recording, self.is_service, before, self.now];
        Ok(self.db.prepare_cached(&sql)?.exists(with)?)
    }

    fn delete(&self, window: &WindowRow) -> Result<()> {
        self.db.prepare_cached("DELETE FROM window WHERE id = ?")?.execute([window.id])?;
        count_as_garbage(self.db, &[*window])
    }

    fn delete_children(&self, summary: &WindowRow) -> Result<()> {
        let id = [summary.id];
        self.db.prepare_cached("DELETE FROM window WHERE parent = ?")?.execute(id)?;
        self.db.prepare_cached("UPDATE window SET children = 0 WHERE id = ?")?.execute(id)?;
        // The summary uses the same stacks; only label sets with a process ID fall out of use.
        if summary.tier == HOUR_TIER { count_as_garbage(self.db, &[*summary]) } else { Ok(()) }
    }

    /// Deletes the recordings that have no windows left, once they have ended or were killed long ago.
    fn forget_empty_recordings(&self, long_ago: i64) -> Result<bool> {
        let mut delete = self.db.prepare_cached(&format!(
            "DELETE FROM recording AS this WHERE id IN ({MAINTAINED}) AND id != ?1
             AND (finished AND recorded > 0 OR alive_until < ?3)
             AND NOT EXISTS (SELECT 1 FROM window WHERE parent IS NULL AND recording = this.id)"
        ))?;
        Ok(delete.execute(params![self.recording, self.is_service, long_ago])? > 0)
    }
}

/// Notes that dictionary rows of these windows may be unused now.
pub(super) fn count_as_garbage(db: &Connection, windows: &[WindowRow]) -> Result<()> {
    let samples = windows.iter().fold(0u64, |sum, window| sum.saturating_add(window.count));
    let sql = "UPDATE store SET garbage = garbage + ?";
    db.prepare_cached(sql)?.execute([samples.min(1 << 48)])?;
    Ok(())
}
