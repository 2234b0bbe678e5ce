//! Bounding the events of one recording, named or not. Its oldest windows keep only their sums.

use rusqlite::{Connection, params};

use super::notices::Notices;
use super::retention::Retention;
use crate::error::Result;

/// A recording's events may take this part of the store's size limit.
const PERCENT_OF_STORE: u64 = 10;

#[derive(Default)]
pub(crate) struct EventRoom {
    /// At least what the recording's events take. None until the store has been asked.
    bytes: Option<u64>,
}

impl EventRoom {
    pub(crate) fn note_written(&mut self, bytes: u64) {
        self.bytes = self.bytes.map(|before| before + bytes);
    }

    /// Whether the events may be over their limit.
    pub(crate) fn is_short(&self, retention: &Retention) -> bool {
        self.bytes.is_none_or(|bytes| bytes > limit(retention))
    }

    /// If they are, it frees a tenth of their room, so that it is seldom called.
    pub(crate) fn make(
        &mut self,
        db: &Connection,
        recording: i64,
        retention: &Retention,
        notices: &mut Notices,
    ) -> Result<()> {
        let mut query = db.prepare_cached(
            "SELECT id, sum(length(data)) FROM window JOIN part ON part.window = window.id
             WHERE recording = ? AND tier = 0 AND kind GLOB 'events/*' GROUP BY id ORDER BY id",
        )?;
        let windows = query.query_map([recording], |row| row.try_into())?;
        let windows: Vec<(i64, u64)> = windows.collect::<Result<_, _>>()?;
        let mut bytes: u64 = windows.iter().map(|(_, bytes)| bytes).sum();
        if bytes > limit(retention) {
            notices.lost_events.is_met = true;
            for (id, own) in windows {
                if bytes <= limit(retention) / 10 * 9 {
                    break;
                }
                db.execute("DELETE FROM part WHERE window = ? AND kind GLOB 'events/*'", [id])?;
                db.execute("UPDATE window SET bytes = bytes - ? WHERE id = ?", params![own, id])?;
                bytes -= own;
            }
        }
        self.bytes = Some(bytes);
        Ok(())
    }
}

fn limit(retention: &Retention) -> u64 {
    retention.max_bytes / 100 * PERCENT_OF_STORE
}
