//! The wiring: sampler and watcher -> recorder -> namer -> sinks, each on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use profiler_model::{Extent, Profile, TimeKind, label};
use profiler_store::Run;

use crate::alarm::Alarm;
use crate::assemble::assemble;
use crate::health::Progress;
use crate::placer::Placer;
use crate::processes::Watcher;
use crate::recorder::{Recorded, Recorder, RecorderControl};
use crate::sampler::{self, Started};
use crate::settings::Settings;
use crate::sinks::{self, Handover, Written};
use crate::symbols::{Debuginfod, Symbols};
use crate::threads;
use crate::window::Window;

/// Longer than the usual window, after each of which the namer does them too.
const BETWEEN_CHORES: Duration = Duration::from_secs(15);

pub(crate) struct Pipeline {
    pub(crate) watcher: Arc<Mutex<Watcher>>,
    pub(crate) recorder: RecorderControl,
    pub(crate) progress: Arc<Progress>,
    windows: SyncSender<Recorded<Window>>,
    namer: JoinHandle<()>,
    sinks: JoinHandle<Result<Written>>,
}

impl Pipeline {
    /// Everything that can be refused is refused here, before the first sample.
    pub(crate) fn start(settings: &Settings, handover: Handover) -> Result<Self> {
        let progress = Arc::new(Progress::default());
        let (windows, unnamed) = mpsc::sync_channel(1);
        let (profiles, unwritten) = mpsc::sync_channel(1);

        let Started { sampler, filter, kernel_namer } =
            sampler::start(settings.sampler, &settings.selectors)?;
        let alarm = Alarm::new()?;
        let watcher = Watcher::start(filter, settings, alarm.clone())?;

        let symbols = Symbols::new(Debuginfod::start(settings.user.clone())?, kernel_namer);
        let sinks = sinks::spawn(settings.clone(), progress.clone(), handover, unwritten)?;
        let for_namer = (settings.clone(), progress.clone());
        let namer = threads::spawn("namer", move || {
            name_windows(symbols, &for_namer.0, &for_namer.1, &unnamed, &profiles)
        })?;
        let recorder = Recorder {
            sampler,
            kind: if settings.sampler.off_cpu { TimeKind::Everything } else { TimeKind::Cpu },
            placer: Placer::new(watcher.clone(), settings.sampler.copy_stacks),
            alarm,
            window_length: settings.window,
            period: settings.sampler.period(),
            progress: progress.clone(),
            windows: windows.clone(),
        };
        Ok(Self { watcher, recorder: recorder.spawn()?, progress, windows, namer, sinks })
    }

    pub(crate) fn end_run(&self, run: Run) {
        self.recorder.end();
        let _ = self.windows.send(Recorded::RunEnded(run));
    }

    /// Each stage ends when the one before it has.
    pub(crate) fn finish(self) -> Result<Written> {
        self.progress.is_finishing.store(true, Ordering::Relaxed);
        self.recorder.stop();
        drop((self.watcher, self.windows));
        threads::join(self.namer);
        threads::join(self.sinks)
    }
}

fn name_windows(
    mut symbols: Symbols,
    settings: &Settings,
    progress: &Progress,
    windows: &Receiver<Recorded<Window>>,
    profiles: &SyncSender<Recorded<Profile>>,
) {
    let mut labels = settings.recording.labels.clone();
    labels.insert(label::HOST.to_owned(), settings.recording.host.clone());
    loop {
        let named = match windows.recv_timeout(BETWEEN_CHORES) {
            Ok(Recorded::Window(mut window, run)) => {
                window.meta.extent = if run.is_some() { Extent::Runs } else { Extent::Interval };
                labels.extend(run.iter().flat_map(|run| run.labels.clone()));
                let mut profile = Profile::new(window.meta.clone());
                let sites = symbols.name(&mut window, &mut profile);
                if progress.is_finishing.load(Ordering::Relaxed) {
                    // The child and the finished profile then never take memory at once.
                    symbols.stop_child();
                }
                let profile =
                    assemble(&window, profile, &sites, &labels, settings.sampler.copy_stacks);
                Some(Recorded::Window(Box::new(profile), run))
            }
            Ok(Recorded::RunEnded(run)) => Some(Recorded::RunEnded(run)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        symbols.let_go_of_idle();
        (*progress.symbolizer.lock(), progress.health.lock().symbolizer_restarts) =
            symbols.child_and_deaths();
        if named.is_some_and(|named| profiles.send(named).is_err()) {
            return;
        }
    }
}
