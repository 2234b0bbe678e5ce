//! Deleting the dictionary rows that no window uses: mark and sweep, in steps.
//!
//! Recorders go on writing between the steps, and may take an unused row up again. So each step
//! first marks what the windows and rows that are new since the last step refer to.

use roaring::RoaringTreemap;
use rusqlite::Connection;

use crate::database::number;
use crate::dictionary::{Dictionary, system_name_of_frame};
use crate::error::Result;
use crate::samples;
use crate::varint::Numbers;
use crate::window::Part;

const BYTES_A_STEP: usize = 2 << 20;
const ROWS_A_STEP: usize = 4096;

pub(super) struct Sweep {
    /// The store's count of garbage when the sweep began.
    garbage: u64,
    /// For each dictionary, the IDs that are in use.
    used: [RoaringTreemap; 4],
    /// By dictionary: the rows above this are new, and what they refer to is not marked yet.
    newest_seen: [u64; 4],
    last_window_marked: i64,
    /// The index in `Dictionary::ALL` that is being swept.
    sweeping: usize,
    /// Its rows from this ID up are done. Going down, a stack is met before the one it continues.
    swept_from: u64,
}

/// A sweep reads every window, so it waits until a fair part of the samples has gone.
pub(super) fn is_due(db: &Connection, short_of_room: bool) -> Result<bool> {
    let garbage: u64 = number(db, "SELECT garbage FROM store")?;
    if garbage == 0 {
        return Ok(false);
    }
    Ok(garbage >= garbage_limit(db, short_of_room)?)
}

/// How many samples must have gone for a sweep to be due.
pub(super) fn garbage_limit(db: &Connection, short_of_room: bool) -> Result<u64> {
    let kept: f64 = number(db, "SELECT total(count) FROM window WHERE parent IS NULL")?;
    Ok((kept * if short_of_room { 0.03 } else { 0.1 }).ceil().max(1.0) as u64)
}

impl Sweep {
    pub(super) fn begin(db: &Connection) -> Result<Self> {
        let mut newest_seen = [0; 4];
        for dictionary in Dictionary::ALL {
            let sql = format!("SELECT coalesce(max(id), 0) FROM {}", dictionary.table());
            newest_seen[dictionary as usize] = number(db, &sql)?;
        }
        Ok(Self {
            garbage: number(db, "SELECT garbage FROM store")?,
            used: Default::default(),
            newest_seen,
            last_window_marked: 0,
            sweeping: 0,
            swept_from: i64::MAX as u64,
        })
    }

    /// Runs in a write transaction. Returns false once the sweep is over.
    pub(super) fn step(&mut self, db: &Connection) -> Result<bool> {
        let Some(&dictionary) = Dictionary::ALL.get(self.sweeping) else { return Ok(false) };
        if self.mark_windows(db)? {
            self.mark_new_rows(db)?;
            self.sweep_rows(db, dictionary)?;
        }
        if self.sweeping == Dictionary::ALL.len() {
            db.execute("UPDATE store SET garbage = max(0, garbage - ?)", [self.garbage])?;
        }
        Ok(true)
    }

    /// Returns whether it has got through all of them.
    fn mark_windows(&mut self, db: &Connection) -> Result<bool> {
        let sql = "SELECT window, kind, rowid FROM part WHERE window > ? ORDER BY window";
        let mut query = db.prepare_cached(sql)?;
        let mut read = db.prepare_cached("SELECT data FROM part WHERE rowid = ?")?;
        let mut parts = query.query([self.last_window_marked])?;
        let mut bytes = 0;
        while let Some(row) = parts.next()? {
            let (window, part, rowid): (i64, Part, i64) = row.try_into()?;
            if bytes > BYTES_A_STEP && window != self.last_window_marked {
                return Ok(false);
            }
            if part.keeps_dictionary_rows() {
                let blob: Vec<u8> = read.query_row([rowid], |row| row.get(0))?;
                self.mark_samples(&blob)?;
                // Even an empty part takes time to read.
                bytes += blob.len() + 1024;
            }
            self.last_window_marked = window;
        }
        Ok(true)
    }

    fn mark_samples(&mut self, blob: &[u8]) -> Result<()> {
        samples::for_each_label_set(blob, |id| {
            self.used[Dictionary::LabelSet as usize].insert(id);
            Ok(())
        })?;
        let mut last_stack = 0;
        samples::for_each(blob, |entry| {
            if entry.stack != last_stack {
                last_stack = entry.stack;
                self.used[Dictionary::Stack as usize].insert(entry.stack);
            }
        })
    }

    fn mark_new_rows(&mut self, db: &Connection) -> Result<()> {
        for dictionary in Dictionary::ALL {
            let sql =
                format!("SELECT id, data FROM {} WHERE id > ? ORDER BY id", dictionary.table());
            let mut query = db.prepare_cached(&sql)?;
            let mut rows = query.query([self.newest_seen[dictionary as usize]])?;
            while let Some(row) = rows.next()? {
                let id = row.get(0)?;
                self.newest_seen[dictionary as usize] = id;
                self.used[dictionary as usize].insert(id);
                self.mark_references(dictionary, row.get_ref(1)?.as_blob()?);
            }
        }
        Ok(())
    }

    fn sweep_rows(&mut self, db: &Connection, dictionary: Dictionary) -> Result<()> {
        let table = dictionary.table();
        let sql = format!("SELECT id, data FROM {table} WHERE id < ? ORDER BY id DESC LIMIT ?");
        let mut query = db.prepare_cached(&sql)?;
        let mut rows = query.query((self.swept_from, ROWS_A_STEP))?;
        let (mut unused, mut seen) = (Vec::new(), 0);
        while let Some(row) = rows.next()? {
            self.swept_from = row.get(0)?;
            seen += 1;
            if self.used[dictionary as usize].contains(self.swept_from) {
                self.mark_references(dictionary, row.get_ref(1)?.as_blob()?);
            } else {
                unused.push(self.swept_from);
            }
        }
        let mut delete = db.prepare_cached(&format!("DELETE FROM {table} WHERE id = ?"))?;
        for id in &unused {
            delete.execute([id])?;
        }
        if !unused.is_empty() {
            db.prepare_cached("UPDATE store SET sweeps = sweeps + 1")?.execute([])?;
        }
        if seen < ROWS_A_STEP {
            self.sweeping += 1;
            self.swept_from = i64::MAX as u64;
        }
        Ok(())
    }

    fn mark_references(&mut self, dictionary: Dictionary, data: &[u8]) {
        if dictionary == Dictionary::Frame {
            self.used[Dictionary::String as usize].insert(system_name_of_frame(data));
        }
        for (at, id) in Numbers(data).enumerate() {
            let target = match (dictionary, at) {
                (Dictionary::Stack, 0) => Dictionary::Stack,
                (Dictionary::Stack, _) => Dictionary::Frame,
                (Dictionary::LabelSet, _) | (Dictionary::Frame, 0..4) => Dictionary::String,
                _ => return,
            };
            self.used[target as usize].insert(id);
        }
    }
}
