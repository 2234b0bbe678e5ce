//! A window's row, and the rows of its parts.

use profiler_model::label;
use rusqlite::{Connection, OptionalExtension, Params, params};

use super::part::Part;
use crate::error::Result;
use crate::time::SECOND;

/// Windows further apart than this do not follow each other: recording paused, or the clock jumped.
pub const MAX_WINDOW_GAP: i64 = SECOND;
/// From this tier on, samples lack the labels `FINE_LABELS`.
pub(crate) const HOUR_TIER: u8 = 2;
pub(crate) const FINE_LABELS: [&str; 4] = [label::PID, label::THREAD, label::TID, label::CMDLINE];

/// A folder and a row in it, which tell a window or a recording from those of other stores.
pub(crate) type RowKey = (usize, i64);

/// A row of the table `window`; schema.sql explains the fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WindowRow {
    /// Which of the stores that are read together it is from. Not stored.
    pub(crate) folder: usize,
    pub(crate) id: i64,
    pub(crate) recording: i64,
    pub(crate) run: Option<i64>,
    pub(crate) tier: u8,
    pub(crate) parent: Option<i64>,
    pub(crate) children: usize,
    pub(crate) sequence: Option<i64>,
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) duration: i64,
    pub(crate) period: Option<u64>,
    pub(crate) count: u64,
    /// Whether any of its parts are events. Not a column.
    pub(crate) has_events: bool,
    /// Set where a reader has cut `start`, `end` and `duration` to a range. Not stored.
    pub(crate) uncut: Option<Uncut>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Uncut {
    pub(crate) start: i64,
    pub(crate) duration: i64,
}

impl WindowRow {
    /// The windows that pass `condition`, which is the SQL after WHERE.
    pub(crate) fn select(db: &Connection, condition: &str, with: impl Params) -> Result<Vec<Self>> {
        let mut query = db.prepare_cached(&format!(
            "SELECT id, recording, run, tier, parent, children, sequence, start, end, duration,
                    period, count, tier = 0 AND EXISTS (SELECT 1 FROM part
                        WHERE part.window = window.id AND kind GLOB 'events/*')
             FROM window WHERE {condition}"
        ))?;
        let windows = query.query_map(with, |row| {
            Ok(Self {
                folder: 0,
                id: row.get(0)?,
                recording: row.get(1)?,
                run: row.get(2)?,
                tier: row.get(3)?,
                parent: row.get(4)?,
                children: row.get(5)?,
                sequence: row.get(6)?,
                start: row.get(7)?,
                end: row.get(8)?,
                duration: row.get(9)?,
                period: row.get(10)?,
                count: row.get(11)?,
                has_events: row.get(12)?,
                uncut: None,
            })
        })?;
        Ok(windows.collect::<Result<_, _>>()?)
    }

    /// Adds the window with its parts, and returns its new ID.
    pub(crate) fn insert(&self, db: &Connection, parts: &[(Part, Vec<u8>)]) -> Result<i64> {
        let bytes: usize = parts.iter().map(|(_, data)| data.len()).sum();
        let sql = "INSERT INTO window (recording, run, tier, children, sequence, start, end,
                       duration, period, count, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let id = db.prepare_cached(sql)?.insert(params![
            self.recording,
            self.run,
            self.tier,
            self.children,
            self.sequence,
            self.start,
            self.end,
            self.duration,
            self.period,
            self.count.min(i64::MAX as u64),
            bytes
        ])?;
        let mut insert = db.prepare_cached("INSERT INTO part VALUES (?, ?, ?)")?;
        for (part, data) in parts {
            insert.execute(params![id, part.to_string(), data])?;
        }
        Ok(id)
    }

    pub(crate) fn key(&self) -> RowKey {
        (self.folder, self.id)
    }

    pub(crate) fn recording_key(&self) -> RowKey {
        (self.folder, self.recording)
    }

    pub(crate) fn middle(&self) -> i64 {
        self.start.midpoint(self.end)
    }

    /// The part of it from `start` to `end`, if events can tell that from the rest.
    pub(crate) fn cut_to(self, [start, end]: [i64; 2]) -> Self {
        if !self.has_events || start <= self.start && self.end <= end {
            return self;
        }
        let uncut = self.uncut.or(Some(Uncut { start: self.start, duration: self.duration }));
        let (start, end) = (start.max(self.start), end.min(self.end));
        Self { start, end, duration: end.saturating_sub(start), uncut, ..self }
    }

    pub(crate) fn part(&self, db: &Connection, part: &Part) -> Result<Option<Vec<u8>>> {
        let mut query = db.prepare_cached("SELECT data FROM part WHERE window = ? AND kind = ?")?;
        Ok(query.query_row(params![self.id, part.to_string()], |row| row.get(0)).optional()?)
    }

    pub(crate) fn parts(&self, db: &Connection) -> Result<Vec<Part>> {
        let mut query = db.prepare_cached("SELECT kind FROM part WHERE window = ?")?;
        Ok(query.query_map([self.id], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

pub(crate) fn total_duration(windows: &[WindowRow]) -> i64 {
    windows.iter().fold(0, |sum, window| sum.saturating_add(window.duration))
}
