//! The stage that writes profiles to the store and to files.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, bounded};
use profiler_model::{Profile, Quality, SampleType};
use profiler_report::without_plumbing;
use profiler_store::{NewRecording, Retention};
use tokio::sync::watch;

use super::backlog::Handover;
use super::files::Files;
use super::monitor::{Monitor, WriterStatus};
use super::output::Output;
use super::store::StoreWriter;
use crate::collect::Recorded;
use crate::system::linux::LINUX;
use crate::system::threads;
use crate::system::user::User;

/// A service meets ever more binaries, so only the busiest keep their row in its quality.
const MOST_BINARIES: usize = 64;

pub(crate) struct WriterOptions {
    pub(crate) recording: NewRecording,
    pub(crate) store: Option<PathBuf>,
    pub(crate) retention: Retention,
    pub(crate) outputs: Vec<Output>,
    pub(crate) user: Option<User>,
    pub(crate) handover: Handover,
}

/// What a recording came to.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) quality: Quality,
    pub(crate) duration: Duration,
    pub(crate) cpu_time: Duration,
    pub(crate) waiting: Duration,
    pub(crate) recording_id: Option<String>,
    pub(crate) files: Vec<PathBuf>,
}

/// Returns once the store and the files have proved writable.
pub(crate) fn spawn_writer(
    options: WriterOptions,
    profiles: Receiver<Recorded<Profile>>,
    status: watch::Sender<WriterStatus>,
    monitor: Monitor,
) -> Result<JoinHandle<Result<Written>>> {
    let WriterOptions { recording, store, retention, outputs, user, handover } = options;
    let (opened, outcome) = bounded(1);
    let thread = threads::spawn("writer", move || {
        User::act_as(user.as_ref())?;
        let title = recording.name.as_ref().unwrap_or(&recording.target).clone();
        let files = Files::new(outputs, title).map_err(|error| match &user {
            Some(user) => error.context(format!("as {}, who ran sudo", user.name)),
            None => error,
        })?;
        let (deploys, window_length) = (handover.deploys.clone(), monitor.window_length);
        let mark_deploys = |window: &mut Profile| deploys.lock().mark(LINUX, window, window_length);
        let begin =
            |dir| StoreWriter::begin(dir, recording, retention, handover, status.clone(), monitor);
        let store = store.map(begin).transpose()?;
        let _ = opened.send(());
        write(profiles, files, store, mark_deploys, &status)
    })?;
    match outcome.recv() {
        Ok(()) => Ok(thread),
        Err(closed) => Err(threads::join(thread).err().unwrap_or(closed.into())),
    }
}

fn write(
    profiles: Receiver<Recorded<Profile>>,
    mut files: Files,
    mut store: Option<StoreWriter>,
    mark_deploys: impl Fn(&mut Profile),
    status: &watch::Sender<WriterStatus>,
) -> Result<Written> {
    let mut written = Written::default();
    for Recorded { mut window, run } in profiles {
        let time = |of| window.series_of(&of).map_or(0, |series| series.total().value);
        written.duration += window.meta.duration;
        written.cpu_time += Duration::from_nanos(time(SampleType::CPU));
        written.waiting += Duration::from_nanos(time(SampleType::OFF_CPU));
        let quality = quality_of(&mut window);
        status.send_modify(|status| add_quality(&mut status.quality, &quality));
        if let Some(store) = &mut store {
            if run.is_none() {
                mark_deploys(&mut window);
            }
            store.write(&window, run.as_ref());
        }
        files.add(*window, run.as_ref());
    }
    // One that fails must not keep the other from being written.
    let (stored, saved) = (store.map(StoreWriter::finish).transpose(), files.write());
    let quality = status.borrow().quality.clone();
    Ok(Written { quality, recording_id: stored?, files: saved?, ..written })
}

/// As a report on its CPU time will count it. A stripped interpreter's own frames then do not make
/// a sample unnamed, and a flood of short waits does not outweigh the ticks.
fn quality_of(window: &mut Profile) -> Quality {
    // They would be copied for nothing.
    let events = std::mem::take(&mut window.events);
    let quality = without_plumbing(window).quality().unwrap_or_default();
    window.events = events;
    quality
}

fn add_quality(total: &mut Quality, window: &Quality) {
    total.merge(window);
    if total.binaries.len() > 2 * MOST_BINARIES {
        total.keep_busiest_binaries(MOST_BINARIES);
    }
}
