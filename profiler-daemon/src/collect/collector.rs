//! Drains the sampler into windows, and closes them on time.

mod open;
mod pace;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError, TrySendError};
use std::thread::JoinHandle;
use std::time::Duration;

use profiler_model::{Quality, TimeKind};
use profiler_store::Run;
use rustix::event::{Timespec, epoll};

use self::open::Open;
use self::pace::{Pace, Pause};
use crate::alarm::Alarm;
use crate::clock::{self, Every, SECOND};
use crate::health::Progress;
use crate::placer::Placer;
use crate::sampler::Sampler;
use crate::window::Window;

/// What goes down the pipeline. `T` is a window, and later its profile.
pub(crate) enum Recorded<T> {
    /// With the run of the command that it belongs to.
    Window(Box<T>, Option<Run>),
    RunEnded(Run),
}

enum Order {
    Begin { run: Option<Run>, threads: Option<u32> },
    End,
}

/// Dropped when the order has been carried out.
type Receipt = SyncSender<()>;

/// The other threads' hold on the recorder.
pub(crate) struct RecorderControl {
    orders: SyncSender<(Order, Receipt)>,
    alarm: Alarm,
    thread: JoinHandle<()>,
}

pub(crate) struct Recorder {
    pub(crate) sampler: Box<dyn Sampler>,
    pub(crate) placer: Placer,
    pub(crate) alarm: Alarm,
    pub(crate) kind: TimeKind,
    pub(crate) window_length: Duration,
    pub(crate) period: u64,
    pub(crate) progress: Arc<Progress>,
    pub(crate) windows: SyncSender<Recorded<Window>>,
}

impl Recorder {
    pub(crate) fn spawn(self) -> io::Result<RecorderControl> {
        let (orders, inbox) = mpsc::sync_channel(1);
        let alarm = self.alarm.clone();
        let wakers = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        // Edge-triggered, or the recorder would wake for each sample that came while it drained.
        for source in [alarm.as_fd(), self.sampler.backlog()] {
            epoll::add(
                &wakers,
                source,
                epoll::EventData::new_u64(0),
                epoll::EventFlags::IN | epoll::EventFlags::ET,
            )?;
        }
        Ok(RecorderControl {
            orders,
            alarm,
            thread: crate::threads::spawn_urgent("recorder", move || self.run(&inbox, &wakers))?,
        })
    }

