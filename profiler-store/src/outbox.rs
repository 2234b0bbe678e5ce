//! The store as a queue: the windows that one destination has not been sent yet.

use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use profiler_model::{Labels, Profile};
use rusqlite::{Connection, params};
use twox_hash::XxHash3_64;

use crate::database::{self, begin_write};
use crate::error::{Problem, Result};
use crate::read::{Databases, Reader};
use crate::window::WindowRow;
use crate::{Error, Heartbeat, Recording, Selection, Source, catalog, location, time_slots};

/// A batch ends with the window that takes it past this. It bounds the memory of pushing.
const BATCH_SAMPLES: u64 = 10_000;

/// The windows past the cursor `c`.
const UNSENT: &str =
    "FROM window w WHERE w.id > c.window AND +w.recording = c.recording AND w.tier = 0";

/// While it is open, no other thread or process sends from this store to this destination.
pub struct Outbox {
    dir: PathBuf,
    destination: String,
    db: Connection,
    _lock: File,
    /// Whether windows come with their events, for as long as the store has those.
    pub with_events: bool,
}

/// Consecutive windows of one recording. An empty batch says that the recording has ended.
#[non_exhaustive]
pub struct Batch {
    pub recording: Recording,
    pub heartbeat: Option<Heartbeat>,
    pub windows: Vec<Queued>,
    /// How many requests for the first window are done with, where a window takes several.
    pub parts_done: usize,
    row: i64,
}

pub struct Queued {
    /// Tells it from the recording's other windows, and grows from each to the next.
    pub id: i64,
    /// The labels of its run; none unless it is of a command.
    pub run: Labels,
    /// With every series, its losses and its coverage, and with events only on request.
    pub profile: Profile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    pub waiting: u64,
    /// Windows that were rolled up or deleted unsent, since this was last asked.
    pub dropped: u64,
}

impl Outbox {
    /// Waits for any other holder. `destination` is one of [`crate::NewRecording::destinations`].
    pub fn open(dir: &Path, destination: &str) -> Result<Self, Error> {
        let open = || {
            let _lock = location::lock_file(&own_file(dir, destination, "lock"))?;
            let db = database::open_to_write(dir)?;
            db.execute_batch("PRAGMA cache_size = -512")?;
            Ok(Self {
                dir: dir.to_owned(),
                destination: destination.to_owned(),
                db,
                _lock,
                with_events: false,
            })
        };
        open().map_err(|problem: Problem| problem.at(dir))
    }

    pub fn backlog(&self) -> Result<Backlog, Error> {
        self.attempt(|db| {
            let sql = format!(
                "SELECT recording, (SELECT count(*) {UNSENT}), r.windows - settled
                 FROM push_cursor c JOIN recording r ON r.id = recording WHERE destination = ?"
            );
            let mut query = db.prepare_cached(&sql)?;
            let rows = query.query_map([&self.destination], |row| row.try_into())?;
            let mut backlog = Backlog::default();
            for (recording, waiting, unsettled) in
                rows.collect::<Result<Vec<(i64, u64, u64)>, _>>()?
            {
                backlog.waiting += waiting;
                if let gone @ 1.. = unsettled.saturating_sub(waiting) {
                    // The oldest go first, so a window that was partly sent is among them.
                    let sql = "UPDATE push_cursor SET settled = settled + ?, parts = 0
                               WHERE destination = ? AND recording = ?";
                    db.execute(sql, params![gone, self.destination, recording])?;
                    backlog.dropped += gone;
                }
            }
            Ok(backlog)
        })
    }

