//! Where profiles end up: the store, and files. Their thread has the rights of the invoking user.

mod backlog;
mod files;
mod output;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use profiler_model::{Profile, Quality, TimeKind};

pub(crate) use self::backlog::Handover;
use self::files::Files;
pub(crate) use self::output::Output;
use self::store::StoreSink;
use crate::health::Progress;
use crate::recorder::Recorded;
use crate::settings::Settings;
use crate::threads;
use crate::user::User;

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
pub(crate) fn spawn(
    settings: Settings,
    progress: Arc<Progress>,
    handover: Handover,
    profiles: Receiver<Recorded<Profile>>,
) -> Result<JoinHandle<Result<Written>>> {
    let (opened, outcome) = mpsc::sync_channel(1);
    let thread = threads::spawn("sinks", move || {
        settings.user.iter().try_for_each(User::act_as_on_this_thread)?;
        let as_user = |error: anyhow::Error| match &settings.user {
            Some(user) => error.context(format!("as {}, who ran sudo", user.name)),
            None => error,
        };
        let files = Files::new(&settings).map_err(as_user)?;
        let store = settings
            .store
            .as_deref()
            .map(|dir| StoreSink::begin(dir, &settings, progress.clone(), handover))
            .transpose()?;
        let _ = opened.send(());
        write(profiles, files, store, &progress)
    })?;
    match outcome.recv() {
        Ok(()) => Ok(thread),
        Err(closed) => Err(threads::join(thread).err().unwrap_or(closed.into())),
    }
}

fn write(
    profiles: Receiver<Recorded<Profile>>,
    mut files: Files,
    mut store: Option<StoreSink>,
    progress: &Progress,
) -> Result<Written> {
    let mut written = Written::default();
    for recorded in profiles {
        match recorded {
            Recorded::Window(profile, run) => {
                written.duration += profile.meta.duration;
                written.cpu_time += Duration::from_nanos(profile.total_of(TimeKind::Cpu).value);
                written.waiting += Duration::from_nanos(profile.total_of(TimeKind::OffCpu).value);
                note_quality(&mut progress.health.lock().quality, &profile.quality);
                store.iter_mut().for_each(|store| store.write(&profile, run.as_ref()));
                files.add(*profile);
            }
            Recorded::RunEnded(run) => {
                store.iter_mut().for_each(|store| store.end_run(&run));
                files.end_run(&run);
            }
        }
    }
    // One that fails must not keep the others from being written.
    let (stored, saved) = (store.map(StoreSink::finish).transpose(), files.write());
    Ok(Written {
        quality: progress.health.lock().quality.clone(),
        recording_id: stored?,
        files: saved?,
        ..written
    })
}

/// A service meets ever more binaries, so only those that matter most keep their row.
fn note_quality(total: &mut Quality, window: &Quality) {
    const MOST_BINARIES: usize = 64;
    total.merge(window);
    if total.binaries.len() > 2 * MOST_BINARIES {
        total.keep_busiest_binaries(MOST_BINARIES);
    }
}
