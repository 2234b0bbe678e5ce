//! The way of a sample: capture -> collect -> name -> deliver. Each stage has a thread and owns its
//! state. The watcher (track) tells the collector what each process has mapped.

use std::io;
use std::thread::JoinHandle;

use anyhow::Result;
use crossbeam_channel::{Sender, bounded};
use profiler_model::Run;
use profiler_remote::PushHandle;
use profiler_store::Regression;
use tokio::sync::watch;

use super::settings::Settings;
use super::suspension::Suspension;
use crate::capture::{self, Capture};
use crate::collect::window::Window;
use crate::collect::{self, Collector, Recorded};
use crate::deliver::{self, Handover, Monitor, Written};
use crate::heap::{self, HeapWatcher};
use crate::name::{Namer, Symbolizers};
use crate::system::linux::LINUX;
use crate::system::mailbox::Client;
use crate::system::waker::Waker;
use crate::system::{clock, threads};
use crate::track::{self, Watcher};

/// A thousand processes may become targets at once, each with its libraries.
const MOST_NOTICES: usize = 1 << 16;

pub(super) struct Pipeline {
    pub(super) watcher: Client<Watcher>,
    pub(super) monitor: Monitor,
    collector: Client<Collector>,
    heap: Option<Client<HeapWatcher>>,
    windows: Sender<Recorded<Window>>,
    writer: JoinHandle<Result<Written>>,
}

impl Pipeline {
    /// Everything that can be refused is refused here, before the first sample.
    pub(super) fn start(
        settings: &Settings,
        pushers: Vec<PushHandle>,
        regressions: watch::Receiver<Vec<Regression>>,
        handover: Handover,
    ) -> Result<Self> {
        let (windows, unnamed) = bounded(1);
        let (profiles, unwritten) = bounded(1);
        let (symbolizer_status, symbolizers) = watch::channel(Default::default());
        let (writer_status, writer) = watch::channel(Default::default());
        let (started_at, waker) = (clock::now(), Waker::new()?);

        let Capture { sampler, filter, side_band, kernel_namer, probes } =
            capture::start(settings.sampler, &settings.selectors)?;

        let heap = probes
            .map(|probes| Ok::<_, io::Error>((probes, bounded(MOST_NOTICES), Waker::new()?)))
            .transpose()?;
        let to_heap =
            heap.as_ref().map(|(_, (notices, _), waker)| (notices.clone(), waker.clone()));
        let watcher =
            Watcher::new(LINUX, filter, side_band, settings.for_watcher(to_heap), waker.clone());
        let watcher = track::spawn(watcher, settings.sampler.period())?;
        let heap = heap.map(|(probes, (_, notices), waker)| {
            heap::spawn(probes, (notices, waker), watcher.clone(), settings.memory_budget)
        });
        let heap = heap.transpose()?;

        let options = settings.for_collector(heap.clone());
        let collector = Collector::new(LINUX, sampler, watcher.clone(), options, windows.clone());
        let (progress, window_length) = (collector.progress(), settings.window);
        let collector = collect::spawn(collector, waker)?;

        let options = settings.for_namer()?;
        #[cfg(feature = "experiments")]
        let experiment = settings.sampler.experiment;
        threads::spawn("namer", move || {
            let symbolizers = Symbolizers::sandboxed();
            #[cfg(feature = "experiments")]
            let symbolizers = match experiment {
                Some(capture::Experiment::NameByAddress) => crate::name::by_address::symbolizers(),
                _ => symbolizers,
            };
            let namer = Namer::new(symbolizers, kernel_namer, options);
            namer.run(&unnamed, &profiles, &symbolizer_status);
        })?;

        let monitor = Monitor {
            started_at,
            window_length,
            progress,
            symbolizers,
            writer,
            pushers,
            regressions,
        };
        let options = settings.for_writer(handover);
        let writer = deliver::spawn_writer(options, unwritten, writer_status, monitor.clone())?;
        Ok(Self { watcher, monitor, collector, heap, windows, writer })
    }

    /// `threads` is how many the program was given, if that is known.
    pub(super) fn begin(&self, run: Option<Run>, threads: Option<u32>) {
        self.collector.ask(move |collector| collector.begin(run, threads));
    }

    /// Closes the last window. That of a run takes the run's outcome along.
    pub(super) fn end(&self, ended: Option<Run>) {
        if let Some(Recorded { window, run }) = self.collector.ask(Collector::end) {
            let _ = self.windows.send(Recorded { window, run: ended.or(run) });
        }
    }

    /// Lets the daemon be stopped, and returns when it is continued.
    pub(super) fn suspend(&self) {
        match &self.heap {
            Some(heap) => heap.ask(|heap| heap.without_probes(Suspension::allow)),
            None => Suspension::allow(),
        }
    }

    /// Each stage ends when the one before it has.
    pub(super) fn finish(self) -> Result<Written> {
        self.end(None);
        drop((self.watcher, self.collector, self.heap, self.windows));
        threads::join(self.writer)
    }
}
