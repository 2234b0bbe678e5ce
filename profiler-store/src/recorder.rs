//! Writing one recording: its windows, runs and heartbeats.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use profiler_model::{Profile, Run};

use crate::error::{Problem, Result};
use crate::maintain::Notices;
use crate::writer::Writer;
use crate::{Error, Health, Kind, NewRecording, Retention, Upkeep};
use crate::{catalog, check_name, database, location, time};

/// Writes one recording. Each call is one transaction: after an error nothing of it is stored, and
/// it can be repeated. If the store is damaged, moved or deleted, recording goes on in a new one.
pub struct Recorder {
    dir: PathBuf,
    id: String,
    recording: NewRecording,
    writer: Option<Writer>,
    /// Once a lock has outlasted the wait, calls fail quickly for as long as it is held.
    may_be_locked: bool,
    /// For the log: what became of the store as a whole.
    store_notices: BTreeSet<String>,
    notices: Notices,
}

impl Recorder {
    /// Creates the store if there is none: for its user alone, or for a service also its group.
    /// A store of an earlier format is upgraded, as soon as no earlier release records into it.
    /// A service begins on a full or read-only disk too, and its calls fail until that is fixed.
    pub fn begin(dir: &Path, recording: NewRecording) -> Result<Self, Error> {
        recording.name.as_deref().map_or(Ok(()), check_name)?;
        let random = std::hash::RandomState::new().hash_one(Timestamp::now());
        // A letter first, so that no spreadsheet takes it for a number.
        let id = format!("{:x}{:07x}", 10 + (random >> 32) % 6, random & 0xfff_ffff);
        let mut recorder = Self {
            dir: dir.to_owned(),
            id,
            // A service must not keep its sampler waiting when it starts or reloads.
            may_be_locked: recording.kind == Kind::Service,
            recording,
            writer: None,
            store_notices: BTreeSet::new(),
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

    /// A line for the log, once: that the store was set aside or upgraded, and what retention has
    /// deleted.
    pub fn take_notice(&mut self) -> Option<String> {
        let parts: Vec<_> = std::mem::take(&mut self.store_notices)
            .into_iter()
            .chain(self.notices.take())
            .collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Stores a window, with all its series and events. An empty one means idle.
    pub fn write_window(&mut self, profile: &Profile) -> Result<(), Error> {
        self.with_store(|writer| writer.write_window(None, profile))
    }

    /// Stores a window of one run of a command, and the run as [`Self::save_run`] does.
    pub fn write_run_window(&mut self, run: &Run, profile: &Profile) -> Result<(), Error> {
        self.with_store(|writer| writer.write_window(Some(run), profile))
    }

    /// Adds a run, or fills in the outcome of the one with the same labels.
    pub fn save_run(&mut self, run: &Run) -> Result<(), Error> {
        self.with_store(|writer| {
            writer.write(|db| catalog::save_run(db, writer.row, run).map(drop))
        })
    }

    pub fn heartbeat(&mut self, health: &Health) -> Result<(), Error> {
        self.with_store(|writer| writer.write(|db| catalog::save_heartbeat(db, writer.row, health)))
    }

    /// Does a bounded amount of roll-up and retention. Call it after each window: on a quiet host
    /// it looks for work once a minute. Only a service's recorder touches the history of services.
    pub fn maintain(&mut self, retention: &Retention, now: Timestamp) -> Result<Upkeep, Error> {
        let now = time::nanoseconds(now);
        let may_skip = |writer: &Writer| {
            writer.maintainer.may_skip(retention, now) && !writer.event_room.is_short(retention)
        };
        if self.writer.as_ref().is_some_and(may_skip) {
            return Ok(Upkeep::Done);
        }
        let mut notices = Notices::default();
        let upkeep = self.with_store(|writer| writer.maintain(retention, now, &mut notices));
        self.notices.merge(notices);
        upkeep
    }

    /// Marks the recording as complete, and moves the log into the database.
    pub fn finish(mut self) -> Result<(), Error> {
        self.with_store(|writer| writer.write(|db| catalog::finish(db, writer.row)))?;
        if let Some(writer) = &mut self.writer {
            // The recording is safe, and the next recorder will find the same work due.
            let _ = writer.maintainer.finish(&writer.db);
        }
        Ok(())
    }

    fn with_store<T>(
        &mut self,
        mut work: impl FnMut(&mut Writer) -> Result<T>,
    ) -> Result<T, Error> {
        if self.may_be_locked && database::is_locked(&self.dir) {
            return Err(Problem::Busy.at(&self.dir));
        }
        let file = location::identity(&self.dir);
        let mut done = self.attempt(file, &mut work);
        if let Err(Problem::Damaged(how)) = &done {
            done = self.set_aside(file, how).and_then(|()| self.attempt(None, &mut work));
        }
        self.may_be_locked = matches!(done, Err(Problem::Busy));
        done.map_err(|problem| problem.at(&self.dir))
    }

    /// Any error closes the connection. That drops the cached IDs of rows that were rolled back,
    /// and the next call finds the disk as it then is.
    fn attempt<T>(
        &mut self,
        file: Option<u64>,
        work: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        let mut writer = match self.writer.take() {
            Some(writer) if writer.file == file => writer,
            moved => {
                moved.into_iter().for_each(Writer::abandon);
                Writer::connect(&self.dir, &self.id, &self.recording)?
            }
        };
        let done = work(&mut writer);
        match done {
            Ok(_) => {
                self.store_notices.extend(writer.take_format_notice().map(str::to_owned));
                self.writer = Some(writer);
            }
            Err(Problem::Damaged(_) | Problem::Newer(_) | Problem::Foreign) => writer.abandon(),
            Err(_) => {}
        }
        done
    }

    fn set_aside(&mut self, damaged_file: Option<u64>, how: &str) -> Result<()> {
        let _lock = location::lock(&self.dir, self.recording.kind == Kind::Service)?;
        // Another recorder may have been quicker.
        if location::identity(&self.dir) == damaged_file {
            let aside = location::set_aside(&self.dir)?;
            self.store_notices.insert(format!(
                "the store was damaged ({how}); it is kept in {}, and recording goes on in a new one",
                aside.display()
            ));
        }
        Ok(())
    }
}
