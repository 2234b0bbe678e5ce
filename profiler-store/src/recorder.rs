//! Writing one recording: its windows, runs and heartbeats.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use profiler_model::{Meta, Profile, Sample};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::database::begin_write;
use crate::dictionary::Interner;
use crate::error::{Problem, Result};
use crate::maintain::{Janitor, Notices};
use crate::watched::Watched;
use crate::window::{self, CPU, QUALITY, Window};
use crate::{Error, Health, Kind, NewRecording, Retention, Run, Upkeep};
use crate::{catalog, check_name, database, location, time};

/// Writes one recording. Each call is one transaction: after an error nothing of it is stored, and
/// it can be repeated. If the store is damaged, moved or deleted, recording goes on in a new one.
pub struct Recorder {
    dir: PathBuf,
    id: String,
    recording: NewRecording,
    open: Option<Open>,
    /// For the log: that a damaged store was set aside.
    damage: Option<String>,
    notices: Notices,
}

struct Open {
    db: Connection,
    file: Option<u64>,
    /// The recording's row.
    row: i64,
    interner: Interner,
    janitor: Janitor,
}

impl Recorder {
    /// Creates the store if there is none: for its user alone, or for a service also its group.
    /// A service begins on a full or read-only disk too, and its calls fail until that is mended.
    pub fn begin(dir: &Path, recording: NewRecording) -> Result<Self, Error> {
        recording.name.as_deref().map_or(Ok(()), check_name)?;
        let random = std::hash::RandomState::new().hash_one(Timestamp::now());
        // A letter first, so that no spreadsheet takes it for a number.
        let id = format!("{:x}{:07x}", 10 + (random >> 32) % 6, random & 0xfff_ffff);
        let mut recorder = Self {
            dir: dir.to_owned(),
            id,
            recording,
            open: None,
            damage: None,
            notices: Notices::default(),
        };
        match recorder.with_store(|_| Ok(())) {
            Err(Error::Store {
                problem: Problem::Full | Problem::ReadOnlyDisk | Problem::Busy,
                ..
            }) if recorder.recording.kind == Kind::Service => Ok(recorder),
            opened => opened.map(|()| recorder),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The size of the store's files.
    pub fn store_bytes(&self) -> u64 {
        location::bytes_on_disk(&self.dir)
    }

    /// A line for the log, once: that a damaged store was set aside, and what retention has deleted.
    pub fn take_notice(&mut self) -> Option<String> {
        let parts: Vec<_> = self.damage.take().into_iter().chain(self.notices.take()).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Stores a window, with the start, duration and period in its `meta`. An empty one means idle.
    pub fn write_window(&mut self, profile: &Profile) -> Result<(), Error> {
        self.with_store(|open| open.write_window(None, profile))
    }

    /// Stores a window of one run of a command, and the run as [`Self::save_run`] does.
    pub fn write_run_window(&mut self, run: &Run, profile: &Profile) -> Result<(), Error> {
        self.with_store(|open| open.write_window(Some(run), profile))
    }

    /// Stores many windows whose handles all belong to `tables`, in one transaction. It is here for
    /// the benchmark that generates a month, and is not a stable interface.
    #[doc(hidden)]
    pub fn backfill(
        &mut self,
        tables: &Profile,
        mut windows: impl Iterator<Item = (Meta, Vec<Sample>)>,
    ) -> Result<(), Error> {
        let file = location::identity(&self.dir);
        self.attempt(file, |open| open.write_windows(None, tables, &mut windows))
            .map_err(|problem| problem.at(&self.dir))
    }

    /// Adds a run, or fills in the outcome of the one with the same labels.
    pub fn save_run(&mut self, run: &Run) -> Result<(), Error> {
        self.with_store(|open| open.write(|db| catalog::save_run(db, open.row, run).map(drop)))
    }

    pub fn heartbeat(&mut self, health: &Health) -> Result<(), Error> {
        self.with_store(|open| open.write(|db| catalog::save_heartbeat(db, open.row, health)))
    }

    /// Does a bounded amount of roll-up and retention. Call it after each window: on a quiet host
    /// it looks for work once a minute. Only a service's recorder touches the history of services.
    pub fn maintain(&mut self, retention: &Retention, now: Timestamp) -> Result<Upkeep, Error> {
        let now = time::nanoseconds(now);
        if self.open.as_ref().is_some_and(|open| open.janitor.may_rest(retention, now)) {
            return Ok(Upkeep::Done);
        }
        let mut notices = std::mem::take(&mut self.notices);
        let upkeep = self.with_store(|open| {
            open.janitor.work(&open.db, &mut open.interner, retention, now, &mut notices)
        });
        self.notices = notices;
        upkeep
    }

    /// Marks the recording as complete, and moves the log into the database.
    pub fn finish(mut self) -> Result<(), Error> {
        self.with_store(|open| open.write(|db| catalog::finish(db, open.row)))?;
        if let Some(open) = &mut self.open {
            // The recording is safe, and the next recorder will find the same work due.
            let _ = open.janitor.finish(&open.db);
        }
        Ok(())
    }

    fn with_store<T>(&mut self, mut work: impl FnMut(&mut Open) -> Result<T>) -> Result<T, Error> {
        let file = location::identity(&self.dir);
        let mut done = self.attempt(file, &mut work);
        if let Err(Problem::Damaged(how)) = &done {
            done = self.set_aside(file, how).and_then(|()| self.attempt(None, &mut work));
        }
        done.map_err(|problem| problem.at(&self.dir))
    }

    /// Any error closes the connection. That drops the cached IDs of rows that were rolled back,
    /// and the next call finds the disk as it then is.
    fn attempt<T>(
        &mut self,
        file: Option<u64>,
        work: impl FnOnce(&mut Open) -> Result<T>,
    ) -> Result<T> {
        let mut open = match self.open.take() {
            Some(open) if open.file == file => open,
            moved => {
                moved.into_iter().for_each(Open::abandon);
                self.connect()?
            }
        };
        let done = work(&mut open);
        match done {
            Ok(_) => self.open = Some(open),
            Err(Problem::Damaged(_) | Problem::Newer(_) | Problem::Foreign) => open.abandon(),
            Err(_) => {}
        }
        done
    }

    fn connect(&self) -> Result<Open> {
        let is_service = self.recording.kind == Kind::Service;
        let _lock = location::lock(&self.dir, is_service)?;
        location::create_database_file(&self.dir)?;
        let db = database::open_to_write(&self.dir)?;
        let write = begin_write(&db)?;
        let row = catalog::save_recording(&db, &self.id, &self.recording)?;
        write.commit()?;
        let (file, janitor) = (location::identity(&self.dir), Janitor::new(row, is_service));
        Ok(Open { db, file, row, interner: Interner::default(), janitor })
    }

    fn set_aside(&mut self, damaged_file: Option<u64>, how: &str) -> Result<()> {
        let _lock = location::lock(&self.dir, self.recording.kind == Kind::Service)?;
        // Another recorder may have been quicker.
        if location::identity(&self.dir) == damaged_file {
            let aside = location::set_aside(&self.dir)?;
            self.damage = Some(format!(
                "the store was damaged ({how}); it is kept in {}, and recording goes on in a new one",
                aside.display()
            ));
        }
        Ok(())
    }
}

impl Open {
    /// Closes without writing.
    fn abandon(self) {
        let _ = self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    fn write(&self, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let write = begin_write(&self.db)?;
        work(&write)?;
        Ok(write.commit()?)
    }

    fn write_window(&mut self, run: Option<&Run>, profile: &Profile) -> Result<()> {
        self.write_windows(run, profile, [(profile.meta.clone(), profile.samples().collect())])
    }

    /// The windows share the tables and the quality counts of `profile`.
    fn write_windows(
        &mut self,
        run: Option<&Run>,
        profile: &Profile,
        windows: impl IntoIterator<Item = (Meta, Vec<Sample>)>,
    ) -> Result<()> {
        let db = &self.db;
        let write = begin_write(db)?;
        self.interner.refresh(db)?;
        let mut hashes = self.interner.hash_profile(profile);
        let run = run.map(|run| catalog::save_run(db, self.row, run)).transpose()?;
        for (meta, samples) in windows {
            let duration = time::length(meta.duration);
            let now = time::now();
            let start = meta.start.map_or(now.saturating_sub(duration), time::nanoseconds);
            let window = Window {
                recording: self.row,
                run,
                sequence: Some(catalog::count_window(db, self.row, meta.duration)?),
                start,
                end: start.saturating_add(duration),
                duration,
                period: meta.period,
                count: samples.iter().fold(0, |sum, one| sum.saturating_add(one.cost.count)),
                ..Window::default()
            };
            let samples = self.interner.encode(db, &mut hashes, samples.into_iter())?;
            let watched = profile.coverage.as_ref().map(Watched::from);
            let quality = window::pack_quality(&profile.quality, watched)?;
            window.insert(db, &[(CPU, samples), (QUALITY, quality)])?;
            self.janitor.saw(&window);
        }
        Ok(write.commit()?)
    }
}