    /// The oldest unsent windows, `most` at the most. They stay queued until [`Self::settle`].
    pub fn next(&self, most: usize) -> Result<Option<Batch>, Error> {
        self.attempt(|db| {
            let _snapshot = db.unchecked_transaction()?;
            let is_due = format!(
                "id IN (SELECT recording FROM push_cursor c WHERE destination = ?
                        AND (finished OR EXISTS (SELECT 1 {UNSENT})))"
            );
            let Some(listed) = catalog::list(db, &is_due, [&self.destination])?.into_iter().next()
            else {
                return Ok(None);
            };
            let row = listed.row;
            let sql =
                "SELECT window, parts FROM push_cursor WHERE destination = ? AND recording = ?";
            let (last, parts_done): (i64, usize) =
                db.query_row(sql, params![self.destination, row], |row| row.try_into())?;
            let unsent = "id > ? AND +recording = ? AND tier = 0 ORDER BY id LIMIT ?";
            let windows = WindowRow::select(db, unsent, params![last, row, most])?;
            let recording = listed.complete(db)?;
            Ok(Some(Batch {
                windows: read_windows(db, &recording, row, &windows, self.with_events)?,
                heartbeat: catalog::heartbeat(db, row, &recording)?,
                recording,
                parts_done,
                row,
            }))
        })
    }

    /// Notes how many requests for the batch's first window are done with.
    pub fn note_parts(&self, batch: &Batch, parts: usize) -> Result<(), Error> {
        let sql = "UPDATE push_cursor SET parts = ? WHERE destination = ? AND recording = ?";
        self.attempt(|db| {
            Ok(db.execute(sql, params![parts, self.destination, batch.row]).map(drop)?)
        })
    }

    /// A time at or just after the start of the batch's first window, in a millisecond that no other
    /// window or `number` has at this destination. Asking again gives the same.
    pub fn unique_time(&self, batch: &Batch, number: usize) -> Result<Timestamp, Error> {
        let window = batch.windows.first();
        let owner = format!("{} {} {number}", batch.recording.id, window.map_or(0, |it| it.id));
        let start = window.and_then(|it| it.profile.meta.start).unwrap_or(batch.recording.start);
        let path = own_file(&self.dir, &self.destination, "times");
        let owner = XxHash3_64::oneshot(owner.as_bytes());
        let millisecond = time_slots::reserve(&path, owner, start.as_millisecond())
            .map_err(|error| Problem::from(error).at(&self.dir))?;
        Ok(Timestamp::from_millisecond(millisecond).unwrap_or(start))
    }

    /// Takes the batch off the queue.
    pub fn settle(&self, batch: &Batch) -> Result<(), Error> {
        self.attempt(|db| {
            let write = begin_write(db)?;
            let this = "WHERE destination = ?1 AND recording = ?2";
            match batch.windows.last() {
                Some(last) => db.execute(
                    &format!("UPDATE push_cursor SET window = ?3, parts = 0, settled = settled + ?4 {this}"),
                    params![self.destination, batch.row, last.id, batch.windows.len()],
                )?,
                None => db.execute(
                    &format!("DELETE FROM push_cursor {this}"),
                    params![self.destination, batch.row],
                )?,
            };
            Ok(write.commit()?)
        })
    }

    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T, Error> {
        work(&self.db).map_err(|problem| problem.at(&self.dir))
    }
}

fn own_file(dir: &Path, destination: &str, extension: &str) -> PathBuf {
    dir.join(format!("push-{:016x}.{extension}", XxHash3_64::oneshot(destination.as_bytes())))
}

fn read_windows(
    db: &Connection,
    recording: &Recording,
    row: i64,
    windows: &[WindowRow],
    events: bool,
) -> Result<Vec<Queued>> {
    let source = Source::Recording(Box::new(recording.clone()));
    let selection = Selection { types: Vec::new(), events, ..Selection::all_of(source) };
    let databases = Databases::new(vec![db]);
    let (mut reader, runs) = (Reader::new(&databases, &selection), catalog::runs(db, row)?);
    let (mut queued, mut samples) = (Vec::new(), 0);
    for window in windows {
        let run = runs.iter().find(|(row, _)| Some(*row) == window.run);
        let run = run.map(|(_, run)| run.labels.clone()).unwrap_or_default();
        queued.push(Queued { id: window.id, run, profile: reader.window(*window)? });
        samples = window.count.saturating_add(samples);
        if samples >= BATCH_SAMPLES {
            break;
        }
    }
    Ok(queued)
}
