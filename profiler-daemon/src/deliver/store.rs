//! Writes windows to the store, and keeps a few in memory while it cannot take them.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use profiler_model::reasons::Loss;
use profiler_model::{Profile, Run};
use profiler_remote::PushHandle;
use profiler_store::{Error, Kind, NewRecording, Recorder, Retention, Store};
use tokio::sync::watch;

use super::backlog::{self, Backlog, Handover};
use super::monitor::{Monitor, WriterStatus};

/// How long the end of a recording waits for a store that cannot be written.
const LAST_CHANCE: Duration = Duration::from_secs(5);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(200);

pub(super) struct StoreWriter {
    own: Backlog,
    /// The backlogs of the recordings before a reload, oldest first. They may be for another store.
    inherited: Vec<Backlog>,
    handover: Handover,
    dir: PathBuf,
    /// Whether it is the recording of a command, and no run has ended yet.
    is_blank: bool,
    retention: Retention,
    status: watch::Sender<WriterStatus>,
    monitor: Monitor,
    /// The error that was last logged, while it lasts.
    trouble: Option<String>,
}

impl StoreWriter {
    pub(super) fn begin(
        dir: PathBuf,
        recording: NewRecording,
        retention: Retention,
        handover: Handover,
        status: watch::Sender<WriterStatus>,
        monitor: Monitor,
    ) -> Result<Self> {
        let mut writer = Self {
            is_blank: recording.kind == Kind::Command,
            own: Backlog::new(Recorder::begin(&dir, recording)?),
            inherited: Vec::new(),
            handover,
            dir,
            retention,
            status,
            monitor,
            trouble: None,
        };
        let outcome = writer.report_health();
        writer.note(outcome);
        Ok(writer)
    }

    pub(super) fn write(&mut self, profile: &Profile, run: Option<&Run>) {
        let inherited = self.flush_inherited();
        let written = self.own.write(profile, run);
        self.is_blank &= run.is_none_or(|run| run.outcome().is_none());
        let mut backlogs: Vec<_> = self.inherited.iter_mut().chain([&mut self.own]).collect();
        let dropped = backlog::trim(&mut backlogs);
        self.status.send_modify(|status| {
            status.quality.losses.add_lost(Loss::NotStored, dropped);
            status.windows_waiting = self.windows_waiting() as u64;
        });
        if written.is_ok() {
            self.monitor.pushers.iter().for_each(PushHandle::window_stored);
        }
        // Upkeep runs after a failure too: it may be what frees the disk.
        let maintained = self.own.recorder.maintain(&self.retention, Timestamp::now()).map(drop);
        let outcome = written.and(maintained).and_then(|()| self.report_health()).and(inherited);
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
        self.status.send_modify(|status| status.store_bytes = self.own.recorder.store_bytes());
        self.own.recorder.heartbeat(&self.monitor.health())
    }

    /// Counts every failure, and logs each kind once.
    fn note(&mut self, outcome: Result<(), Error>) {
        if let Some(notice) = self.own.recorder.take_notice() {
            tracing::warn!("{notice}");
        }
        let trouble = outcome.err().map(|error| error.to_string());
        match &trouble {
            Some(error) if trouble != self.trouble => tracing::error!("{error}. Sampling goes on."),
            None if self.trouble.is_some() => tracing::info!("The store can be written again."),
            _ => {}
        }
        if trouble.is_some() {
            self.status.send_modify(|status| {
                status.store_errors += 1;
                status.last_error.clone_from(&trouble);
            });
        }
        self.trouble = trouble;
    }
}
