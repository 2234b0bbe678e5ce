//! Drains the sampler into windows, and closes them on time. It never waits for a later stage.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use crossbeam_channel::Sender;
use profiler_model::{Losses, Run, SampleType};
use tokio::sync::watch;

use super::open_window::OpenWindow;
use super::pace::{Pace, Pause};
use super::resident::Gauge;
use super::stack_builder::StackBuilder;
use super::window::Window;
use crate::capture::Sampler;
use crate::heap::HeapWatcher;
use crate::system::clock::{Interval, SECOND};
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::track::Watcher;

const BETWEEN_CENSUSES: u64 = SECOND / 10;
const BETWEEN_LOSS_COUNTS: u64 = 3 * SECOND;
/// How long a full window waits before it is offered to the namer again.
const BETWEEN_OFFERS: Duration = Duration::from_millis(10);
/// By how much the events of two CPUs may be out of order in the buffer.
const DISORDER: u64 = SECOND / 1000;

/// What goes down the pipeline. `T` is a window, and later its profile.
pub(crate) struct Recorded<T> {
    pub(crate) window: Box<T>,
    /// The run of the command that it belongs to. A run's last window has its outcome.
    pub(crate) run: Option<Run>,
}

#[derive(Clone)]
pub(crate) struct CollectorOptions {
    pub(crate) window_length: Duration,
    /// The time between two samples, in nanoseconds.
    pub(crate) period: u64,
    pub(crate) tracks_waits: bool,
    /// False with `--unwind fp`.
    pub(crate) uses_unwind_tables: bool,
    /// The keys of requests that the user has named.
    pub(crate) request_keys: Vec<String>,
    /// What `--event` samples.
    pub(crate) event: Option<SampleType>,
    /// With `--memory`.
    pub(crate) heap_watcher: Option<Client<HeapWatcher>>,
    pub(crate) reads_command_lines: bool,
}

/// The collector's counts since its start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub(crate) samples: u64,
    pub(crate) cut: u64,
    pub(crate) lost: u64,
    pub(crate) drained_at: u64,
}

pub(crate) struct Collector {
    host: &'static dyn Host,
    options: CollectorOptions,
    sampler: Box<dyn Sampler>,
    builder: StackBuilder,
    gauge: Gauge,
    /// None between two runs.
    open: Option<OpenWindow>,
    pace: Pace,
    is_idle: bool,
    next_census: Interval,
    next_loss_count: Interval,
    windows: Sender<Recorded<Window>>,
    progress: watch::Sender<Progress>,
}

impl Collector {
    pub(crate) fn new(
        host: &'static dyn Host,
        sampler: Box<dyn Sampler>,
        watcher: Client<Watcher>,
        options: CollectorOptions,
        windows: Sender<Recorded<Window>>,
    ) -> Self {
        Self {
            host,
            sampler,
            builder: StackBuilder::new(
                host,
                watcher,
                options.uses_unwind_tables,
                options.request_keys.clone(),
            ),
            gauge: Gauge::new(host, options.reads_command_lines),
            open: None,
            pace: Pace::new(options.period),
            is_idle: false,
            next_census: Interval::new(BETWEEN_CENSUSES),
            next_loss_count: Interval::new(BETWEEN_LOSS_COUNTS),
            windows,
            progress: watch::Sender::new(Progress {
                drained_at: host.now(),
                ..Progress::default()
            }),
            options,
        }
    }

