//! A window's row and its parts.

use profiler_model::{Cost, Quality, label};
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::error::{Problem, Result};
use crate::samples;
use crate::time::SECOND;
use crate::watched::Watched;

pub(crate) const QUALITY: &str = "quality";
pub(crate) const CPU: &str = "cpu";
pub(crate) const CPU_TOTALS: &str = "cpu-totals";

/// Windows further apart than this do not follow each other: recording paused, or the clock jumped.
pub(crate) const MAX_SEAM: i64 = SECOND;
/// From this tier on, samples lack the labels `FINE_LABELS`.
pub(crate) const HOUR_TIER: u8 = 2;
pub(crate) const FINE_LABELS: [&str; 4] = [label::PID, label::THREAD, label::TID, label::CMDLINE];

const MAX_QUALITY_BYTES: u64 = 64 << 20;

/// A folder and a row in it, which tell a window or a recording from those of other stores.
pub(crate) type Key = (usize, i64);

/// The part `QUALITY`.
#[derive(Serialize)]
struct QualityPart<'a> {
    #[serde(flatten)]
    quality: &'a Quality,
    #[serde(skip_serializing_if = "Option::is_none")]
    watched: Option<Watched>,
}

/// A row of the table `window`; schema.sql explains the fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Window {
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
}

impl Window {
    /// The windows that pass `condition`, which is the SQL after WHERE.
    pub(crate) fn select(db: &Connection, condition: &str, with: impl Params) -> Result<Vec<Self>> {
        let mut query = db.prepare_cached(&format!(
            "SELECT id, recording, run, tier, parent, children, sequence, start, end, duration,
                    period, count FROM window WHERE {condition}"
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
            })
        })?;
        Ok(windows.collect::<Result<_, _>>()?)
    }

    /// Adds the window with its parts, and returns its new ID.
    pub(crate) fn insert(&self, db: &Connection, parts: &[(&str, Vec<u8>)]) -> Result<i64> {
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
        for (kind, data) in parts {
            insert.execute(params![id, kind, data])?;
        }
        Ok(id)
    }

    pub(crate) fn key(&self) -> Key {
        (self.folder, self.id)
    }

    pub(crate) fn recording_key(&self) -> Key {
        (self.folder, self.recording)
    }

    pub(crate) fn middle(&self) -> i64 {
        self.start.midpoint(self.end)
    }

    pub(crate) fn part(&self, db: &Connection, kind: &str) -> Result<Option<Vec<u8>>> {
        let mut query = db.prepare_cached("SELECT data FROM part WHERE window = ? AND kind = ?")?;
        Ok(query.query_row(params![self.id, kind], |row| row.get(0)).optional()?)
    }

    pub(crate) fn cpu_samples(&self, db: &Connection) -> Result<Vec<u8>> {
        self.part(db, CPU)?.ok_or_else(|| Problem::damaged("a window has lost its samples"))
    }

    /// The CPU cost of each label set.
    pub(crate) fn totals(&self, db: &Connection) -> Result<Vec<(u64, Cost)>> {
        totals(&self.part(db, CPU_TOTALS)?.map_or_else(|| self.cpu_samples(db), Ok)?)
    }

    pub(crate) fn quality(&self, db: &Connection) -> Result<Quality> {
        self.read_quality_part(db)
    }

    pub(crate) fn watched(&self, db: &Connection) -> Result<Option<Watched>> {
        #[derive(Default, Deserialize)]
        struct Field {
            watched: Option<Watched>,
        }
        Ok(self.read_quality_part::<Field>(db)?.watched)
    }

    fn read_quality_part<T: Default + for<'de> Deserialize<'de>>(
        &self,
        db: &Connection,
    ) -> Result<T> {
        let Some(packed) = self.part(db, QUALITY)? else { return Ok(T::default()) };
        let mut json = Vec::new();
        Codec::Quality.decompress(&packed, MAX_QUALITY_BYTES, &mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// The cost of each label set in a blob of samples, in order of ID.
pub(crate) fn totals(blob: &[u8]) -> Result<Vec<(u64, Cost)>> {
    let mut sums = foldhash::HashMap::<u64, Cost>::default();
    samples::for_each(blob, |entry| *sums.entry(entry.labels).or_default() += entry.cost)?;
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|&(labels, _)| labels);
    Ok(sums)
}

pub(crate) fn pack_quality(quality: &Quality, watched: Option<Watched>) -> Result<Vec<u8>> {
    Codec::Quality.compress(&serde_json::to_vec(&QualityPart { quality, watched })?)
}

/// The period of all `windows`, if they agree.
pub(crate) fn common_period(windows: &[Window]) -> Option<u64> {
    let first = windows.first()?.period;
    first.filter(|_| windows.iter().all(|window| window.period == first))
}

pub(crate) fn total_duration(windows: &[Window]) -> i64 {
    windows.iter().fold(0, |sum, window| sum.saturating_add(window.duration))
}
