//! Writes windows to the store, and keeps a few in memory while it cannot take them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use jiff::Timestamp;
use profiler_model::quality::Loss;
use profiler_model::{Profile, Quality};
use profiler_store::{Error, Kind, Recorder, Retention, Run, Store};

use crate::health::Progress;
use crate::settings::Settings;

/// An hour of default windows, or some 20 MB of them.
const MOST_WAITING: usize = 360;
const MOST_WAITING_NODES: usize = 500_000;

pub(super) struct StoreSink {
    recorder: Recorder,
    dir: PathBuf,
    /// Of a command, until a run has ended.
    is_blank: bool,
    retention: Retention,
    progress: Arc<Progress>,
    waiting: VecDeque<(Profile, Option<Run>)>,
    /// The error that was last logged, while it lasts.
    trouble: Option<String>,
}

impl StoreSink {
    pub(super) fn begin(dir: &Path, settings: &Settings, progress: Arc<Progress>) -> Result<Self> {
        let recorder = Recorder::begin(dir, settings.recording.clone())?;
        progress.health.lock().interval = settings.window;
        let mut sink = Self {
            recorder,
            dir: dir.to_owned(),
            is_blank: settings.recording.kind == Kind::Command,
            retention: settings.retention,
            progress,
            waiting: VecDeque::new(),
            trouble: None,
        };
        let outcome = sink.report_health();
        sink.note(outcome);
        Ok(sink)
    }

    pub(super) fn write(&mut self, profile: &Profile, run: Option<&Run>) {
        let written = self.catch_up().and_then(|()| write_window(&mut self.recorder, profile, run));
        if written.is_err() {
            self.keep(profile, run);
        }
        self.progress.health.lock().windows_waiting = self.waiting.len() as u64;
        // Upkeep runs after a failure too: it may be what frees the disk.
        let maintained = self.recorder.maintain(&self.retention, Timestamp::now()).map(drop);
        let is_stored = written.is_ok();
        let outcome = written.and(maintained).and_then(|()| self.report_health());
        self.note(outcome);
        // A pusher that waits for a server cannot count; it puts the figure right when it can.
        self.progress
            .health
            .lock()
            .push
            .iter_mut()
            .for_each(|it| it.backlog += u64::from(is_stored));
        self.progress.stored.ring();
    }

    pub(super) fn end_run(&mut self, run: &Run) {
        self.is_blank = false;
        let outcome = self.catch_up().and_then(|()| self.recorder.save_run(run));
        self.note(outcome);
    }

    /// Returns the recording's ID.
    pub(super) fn finish(mut self) -> Result<String> {
        if let Err(error) = self.catch_up() {
            bail!("{} windows were not stored: {error}", self.waiting.len());
        }
        let id = self.recorder.id().to_owned();
        self.recorder.finish()?;
        if self.is_blank {
            // Its command never started, and it would hide an older recording of that name.
            Store::open(&self.dir)?.delete(&id)?;
        }
        Ok(id)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        while let Some((profile, run)) = self.waiting.front() {
            write_window(&mut self.recorder, profile, run.as_ref())?;
            self.waiting.pop_front();
        }
        Ok(())
    }

    /// The oldest window makes room. The next one that is stored tells of its loss.
    fn keep(&mut self, profile: &Profile, run: Option<&Run>) {
        self.waiting.push_back((profile.clone(), run.cloned()));
        let nodes = |waiting: &VecDeque<(Profile, _)>| {
            waiting.iter().map(|(it, _)| it.stack_ids().len()).sum::<usize>()
        };
        while self.waiting.len() > 1
            && (self.waiting.len() > MOST_WAITING || nodes(&self.waiting) > MOST_WAITING_NODES)
        {
            let (Some((dropped, _)), Some((next, _))) =
                (self.waiting.pop_front(), self.waiting.front_mut())
            else {
                return;
            };
            let Quality { samples, lost, .. } = dropped.quality;
            lost.into_iter().for_each(|(reason, count)| next.quality.add_lost(reason, count));
            next.quality.add_lost(Loss::NotStored, samples);
            self.progress.health.lock().quality.add_lost(Loss::NotStored, samples);
        }
    }

    fn report_health(&mut self) -> Result<(), Error> {
        self.progress.store_bytes.store(self.recorder.store_bytes(), Ordering::Relaxed);
        self.recorder.heartbeat(&self.progress.measure())
    }

    /// Counts every failure, and logs each kind once.
    fn note(&mut self, outcome: Result<(), Error>) {
        self.recorder.take_notice().inspect(|notice| tracing::warn!("{notice}"));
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

fn write_window(
    recorder: &mut Recorder,
    profile: &Profile,
    run: Option<&Run>,
) -> Result<(), Error> {
    match run {
        Some(run) => recorder.write_run_window(run, profile),
        None => recorder.write_window(profile),
    }
}
