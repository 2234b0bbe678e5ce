//! The rows of recordings, runs and heartbeats.

use std::time::Duration;

use profiler_model::Run;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use crate::database::number;
use crate::error::Result;
use crate::time::{self, duration, timestamp};
use crate::window::{self, WindowRow};
use crate::{Health, Heartbeat, Kind, NewRecording, Recording, TimeRange};

/// How long a recorder may take over its first window, or be late with any.
const GRACE: Duration = Duration::from_secs(15);

/// When the recorder of a row of `recording` last gave a sign of life.
const LAST_HEARD: &str =
    "coalesce((SELECT time FROM heartbeat WHERE heartbeat.recording = recording.id), began)";

/// A recording's row, without the sums over its windows.
pub(crate) struct RecordingRow {
    pub(crate) row: i64,
    pub(crate) recording: Recording,
    /// The windows of all recorders that were written before it began, and up to its last.
    pub(crate) sequences: (i64, i64),
    /// The duration of all windows that it ever wrote.
    pub(crate) recorded: i64,
    /// Whether its recorder's last sign of life is recent, even if it has finished since.
    pub(crate) is_alive: bool,
}

/// When a recorder that gives a sign of life every `interval`, and has just done so, counts as dead.
pub fn alive_until(interval: Duration) -> i64 {
    let patience = interval.saturating_mul(3).max(GRACE);
    time::now().saturating_add(time::length(patience))
}

/// Adds the recording unless it is there, and returns its row.
pub(crate) fn save_recording(db: &Connection, id: &str, new: &NewRecording) -> Result<i64> {
    let sql =
        "INSERT INTO recording (public_id, name, kind, target, host, frequency, labels, began,
                   alive_until, first_sequence, last_sequence)
               SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, windows_written, windows_written FROM store
               WHERE true ON CONFLICT DO NOTHING";
    let values = params![
        id,
        new.name,
        new.kind.as_str(),
        new.target,
        new.host,
        new.frequency,
        serde_json::to_string(&new.labels)?,
        time::now(),
        alive_until(GRACE)
    ];
    db.execute(sql, values)?;
    let row =
        db.query_row("SELECT id FROM recording WHERE public_id = ?", [id], |row| row.get(0))?;
    for destination in &new.destinations {
        let sql = "INSERT OR IGNORE INTO push_cursor (destination, recording) VALUES (?, ?)";
        db.execute(sql, params![destination, row])?;
    }
    Ok(row)
}

pub(crate) fn finish(db: &Connection, recording: i64) -> Result<()> {
    db.execute("UPDATE recording SET finished = 1 WHERE id = ?", [recording])?;
    Ok(())
}

/// A recorder that was killed while the clock was ahead must not come back to life when that time
/// arrives. One that still runs renews its life with its next window.
pub(crate) fn end_lives_in_the_future(db: &Connection) -> Result<()> {
    let sql = format!(
        "UPDATE recording SET alive_until = ?1
         WHERE NOT finished AND alive_until > ?2 AND {LAST_HEARD} BETWEEN ?2 AND alive_until"
    );
    db.prepare_cached(&sql)?.execute([time::now(), time::horizon()])?;
    Ok(())
}

/// Notes that the recording has one more window, and returns that window's sequence number.
pub(crate) fn count_window(db: &Connection, recording: i64, length: Duration) -> Result<i64> {
    db.prepare_cached("UPDATE store SET windows_written = windows_written + 1")?.execute([])?;
    let sequence = number(db, "SELECT windows_written FROM store")?;
    let sql = "UPDATE recording SET last_sequence = ?, recorded = recorded + ?, alive_until = ?,
               windows = windows + 1 WHERE id = ?";
    db.prepare_cached(sql)?.execute([
        sequence,
        time::length(length),
        alive_until(length),
        recording,
    ])?;
    Ok(sequence)
}

/// Returns the run's row. What is known of its outcome stays known.
pub(crate) fn save_run(db: &Connection, recording: i64, run: &Run) -> Result<i64> {
    let labels = serde_json::to_string(&run.labels)?;
    let sql =
        "INSERT INTO run (recording, labels, wall, exit_status, failed) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET wall = coalesce(excluded.wall, wall),
                   exit_status = coalesce(excluded.exit_status, exit_status),
                   failed = failed OR excluded.failed";
    let wall = run.wall.map(time::length);
    db.execute(sql, params![recording, labels, wall, run.exit_status, run.failed])?;
    let sql = "SELECT id FROM run WHERE recording = ? AND labels = ?";
    Ok(db.query_row(sql, params![recording, labels], |row| row.get(0))?)
}

pub(crate) fn save_heartbeat(db: &Connection, recording: i64, health: &Health) -> Result<()> {
    let values = params![recording, time::now(), serde_json::to_string(health)?];
    let sql = "INSERT INTO heartbeat VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET time = ?2, health = ?3";
    db.prepare_cached(sql)?.execute(values)?;
    let sql = "UPDATE recording SET alive_until = ? WHERE id = ?";
    db.prepare_cached(sql)?.execute([alive_until(health.interval), recording])?;
    Ok(())
}

