//! The real stages, wired to the made-up machine and moved by its clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use perf_event_open_sys::bindings as sys;
use profiler_model::{Cost, Labels, Language, Profile, SampleType, label};
use profiler_symbols::InProcess;

use super::kernel::{Buffer, Filter, OneName, Ring};
use super::machine::Machine;
use super::records::{MILLISECOND, PERIOD, Raw, SAMPLE_RING};
use crate::capture::Selectors;
use crate::collect::window::Window;
use crate::collect::{Collector, CollectorOptions, Recorded};
use crate::name::{Namer, NamerOptions, Symbolizers};
use crate::system::host::Host;
use crate::system::mailbox::{Client, mailbox};
use crate::system::waker::Waker;
use crate::track::{Notice, Watcher, WatcherOptions};

pub(super) const OPTIONS: CollectorOptions = CollectorOptions {
    window_length: Duration::from_secs(3600),
    period: PERIOD,
    tracks_waits: false,
    uses_unwind_tables: true,
    request_keys: Vec::new(),
    event: None,
    heap_watcher: None,
    reads_command_lines: false,
};

pub(super) struct Replay {
    pub(super) machine: &'static Machine,
    pub(super) watcher: Client<Watcher>,
    pub(super) collector: Collector,
    /// Adding to it makes the sampler report lost samples.
    pub(super) dropped: Arc<AtomicU64>,
    /// While it is set, the namer takes no window.
    pub(super) is_namer_busy: bool,
    side_band: VecDeque<Raw>,
    collector_wakes_at: u64,
    windows: Receiver<Recorded<Window>>,
    namer: Namer,
    profiles: Vec<Profile>,
}

impl Replay {
    /// Begins to record every process, at the time 0.
    pub(super) fn of_all(
        records: impl IntoIterator<Item = Raw>,
        options: CollectorOptions,
    ) -> Self {
        let mut replay = Self::new(records, options, None);
        replay.collector.begin(None, None);
        replay
    }

    /// With `selectors`, only their processes and those that are adopted are targets.
    pub(super) fn new(
        records: impl IntoIterator<Item = Raw>,
        options: CollectorOptions,
        selectors: Option<Selectors>,
    ) -> Self {
        Self::with_heap_watcher(records, options, selectors, None)
    }

    pub(super) fn with_heap_watcher(
        records: impl IntoIterator<Item = Raw>,
        options: CollectorOptions,
        selectors: Option<Selectors>,
        notices: Option<Sender<Notice>>,
    ) -> Self {
        let host: &'static Machine = Box::leak(Box::default());
        let (records, mut side_band): (VecDeque<_>, VecDeque<_>) =
            records.into_iter().partition(|record| record.source == SAMPLE_RING);
        side_band.make_contiguous().sort_by_key(Raw::time);
        let watched = WatcherOptions {
            watches_all: selectors.is_none(),
            selectors: selectors.unwrap_or_default(),
            reads_command_lines: false,
            reads_labels: false,
            heap_watcher: notices.map(|notices| (notices, Waker::new().unwrap())),
        };
        let source = Box::new(Buffer { host, records: side_band.clone() });
        let waker = Waker::new().unwrap();
        let mut state =
            Watcher::new(host, Box::<Filter>::default(), source, watched, waker.clone());
        // Unlike the real thread, this one does nothing unasked.
        let (watcher, mailbox) = mailbox(waker);
        let never = Instant::now() + Duration::from_secs(3600);
        std::thread::spawn(move || mailbox.serve_until(never, &mut state));

        let dropped = Arc::<AtomicU64>::default();
        let buffer = Buffer { host, records };
        let ring = Box::new(Ring { buffer, decoder: Default::default(), dropped: dropped.clone() });
        let (closed, windows) = bounded(1);
        let named = NamerOptions {
            labels: Labels::new(),
            recorded_with: BTreeSet::new(),
            debuginfod: None,
            pods: None,
        };
        let symbolizers = Symbolizers::made_by(|_| Box::new(InProcess::default()));
        Self {
            machine: host,
            collector: Collector::new(host, ring, watcher.clone(), options, closed),
            watcher,
            dropped,
            is_namer_busy: false,
            side_band,
            collector_wakes_at: 0,
            windows,
            namer: Namer::new(symbolizers, Some(Box::new(OneName)), named),
            profiles: Vec::new(),
        }
    }

    pub(super) fn run_until(&mut self, millisecond: u64) {
        let end = millisecond * MILLISECOND;
        loop {
            // The watcher wakes for each record, and the collector when its pause is over.
            let next_record = self.side_band.front().map_or(u64::MAX, Raw::time);
            let now = next_record.min(self.collector_wakes_at).min(end).max(self.machine.now());
            self.machine.0.lock().now = now;
            if let Some(record) = self.side_band.pop_front_if(|record| record.time() <= now) {
                self.note_life(&record);
                self.watcher.ask(|watcher| _ = watcher.take_activity());
            } else if self.collector_wakes_at <= now {
                let pause = self.collector.work().unwrap_or(Duration::from_millis(1));
                self.collector_wakes_at = now + (pause.as_nanos() as u64).max(MILLISECOND);
                self.name_waiting_window();
            } else {
                return;
            }
        }
    }

    /// Moves the clock to a time in nanoseconds, before the recording begins.
    pub(super) fn skip_to(&mut self, time: u64) {
        self.machine.0.lock().now = time;
    }

    fn note_life(&self, record: &Raw) {
        let pid = bytemuck::pod_read_unaligned(&record.bytes()[..4]);
        let ended = &mut self.machine.0.lock().ended;
        match record.source {
            sys::PERF_RECORD_EXIT => ended.insert(pid),
            sys::PERF_RECORD_FORK => ended.remove(&pid),
            _ => false,
        };
    }

    fn name_waiting_window(&mut self) {
        if !self.is_namer_busy
            && let Ok(window) = self.windows.try_recv()
        {
            self.profiles.push(*self.namer.name(window, || false).window);
        }
    }

    /// Ends the recording or the run, and returns its windows.
    pub(super) fn end_at(&mut self, millisecond: u64) -> Vec<Profile> {
        self.run_until(millisecond);
        self.is_namer_busy = false;
        self.name_waiting_window();
        let last = self.collector.end().unwrap();
        self.profiles.push(*self.namer.name(last, || false).window);
        std::mem::take(&mut self.profiles)
    }

    pub(super) fn only_window(&mut self, end: u64) -> Profile {
        let [window] = self.end_at(end).try_into().unwrap();
        window
    }
}

/// The cost of each `PID;root;...;leaf`, without the kernel's frames.
pub(super) fn costs(profile: &Profile, sample_type: &SampleType) -> BTreeMap<String, Cost> {
    let mut costs = BTreeMap::<String, Cost>::new();
    for sample in profile.series_of(sample_type).unwrap().samples() {
        let mut names: Vec<_> = (profile.frames_from_leaf(sample.stack))
            .filter(|&frame| profile.function(frame).language != Language::Kernel)
            .map(|frame| profile.function_name(frame))
            .chain(profile.label(sample.labels, label::PID))
            .collect();
        names.reverse();
        *costs.entry(names.join(";")).or_default() += sample.cost;
    }
    costs
}

/// The CPU samples, as the lines of a folded file.
pub(super) fn folded(profile: &Profile) -> Vec<String> {
    let costs = costs(profile, &SampleType::CPU);
    costs.into_iter().map(|(stack, cost)| format!("{stack} {}", cost.count)).collect()
}