    pub(crate) fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    pub(super) fn backlog(&self) -> Option<BorrowedFd<'_>> {
        self.sampler.backlog()
    }

    /// From now on, every loss is counted. `threads` is how many the program was given, if that is
    /// known.
    pub(crate) fn begin(&mut self, run: Option<Run>, threads: Option<u32>) {
        // What was lost between two runs is missing from neither.
        self.sampler.count_losses(&mut Losses::default());
        self.builder.processes.reset_coverage();
        self.gauge.begin(self.builder.processes.targets(), run.is_some());
        let mut window = Window::open(self.host, self.options.period);
        window.event.clone_from(&self.options.event);
        self.builder.calm_since = window.opened_at;
        // The first census is left to `work`: here it would hold up the command, inside its run.
        self.next_census = Interval::starting(BETWEEN_CENSUSES, 0);
        self.open = Some(OpenWindow::new(window, run, self.options.tracks_waits, threads));
    }

    /// Closes the last, partial window. The caller passes it on, and may wait to do so.
    pub(crate) fn end(&mut self) -> Option<Recorded<Window>> {
        let mut open = self.open.take()?;
        self.take_heap_findings(&mut open, true);
        self.take_last_events(&mut open);
        self.close(&mut open, true);
        Some(Recorded { window: open.window, run: open.run })
    }

    /// Does what is due, and returns how long it may then sleep.
    pub(crate) fn work(&mut self) -> Option<Duration> {
        let mut open = self.open.take()?;
        let pause = self.work_on(&mut open);
        self.open = Some(open);
        Some(pause)
    }

    fn work_on(&mut self, open: &mut OpenWindow) -> Duration {
        // While the namer is behind, the window grows longer. Once it is full, samples stay in the
        // kernel's buffer, and those that do not fit there are counted as lost.
        if open.is_full() && !self.pass_on(open) {
            return BETWEEN_OFFERS;
        }
        if open.needs_census() && self.next_census.is_due(self.host.now()) {
            self.take_census(open);
        }
        let samples_before = self.progress.borrow().samples;
        let is_drained = self.drain(open, false);
        let was_quiet = self.progress.borrow().samples - samples_before < 2;
        let pause = self.next_pause(was_quiet && open.tracker.is_none());
        if open.window.duration >= self.options.window_length {
            self.pass_on(open);
        } else if !self.is_idle && self.next_loss_count.is_due(self.host.now()) {
            self.count_losses(open);
        }
        self.gauge.work(&open.window, self.builder.processes.targets());
        let age = Duration::from_nanos(self.host.now() - open.window.opened_at);
        let left = self.options.window_length.checked_sub(age).unwrap_or(pause);
        if is_drained { pause.min(left) } else { Duration::ZERO }
    }

    fn next_pause(&mut self, was_quiet: bool) -> Duration {
        let calm_since = self.builder.calm_since.max(self.builder.processes.generated_at);
        let Pause { length, is_idle } =
            self.pace.after_drain(self.host.now(), calm_since, was_quiet);
        if std::mem::replace(&mut self.is_idle, is_idle) != is_idle {
            self.sampler.set_reader_idle(is_idle);
        }
        length
    }

    /// Takes in the events up to now. Returns false if it stopped short because the window is full,
    /// which the last drain of a window never does.
    fn drain(&mut self, open: &mut OpenWindow, is_last: bool) -> bool {
        let horizon = self.builder.processes.catch_up();
        let until = if is_last { horizon + DISORDER } else { horizon };
        let (mut has_room, mut reached) = (true, open.window.end());
        self.sampler.drain(horizon, &mut |time, event| {
            open.take(time, event, &mut self.builder);
            reached = reached.max(time);
            has_room = is_last || !open.is_full();
            time <= until && has_room
        });
        let processes = &mut self.builder.processes;
        if has_room {
            processes.advance_to(horizon);
            processes.sweep();
        }
        self.sampler.maintain();
        let window = &mut open.window;
        window.losses.lost_mappings += std::mem::take(&mut processes.lost_records);
        window.losses.unprobed_processes += std::mem::take(&mut processes.unprobed);
        window.kernel_symbols.append(&mut processes.kernel_symbols);
        // What is left in the buffer goes into the next window, which must start no later.
        let end = if has_room { horizon } else { horizon.min(reached + 1) };
        window.duration = Duration::from_nanos(end - window.opened_at);
        self.progress.send_modify(|progress| {
            progress.samples += std::mem::take(&mut open.new_samples);
            progress.cut += std::mem::take(&mut open.newly_cut);
            progress.drained_at = horizon;
        });
        has_room
    }

    fn count_losses(&mut self, open: &mut OpenWindow) {
        let losses = &mut open.window.losses;
        let before = losses.lost_samples();
        self.sampler.count_losses(losses);
        self.progress.send_modify(|progress| progress.lost += losses.lost_samples() - before);
    }

    /// Finds the state of every thread. It drains the sampler too.
    fn take_census(&mut self, open: &mut OpenWindow) {
        let Some(tracker) = &mut open.tracker else { return };
        tracker.begin_census();
        let is_complete =
            self.sampler.take_census(&mut |time, event| open.take(time, event, &mut self.builder));
        self.drain(open, true);
        if let Some(tracker) = open.tracker.as_mut().filter(|_| is_complete) {
            tracker.end_census(&mut open.window.schedule);
        }
    }

    fn take_heap_findings(&mut self, open: &mut OpenWindow, is_last: bool) {
        let Some(heap_watcher) = &self.options.heap_watcher else { return };
        let findings = heap_watcher.ask(move |watcher| watcher.take_findings(is_last));
        self.drain(open, true);
        open.heap_stacks.close(findings, &mut open.window, &mut self.builder);
    }

    fn take_last_events(&mut self, open: &mut OpenWindow) {
        match open.tracker {
            Some(_) => self.take_census(open),
            None => drop(self.drain(open, true)),
        }
    }

    /// Adds what is known only at a window's end, the waits that are still in progress too.
    fn close(&mut self, open: &mut OpenWindow, is_last: bool) {
        if let Some(tracker) = &mut open.tracker {
            tracker.close(open.window.end(), &mut open.window.schedule);
        }
        self.count_losses(open);
        let targets = self.builder.processes.targets();
        open.window.resident = self.gauge.close(&open.window, targets, is_last);
        open.window.coverage = Some(self.builder.processes.take_coverage());
    }

    /// Gives the window to the namer, and opens the next. Returns false if the namer has no room.
    fn pass_on(&mut self, open: &mut OpenWindow) -> bool {
        if self.windows.is_full() {
            return false;
        }
        self.take_heap_findings(open, false);
        self.take_census(open);
        self.close(open, false);
        let window = open.start_next(self.host);
        // Nobody else sends while a window is open, so the room is still there.
        let _ = self.windows.send(Recorded { window, run: open.run.clone() });
        true
    }
}