    fn run(mut self, orders: &Receiver<(Order, Receipt)>, wakers: &OwnedFd) {
        let (mut next_census, mut next_count) = (Every::new(SECOND / 10), Every::new(3 * SECOND));
        let (mut pace, mut was_idle) = (Pace::new(self.period), false);
        let mut current: Option<Open> = None;
        loop {
            match orders.try_recv() {
                Ok((Order::Begin { run, threads }, receipt)) => {
                    // What was lost between two runs is missing from neither.
                    self.sampler.count_losses(&mut Quality::default());
                    self.placer.processes.reset_coverage();
                    let window = Window::open(self.period, self.kind);
                    self.placer.calm_since = window.opened_at;
                    // A census would hold up the command, inside the time of its run.
                    drop(receipt);
                    self.take_census(current.insert(Open::new(window, run, threads)));
                    continue;
                }
                Ok((Order::End, _receipt)) => {
                    if let Some(mut open) = current.take() {
                        self.close(&mut open);
                        self.count_losses(&mut open);
                        self.placer.processes.take_coverage(&mut open.window.coverage);
                        let _ = self.windows.send(Recorded::Window(open.window, open.run));
                    }
                    continue;
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return,
            }
            let mut wait = None;
            if let Some(open) = &mut current {
                let samples_before = self.progress.counts()[0];
                let is_drained = self.fill(open, false);
                let was_quiet =
                    self.progress.counts()[0] - samples_before < 2 && open.tracker.is_none();
                let calm_since = self.placer.calm_since.max(self.placer.processes.generated_at);
                let Pause { length: interval, is_idle } =
                    pace.after_drain(clock::now(), calm_since, was_quiet);
                if std::mem::replace(&mut was_idle, is_idle) != is_idle {
                    self.sampler.set_reader_idle(is_idle);
                }
                let is_due = open.window.meta.duration >= self.window_length
                    && clock::now() >= open.next_attempt;
                if is_due || open.window.is_full() {
                    self.pass_on(open);
                } else if open.tracker.as_ref().is_some_and(|it| it.needs_census)
                    && next_census.is_due()
                {
                    self.take_census(open);
                } else if !is_idle && next_count.is_due() {
                    self.count_losses(open);
                }
                let left = self.window_length.checked_sub(open.window.age()).unwrap_or(interval);
                let pause = if is_drained { interval.min(left) } else { Duration::ZERO };
                wait = Timespec::try_from(pause).ok();
            }
            let _ = epoll::wait(wakers, &mut [MaybeUninit::uninit(); 4], wait.as_ref());
        }
    }

    /// Takes in the events up to now. Returns false if it stopped short of emptying the buffer.
    fn fill(&mut self, open: &mut Open, is_last: bool) -> bool {
        let until = self.placer.processes.catch_up();
        let is_drained = self.sampler.drain(until, &mut |time, event| {
            open.take(time, event, &mut self.placer);
            // A reader that cannot keep up must still get to its other work.
            time < until + SECOND / 20 && (is_last || !open.window.is_full())
        });
        let (processes, window) = (&mut self.placer.processes, &mut open.window);
        if is_drained {
            processes.advance_to(until);
            processes.sweep();
        }
        self.sampler.tend();
        window.quality.lost_mappings += std::mem::take(&mut processes.lost_records);
        window.kernel_symbols.append(&mut processes.kernel_symbols);
        window.meta.duration = Duration::from_nanos(until - window.opened_at);
        let [samples, cut] = [&mut open.samples, &mut open.cut].map(std::mem::take);
        self.progress.add(samples, cut, 0);
        is_drained
    }

    fn count_losses(&mut self, open: &mut Open) {
        let quality = &mut open.window.quality;
        let before = quality.lost_samples();
        self.sampler.count_losses(quality);
        self.progress.add(0, 0, quality.lost_samples() - before);
    }

    /// Fills the window too, and returns what [`Self::fill`] does.
    fn take_census(&mut self, open: &mut Open) -> bool {
        let Some(tracker) = &mut open.tracker else { return self.fill(open, true) };
        tracker.begin_census();
        let is_complete =
            self.sampler.take_census(&mut |time, event| open.take(time, event, &mut self.placer));
        let is_drained = self.fill(open, true);
        if let Some(tracker) = open.tracker.as_mut().filter(|_| is_complete) {
            tracker.end_census(&mut open.window.schedule);
        }
        is_drained
    }

    /// Takes in the last events, and the waits that are still in progress.
    fn close(&mut self, open: &mut Open) {
        let end = if self.take_census(open) {
            open.window.opened_at + open.window.meta.duration.as_nanos() as u64
        } else {
            0
        };
        open.tracker.iter_mut().for_each(|tracker| tracker.close(end, &mut open.window.schedule));
    }

    /// While naming is behind, the window grows longer. Only a full one makes the recorder wait,
    /// and the kernel then counts what it cannot deliver.
    fn pass_on(&mut self, open: &mut Open) {
        if open.tracker.is_some() {
            self.close(open);
        }
        self.count_losses(open);
        self.placer.processes.take_coverage(&mut open.window.coverage);
        let is_full = open.window.is_full();
        let closed = open.replace_window(Box::new(open.window.successor()));
        open.window.discount_contents();
        match self.windows.try_send(Recorded::Window(closed, open.run.clone())) {
            Err(TrySendError::Full(Recorded::Window(window, _))) if !is_full => {
                open.take_back(window)
            }
            Err(TrySendError::Full(waiting)) => drop(self.windows.send(waiting)),
            _ => {}
        }
    }
}

impl RecorderControl {
    /// Once this returns, every loss is counted. `threads` is how many the program was given, if
    /// that is known.
    pub(crate) fn begin(&self, run: Option<Run>, threads: Option<u32>) {
        self.order(Order::Begin { run, threads });
    }

    /// Closes the last, partial window.
    pub(crate) fn end(&self) {
        self.order(Order::End);
    }

    pub(crate) fn stop(self) {
        self.end();
        let Self { orders, alarm, thread } = self;
        drop(orders);
        alarm.ring();
        crate::threads::join(thread);
    }

    fn order(&self, order: Order) {
        let (receipt, carried_out) = mpsc::sync_channel(0);
        let _ = self.orders.send((order, receipt));
        self.alarm.ring();
        let _ = carried_out.recv();
    }
}
