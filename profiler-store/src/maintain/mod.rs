//! Upkeep in small steps: summing windows into coarser ones, deleting old ones, and giving back
//! their disk space.
//!
//! Each step is one transaction that leaves the store whole, so any recorder can stop anywhere.

mod age;
mod expire;
mod id_set;
mod notices;
mod roll_up;
mod sweep;

use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::catalog;
use crate::database::{begin_write, empty_log, number};
use crate::dictionary::Interner;
use crate::error::Result;
use crate::time::MINUTE;
use crate::window::Window;
pub(crate) use notices::Notices;
use sweep::Sweep;

/// No further step is begun after this.
const TIME_A_CALL: Duration = Duration::from_millis(100);
/// Fewer new samples than this take too little room to warrant a look at the size limit.
const SAMPLES_A_REST: u64 = 500;
/// Free pages that are left in the file, since the next windows will fill them.
const SPARE_PAGES: u64 = 32;

/// The recordings that recorder ?1 looks after; ?2 is whether it is a service.
const IN_CARE: &str = "SELECT id FROM recording WHERE name IS NULL
                       AND (id = ?1 OR ?2 OR kind != 'service')";

/// How much history is kept. Named recordings are kept whole, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub max_age: Duration,
    /// Over this size, old history first loses its detail, and then goes.
    pub max_bytes: u64,
    /// How long windows are kept as they were recorded.
    pub windows_for: Duration,
    /// How long minutes are kept. After that, hours remain, without `pid` and `thread`.
    pub minutes_for: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_age: Duration::from_hours(30 * 24),
            max_bytes: 1_000_000_000,
            windows_for: Duration::from_hours(2),
            minutes_for: Duration::from_hours(48),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    Done,
    /// More is due. The next call goes on with it, whenever that comes.
    Unfinished,
}

/// One recorder's part in the upkeep.
pub(crate) struct Janitor {
    recording: i64,
    is_service: bool,
    sweep: Option<Sweep>,
    last_window: Option<Window>,
    rest: Option<Rest>,
}

/// The time since nothing was found to be due.
struct Rest {
    since: i64,
    retention: Retention,
    samples_written: u64,
}

/// What a step works with.
struct Chore<'a> {
    db: &'a Connection,
    retention: &'a Retention,
    now: i64,
    /// The parameters of `IN_CARE`.
    care: (i64, bool),
}

impl Janitor {
    pub(crate) fn new(recording: i64, is_service: bool) -> Self {
        Self { recording, is_service, sweep: None, last_window: None, rest: None }
    }

    pub(crate) fn saw(&mut self, window: &Window) {
        let last = self.last_window.replace(*window);
        match &mut self.rest {
            Some(rest)
                if last.is_some_and(|last| roll_up::belong_together(&last, window, MINUTE)) =>
            {
                rest.samples_written = rest.samples_written.saturating_add(window.count);
            }
            _ => self.rest = None,
        }
    }

    /// Whether so little has happened that a look at the store would cost more than it is worth.
    pub(crate) fn may_rest(&self, retention: &Retention, now: i64) -> bool {
        self.rest.as_ref().is_some_and(|rest| {
            rest.retention == *retention
                && rest.samples_written < SAMPLES_A_REST
                && (0..MINUTE).contains(&now.saturating_sub(rest.since))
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
        let chore = Chore { db, retention, now, care: (self.recording, self.is_service) };
        self.rest = None;
        let began = Instant::now();
        while began.elapsed() < TIME_A_CALL {
            let write = begin_write(db)?;
            let mut of_step = Notices::default();
            let worked = self.step(&chore, interner, &mut of_step)?;
            write.commit()?;
            notices.merge(of_step);
            if !worked {
                self.rest = Some(Rest { since: now, retention: *retention, samples_written: 0 });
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
        chore: &Chore,
        interner: &mut Interner,
        notices: &mut Notices,
    ) -> Result<bool> {
        let db = chore.db;
        catalog::end_lives_in_the_future(db)?;
        // Both fall due each minute, and write mostly the same pages: so they share a transaction.
        let expired = chore.expire_by_age(notices)?;
        if chore.roll_up(interner)? || expired {
            return Ok(true);
        }
        let is_too_large = chore.is_too_large()?;
        if self.sweep.is_none() && sweep::is_due(db, is_too_large)? {
            self.sweep = Some(Sweep::begin(db)?);
        }
        if let Some(sweep) = &mut self.sweep {
            if !sweep.step(db)? {
                self.sweep = None;
            }
            return Ok(true);
        }
        Ok((is_too_large && chore.expire_by_size(notices)?) || shrink_file(db, SPARE_PAGES)?)
    }
}

/// Deletes a recording with all that only it used.
pub(crate) fn delete_recording(db: &Connection, id: &str) -> Result<()> {
    let write = begin_write(db)?;
    let roots = "parent IS NULL AND recording = (SELECT id FROM recording WHERE public_id = ?)";
    expire::count_as_garbage(db, &Window::select(db, roots, [id])?)?;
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