/// The recordings that pass the SQL `condition`, in the order in which they began.
pub(crate) fn list(
    db: &Connection,
    condition: &str,
    with: impl Params,
) -> Result<Vec<RecordingRow>> {
    let sql =
        format!("SELECT *, {LAST_HEARD} AS heard FROM recording WHERE {condition} ORDER BY id");
    let mut query = db.prepare_cached(&sql)?;
    query.query_and_then(with, read_recording)?.collect()
}

fn read_recording(row: &Row) -> Result<RecordingRow> {
    let finished: bool = row.get("finished")?;
    let (heard, alive_until): (i64, i64) = (row.get("heard")?, row.get("alive_until")?);
    let was_heard_in_the_future = (time::horizon()..alive_until).contains(&heard);
    let is_alive = time::now() < alive_until && !was_heard_in_the_future;
    let recording = Recording {
        id: row.get("public_id")?,
        name: row.get("name")?,
        kind: Kind::from_stored(row.get_ref("kind")?.as_str()?),
        target: row.get("target")?,
        host: row.get("host")?,
        frequency: row.get("frequency")?,
        labels: serde_json::from_str(row.get_ref("labels")?.as_str()?)?,
        start: timestamp(row.get("began")?),
        duration: Duration::ZERO,
        samples: 0,
        runs: Vec::new(),
        finished,
        running: !finished && is_alive,
    };
    let sequences = (row.get("first_sequence")?, row.get("last_sequence")?);
    Ok(RecordingRow {
        row: row.get("id")?,
        recording,
        sequences,
        recorded: row.get("recorded")?,
        is_alive,
    })
}

impl RecordingRow {
    /// The recording with its sums and runs.
    pub(crate) fn complete(self, db: &Connection) -> Result<Recording> {
        let roots = WindowRow::select(db, "parent IS NULL AND recording = ?", [self.row])?;
        let start = roots.iter().map(|window| window.start).min();
        Ok(Recording {
            start: start.map_or(self.recording.start, timestamp),
            duration: duration(window::total_duration(&roots)),
            samples: roots.iter().fold(0, |sum, window| sum.saturating_add(window.count)),
            runs: runs(db, self.row)?.into_iter().map(|(_, run)| run).collect(),
            ..self.recording
        })
    }
}

/// A recording's runs, each with its row, in the order in which they ran.
pub(crate) fn runs(db: &Connection, recording: i64) -> Result<Vec<(i64, Run)>> {
    let mut query = db.prepare_cached("SELECT * FROM run WHERE recording = ? ORDER BY id")?;
    let runs = query.query_and_then([recording], |row| {
        let run = Run {
            labels: serde_json::from_str(row.get_ref("labels")?.as_str()?)?,
            wall: row.get::<_, Option<i64>>("wall")?.map(duration),
            exit_status: row.get("exit_status")?,
            failed: row.get("failed")?,
        };
        Ok((row.get("id")?, run))
    })?;
    runs.collect()
}

/// In the order in which their recorders last wrote a window, whatever the clock said.
pub(crate) fn heartbeats(db: &Connection) -> Result<Vec<Heartbeat>> {
    let mut heartbeats = Vec::new();
    let mut recordings = list(db, "id IN (SELECT recording FROM heartbeat)", [])?;
    recordings.sort_by_key(|listed| listed.sequences.1);
    for listed in recordings {
        heartbeats.extend(heartbeat(db, listed.row, &listed.complete(db)?)?);
    }
    Ok(heartbeats)
}

pub(crate) fn heartbeat(
    db: &Connection,
    row: i64,
    recording: &Recording,
) -> Result<Option<Heartbeat>> {
    let mut query = db.prepare_cached("SELECT time, health FROM heartbeat WHERE recording = ?")?;
    let found: Option<(i64, String)> = query.query_row([row], |row| row.try_into()).optional()?;
    let Some((time, health)) = found else { return Ok(None) };
    let (time, health) = (timestamp(time), serde_json::from_str(&health)?);
    Ok(Some(Heartbeat { recording: recording.clone(), time, health }))
}

/// From the first window to the last, of the services alone or of all recordings. Windows that are
/// dated in the future count only if there are no others.
pub(crate) fn span(db: &Connection, services_only: bool) -> Result<Option<TimeRange>> {
    let sql = "SELECT min(start), coalesce(max(end) FILTER (WHERE start < ?), max(end))
               FROM window WHERE parent IS NULL
               AND recording IN (SELECT id FROM recording WHERE kind = 'service' OR NOT ?)";
    let (start, end): (Option<i64>, Option<i64>) =
        db.query_row(sql, params![time::horizon(), services_only], |row| row.try_into())?;
    Ok(start.zip(end).map(|(start, end)| time::span(start, end)))
}
