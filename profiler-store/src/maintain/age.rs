//! How old windows are, judged by what was recorded after them.
//!
//! A clock that is 40 days ahead looks just like a host that was off for 40 days. So time that was
//! recorded counts at once, and a pause only when the store has been in use for a week after it.
//! All of this follows from the stored windows, so a restart changes nothing.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::Connection;

use crate::error::Result;
use crate::time::{self, DAY};
use crate::time_set::TimeSet;
use crate::window::WindowRow;

/// How long the store must be in use after a pause before the pause counts.
pub(super) const PROBATION: i64 = 7 * DAY;
/// The pause after a window counts as use for at most this part of the probation. So a store that
/// gets one short recording a day also comes to expire.
const USES_A_PROBATION: i64 = 7;

pub(super) struct Ages {
    /// The windows that have no parent or have children, in order of writing.
    pub(super) windows: Vec<Aged>,
    now: i64,
}

pub(super) struct Aged {
    pub(super) window: WindowRow,
    /// The least age that the windows after it prove.
    age: i64,
}

impl Ages {
    pub(super) fn read(db: &Connection, now: i64, max_age: Duration) -> Result<Self> {
        let mut summaries = HashMap::<i64, Vec<WindowRow>>::default();
        for summary in WindowRow::select(db, "children > 0", [])? {
            if let Some(parent) = summary.parent {
                summaries.entry(parent).or_default().push(summary);
            }
        }
        let probation = PROBATION.min(time::length(max_age));
        let longest_pause = probation / USES_A_PROBATION;
        let (mut recorded, mut in_use) = (TimeSet::default(), TimeSet::default());
        let mut believed_now = now;
        let mut windows = Vec::new();
        for root in roots_from_newest(db)? {
            let recorded_since = recorded.length();
            if in_use.length() < probation + longest_pause {
                believed_now = believed_now.min(root.end.saturating_add(recorded_since));
                in_use.insert(root.start, root.end.saturating_add(longest_pause));
            }
            recorded.insert(root.start, root.end);
            let root_age = recorded_since.max(believed_now.saturating_sub(root.end));
            // A summary has no gap, so the times within it can be compared.
            let mut family = vec![root];
            while let Some(window) = family.pop() {
                let age = root_age.saturating_add(root.end.saturating_sub(window.end));
                windows.push(Aged { window, age });
                let mut children = summaries.remove(&window.id).unwrap_or_default();
                children.sort_by_key(|child| child.end);
                family.extend(children);
            }
        }
        windows.reverse();
        Ok(Self { windows, now })
    }

    /// The clock must agree, unless the window is dated after it.
    pub(super) fn is_older(&self, aged: &Aged, limit: Duration) -> bool {
        let limit = time::length(limit);
        let by_clock = self.now.saturating_sub(aged.window.end);
        aged.age >= limit && !(0..=limit).contains(&by_clock)
    }
}

/// The windows without a parent, from the last that was written to the first.
fn roots_from_newest(db: &Connection) -> Result<Vec<WindowRow>> {
    let mut roots = WindowRow::select(db, "parent IS NULL", [])?;
    if roots.iter().any(|root| root.sequence.is_none()) {
        estimate_sequences(db, &mut roots)?;
    }
    roots.sort_by_key(|root| Reverse((root.sequence, root.id)));
    Ok(roots)
}

/// Summaries of the first release have no sequence number. Each gets one by its position in its
/// recording.
fn estimate_sequences(db: &Connection, roots: &mut [WindowRow]) -> Result<()> {
    let sql = "SELECT first_sequence, last_sequence, recorded FROM recording WHERE id = ?";
    let mut query = db.prepare_cached(sql)?;
    roots.sort_by_key(|root| (root.recording, root.tier, Reverse(root.id)));
    for from_newest in roots.chunk_by_mut(|a, b| a.recording == b.recording) {
        let (first, last, recorded): (i64, i64, i64) =
            query.query_row([from_newest[0].recording], |row| row.try_into())?;
        let mut recorded_since = 0.0;
        for root in from_newest {
            let share = recorded_since / recorded.max(1) as f64;
            let written_since = (last.saturating_sub(first) as f64 * share).ceil() as i64;
            root.sequence.get_or_insert(last.saturating_sub(written_since));
            recorded_since += root.duration as f64;
        }
    }
    Ok(())
}
