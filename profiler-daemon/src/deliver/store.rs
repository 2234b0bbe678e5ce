//! Writes windows to the store, and keeps a few in memory while it cannot take them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use profiler_model::Profile;
use profiler_model::quality::Loss;
use profiler_store::{Error, Kind, Recorder, Retention, Run, Store};

use super::backlog::{self, Backlog, Handover};
use crate::health::Progress;
use crate::settings::Settings;

/// How long the end of a recording waits for a store that cannot be written.
const LAST_CHANCE: Duration = Duration::from_secs(5);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(200);

pub(super) struct StoreSink {
    own: Backlog,
    /// Those of the recordings before a reload, oldest first. They may be for another store.
    inherited: Vec<Backlog>,
    handover: Handover,
    dir: PathBuf,
    /// Of a command, until a run has ended.
    is_blank: bool,
    retention: Retention,
    progress: Arc<Progress>,
    /// The error that was last logged, while it lasts.
    trouble: Option<String>,
}

impl StoreSink {
    pub(super) fn begin(
        dir: &Path,
        settings: &Settings,
        progress: Arc<Progress>,
        handover: Handover,
    ) -> Result<Self> {
        let own = Backlog::new(Recorder::begin(dir, settings.recording.clone())?);
        progress.health.lock().interval = settings.window;
        let mut sink = Self {
            own,
            inherited: Vec::new(),
            handover,
            dir: dir.to_owned(),
            is_blank: settings.recording.kind == Kind::Command,
            retention: settings.retention,
            progress,
            trouble: None,
        };
        let outcome = sink.report_health();
        sink.note(outcome);
        Ok(sink)
    }

    pub(super) fn write(&mut self, profile: &Profile, run: Option<&Run>) {
        let inherited = self.flush_inherited();
        let written = self.own.write(profile, run);
        let mut backlogs: Vec<_> = self.inherited.iter_mut().chain([&mut self.own]).collect();
        let dropped = backlog::trim(&mut backlogs);
        let mut health = self.progress.health.lock();
        health.quality.add_lost(Loss::NotStored, dropped);
        health.windows_waiting = self.windows_waiting() as u64;
        // A pusher that waits for a server cannot count; it puts the figure right when it can.
        health.push.iter_mut().for_each(|push| push.backlog += u64::from(written.is_ok()));
        drop(health);
        // Upkeep runs after a failure too: it may be what frees the disk.
        let maintained = self.own.recorder.maintain(&self.retention, Timestamp::now()).map(drop);
        let outcome = written.and(maintained).and_then(|()| self.report_health()).and(inherited);
        self.note(outcome);
        self.progress.stored.ring();
    }

    pub(super) fn end_run(&mut self, run: &Run) {
        self.is_blank = false;
        let outcome = self.own.end_run(run);
        self.note(outcome);
    }

    /// Returns the recording's ID. What cannot be stored is handed over, in case this is a reload.
    pub(super) fn finish(mut self) -> Result<String> {
        let deadline = Instant::now() + LAST_CHANCE;
        while let Err(error) = self.flush_inherited().and(self.own.flush()) {
            if Instant::now() > deadline {
                let waiting = self.windows_waiting();
                self.inherited.push(self.own);
                self.handover.give(self.inherited);
                bail!("{waiting} windows were not stored: {error}");
            }
            std::thread::sleep(BETWEEN_ATTEMPTS);
        }
        let id = self.own.recorder.id().to_owned();
        self.own.recorder.finish()?;
        if self.is_blank {
            // Its command never started, and it would hide an older recording of that name.
            Store::open(&self.dir)?.delete(&id)?;
        }
        Ok(id)
    }

    /// Ends each earlier recording that now has all its windows stored.
    fn flush_inherited(&mut self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for mut backlog in
            std::mem::take(&mut self.inherited).into_iter().chain(self.handover.take())
        {
            match backlog.flush() {
                Ok(()) => outcome = outcome.and(backlog.recorder.finish()),
                // All of its windows have made room for newer ones.
                Err(_) if backlog.windows() == 0 => {}
                Err(error) => {
                    outcome = Err(error);
                    self.inherited.push(backlog);
                }
            }
        }
        outcome
    }

    fn windows_waiting(&self) -> usize {
        self.inherited.iter().chain([&self.own]).map(Backlog::windows).sum()
    }

    fn report_health(&mut self) -> Result<(), Error> {
        self.progress.store_bytes.store(self.own.recorder.store_bytes(), Ordering::Relaxed);
        self.own.recorder.heartbeat(&self.progress.measure())
    }

    /// Counts every failure, and logs each kind once.
    fn note(&mut self, outcome: Result<(), Error>) {
        self.own.recorder.take_notice().inspect(|notice| tracing::warn!("{notice}"));
        let trouble = outcome.err().map(|error| error.to_string());
        match &trouble {
            Some(error) if trouble != self.trouble => tracing::error!("{error}. Sampling goes on."),
            None if self.trouble.is_some() => tracing::info!("The store can be written again."),
            _ => {}
        }
        if trouble.is_some() {
            let mut health = self.progress.health.lock();
            health.store_errors += 1;
            health.last_error.clone_from(&trouble);
        }
        self.trouble = trouble;
    }
}
