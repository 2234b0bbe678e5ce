//! Choosing the next step of upkeep, and when to look for one.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::maintenance::Maintenance;
use super::notices::Notices;
use super::retention::Retention;
use super::sweep::{self, Sweep};
use super::{expire, roll_up};
use crate::catalog;
use crate::database::{begin_write, empty_log, number};
use crate::dictionary::Interner;
use crate::error::Result;
use crate::time::MINUTE;
use crate::window::WindowRow;

/// No further step is begun after this.
const TIME_A_CALL: Duration = Duration::from_millis(100);
/// Fewer new samples than this take too little room to warrant a look at the size limit.
const MAX_IDLE_SAMPLES: u64 = 500;
/// Free pages that are left in the file, since the next windows will fill them.
const SPARE_PAGES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    Done,
    /// More is due. The next call goes on with it, whenever that comes.
    Unfinished,
}

/// One recorder's part in the upkeep.
pub(crate) struct Maintainer {
    recording: i64,
    is_service: bool,
    sweep: Option<Sweep>,
    last_window: Option<WindowRow>,
    idle: Option<Idle>,
}

/// The time since nothing was found to be due.
struct Idle {
    since: i64,
    retention: Retention,
    samples_written: u64,
}

impl Maintainer {
    pub(crate) fn new(recording: i64, is_service: bool) -> Self {
        Self { recording, is_service, sweep: None, last_window: None, idle: None }
    }

    pub(crate) fn note_window(&mut self, window: &WindowRow) {
        let last = self.last_window.replace(*window);
        match &mut self.idle {
            Some(idle)
                if last.is_some_and(|last| roll_up::belong_together(&last, window, MINUTE)) =>
            {
                idle.samples_written = idle.samples_written.saturating_add(window.count);
            }
            _ => self.idle = None,
        }
    }

    /// Whether so little has happened that a look at the store would cost more than it is worth.
    pub(crate) fn may_skip(&self, retention: &Retention, now: i64) -> bool {
        self.idle.as_ref().is_some_and(|idle| {
            idle.retention == *retention
                && idle.samples_written < MAX_IDLE_SAMPLES
                && (0..MINUTE).contains(&now.saturating_sub(idle.since))
        })
    }

    pub(crate) fn work(
        &mut self,
        db: &Connection,
        interner: &mut Interner,
        retention: &Retention,
        now: i64,
        notices: &mut Notices,
    ) -> Result<Upkeep> {
        let maintenance = Maintenance {
            db,
            retention,
            now,
            recording: self.recording,
            is_service: self.is_service,
        };
        self.idle = None;
        let began = Instant::now();
        while began.elapsed() < TIME_A_CALL {
            let write = begin_write(db)?;
            let mut of_step = Notices::default();
            let worked = self.step(&maintenance, interner, &mut of_step)?;
            write.commit()?;
            notices.merge(of_step);
            if !worked {
                self.idle = Some(Idle { since: now, retention: *retention, samples_written: 0 });
                return Ok(Upkeep::Done);
            }
        }
        Ok(Upkeep::Unfinished)
    }

    /// Completes a sweep that is under way. Short recordings would else each begin it anew; a
    /// service has time for it after its restart.
    pub(crate) fn finish(&mut self, db: &Connection) -> Result<()> {
        self.sweep.take().filter(|_| !self.is_service).map_or(Ok(()), |sweep| clean_up(db, sweep))
    }

    /// Returns whether anything was due.
    fn step(
        &mut self,
        maintenance: &Maintenance,
        interner: &mut Interner,
        notices: &mut Notices,
    ) -> Result<bool> {
        let db = maintenance.db;
        catalog::end_lives_in_the_future(db)?;
        // Both fall due each minute, and write mostly the same pages: so they share a transaction.
        let expired = maintenance.expire_by_age(notices)?;
        if maintenance.roll_up(interner)? || expired {
            return Ok(true);
        }
        let is_too_large = maintenance.is_too_large()?;
        if self.sweep.is_none() && sweep::is_due(db, is_too_large)? {
            self.sweep = Some(Sweep::begin(db)?);
        }
        if let Some(sweep) = &mut self.sweep {
            if !sweep.step(db)? {
                self.sweep = None;
            }
            return Ok(true);
        }
        Ok((is_too_large && maintenance.expire_by_size(notices)?) || shrink_file(db, SPARE_PAGES)?)
    }
}

/// Deletes a recording with all that only it used.
pub(crate) fn delete_recording(db: &Connection, id: &str) -> Result<()> {
    let write = begin_write(db)?;
    let roots = "parent IS NULL AND recording = (SELECT id FROM recording WHERE public_id = ?)";
    expire::count_as_garbage(db, &WindowRow::select(db, roots, [id])?)?;
    db.execute("DELETE FROM recording WHERE public_id = ?", [id])?;
    let sweep = Sweep::begin(db)?;
    write.commit()?;
    clean_up(db, sweep)
}

/// Takes the sweep to its end, and gives all free pages back.
fn clean_up(db: &Connection, mut sweep: Sweep) -> Result<()> {
    loop {
        let write = begin_write(db)?;
        let worked = sweep.step(db)? || shrink_file(db, 0)?;
        write.commit()?;
        if !worked {
            return empty_log(db);
        }
        // SQLite's lock is not fair: leave recorders a moment to take it.
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Cuts some free pages off the file, if there are more than `spare`.
fn shrink_file(db: &Connection, spare: u64) -> Result<bool> {
    let free = || number::<u64>(db, "PRAGMA freelist_count");
    let before = free()?;
    if before <= spare {
        return Ok(false);
    }
    let mut vacuum = db.prepare_cached("PRAGMA incremental_vacuum(512)")?;
    let mut pages = vacuum.query([])?;
    while pages.next()?.is_some() {}
    Ok(free()? < before)
}
